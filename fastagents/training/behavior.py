"""One behavior's training: when it updates, publishes, summarises and saves."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from fastagents.collection.messages import SampleBatch, SetPolicy, Weights, collector_of
from fastagents.collection.pacing import Pacer, chunk_size, may_collect
from fastagents.config.document import to_plain
from fastagents.results.boards import BoardWriter
from fastagents.results.lines import settings_text
from fastagents.training.checkpointer import Checkpointer
from fastagents.training.context import RunContext
from fastagents.training.scoreboard import Scoreboard
from fastagents_comms.agents import Brain
from fastagents_comms.errors import UserError
from fastagents_comms.specs import Version
from fastagents_trainers.algorithms.base.trainer import Report
from fastagents_trainers.data.assembly import Assembler
from fastagents_trainers.data.experience import Experience
from fastagents_trainers.settings import TrainerSettings

logger = logging.getLogger(__name__)

AUTOSAVE_S = 600.0


@dataclass(frozen=True, slots=True)
class Updated:
    report: Report
    model: bytes | Weights


class Behavior:
    """Every team of it acts with the latest weights and learns. Runs on the supervisor's thread, except `update`."""

    def __init__(self, brain: Brain, settings: TrainerSettings, package: Version, run: RunContext) -> None:
        self.name = brain.behavior
        self.settings = settings
        self.updating = False
        self._brain = brain
        self._run = run
        self._keys: dict[int, str] = {}  # by team
        self._lost_streams: list[int] = []

        self._settings_text = settings_text(to_plain(settings))
        logger.info("Hyperparameters for behavior name %s: \n%s", self.name, self._settings_text)
        self.model = Checkpointer(brain, settings, package, run)
        extrinsic = self.model.trainer.signals.get("extrinsic")
        self._assembler = Assembler(extrinsic.gamma if extrinsic else 1.0)
        self.step = self._summarized = self._checkpointed = self.model.first_step
        self._saved_at_s, self._saved = run.timers.elapsed_s, (self.step, self.model.trainer.version)
        self.board = Scoreboard(self.name, settings, run, self.step, groups=self.model.trainer.trains_groups)
        self.stats = self.board.stats
        self._acting = self.model.acting_model()
        self._version = self.model.trainer.version
        self._weights_before_update: dict[str, torch.Tensor] = {}
        self._has_acted = self._has_scored = False  # whether the acting weights have taken a step, and ended an episode
        self.overlap = run.overlaps(settings)
        self.holds_players = False
        collectors = len(run.pool.plans)
        trainer = self.model.trainer
        chunk = chunk_size(trainer.steps_per_update, settings.summary_freq, collectors, trainer.deliveries_per_update)
        self._pacer = Pacer(self.name, chunk, lock_step=run.one_player and not self.overlap)

    def open_results(self) -> None:
        """The first thing that changes the run's folder."""
        run = self._run
        run.plugins.introduce(self.name, to_plain(self.settings))
        if not run.inference:
            if self.model.replaces_a_run:
                run.folder.clear_events(self.name)
            board = BoardWriter(run.folder.behavior(self.name), self._settings_text)
            self.board.writers.append(run.resources.enter_context(closing(board)))
            if not self.model.has_checkpoint:
                self._autosave()

    @property
    def finished(self) -> bool:
        return not self._run.inference and self.step > self.settings.max_steps

    @property
    def training(self) -> bool:
        return not (self._run.inference or self.finished)

    def add_team(self, brain: Brain) -> None:
        if brain.team not in self._keys:
            self._keys[brain.team] = brain.key
            self._team_joined(brain.team)

    def receive(self, delivery: SampleBatch) -> Experience | None:
        self._pacer.receive(delivery.collector, delivery.decisions)
        if delivery.records is None:
            return None
        closed, self._lost_streams = [*delivery.closed_streams, *self._lost_streams], []
        experience = self._assembler.add(delivery.records, closed, delivery.non_finite)
        wants_last_steps = self.training and self.model.trainer.learns_after_last_step
        self.step += len(experience.steps)
        self.stats.add("Policy/Entropy", [delivery.entropy])
        self._has_acted = self._has_acted or bool((delivery.records.version == self._version).any())
        if len(experience.episodes):
            self._has_scored = self._has_acted
            self.board.count(experience.episodes, self.step, training=self.training)
        if self.training or wants_last_steps:
            self.model.trainer.add(experience)
        return experience

    def lose(self, collector: int) -> None:
        """The trajectories of its players end where they are."""
        self._lost_streams += [s for s in self._assembler.open_streams() if collector_of(s) == collector]

    @property
    def update_is_due(self) -> bool:
        trainer = self.model.trainer
        learning = self.training or (self.finished and trainer.learns_after_last_step)
        return learning and not self.updating and trainer.due(self.step)

    def begin_update(self, threads: int) -> Callable[[], Updated]:
        """The job for the learner's thread. Its result goes to `finish_update`."""
        trainer, step = self.model.trainer, self.step
        self._weights_before_update = trainer.weights()
        self.updating = True
        work = [trainer.take()]  # in a list, so that the job can let go of it

        def update() -> Updated:
            torch.get_num_threads()  # a thread's first call into torch resets its count
            torch.set_num_threads(threads)
            with self._run.timers.timing(f"{self.name}.update"):
                report = self.model.update(work.pop(), step)
                return Updated(report, self.model.acting_model())

        return update

    def finish_update(self, updated: Updated) -> None:
        self._offer_as_best()
        self.updating = self._has_acted = self._has_scored = False
        self.board.note_update()
        for tag, values in updated.report.items():
            self.stats.add(tag, values)
        self._acting, self._version = updated.model, self.model.trainer.version
        self._publish()

    def grant(self, *, resting: bool) -> None:
        next_is_due = self.updating and self.model.trainer.due(self.step)
        overlap = self.overlap and not self.finished  # no later update would use those steps
        self.holds_players = not may_collect(updating=self.updating, next_is_due=next_is_due, overlap=overlap)
        pool, collecting = self._run.pool, not (self.holds_players or resting)
        for collector, credit in self._pacer.grants(pool.plans, collecting=collecting).items():
            pool.send([credit], collector)

    def write_what_is_due(self) -> None:
        settings = self.settings
        if (multiple := self.step - self.step % settings.summary_freq) > self._summarized:
            self._summarized = multiple
            self._summarize(multiple, self._run.curricula.remarks(self.name))
        multiple = self.step - self.step % settings.checkpoint_interval
        if multiple > self._checkpointed and self.training and not self.updating:
            self.save_or_warn(final=False)
        self.autosave_if_due()  # back-to-back updates leave no other moment

    def autosave_if_due(self) -> None:
        waited = self._run.timers.elapsed_s - self._saved_at_s >= AUTOSAVE_S
        if waited and not (self.updating or self._run.inference) and self._saved != (self.step, self._version):
            self._autosave()

    def save_or_warn(self, *, final: bool) -> None:
        with self._training_on():
            self.save(final=final)

    def save(self, *, final: bool) -> None:
        if self._run.inference:
            return
        self._checkpointed = self.step
        self._offer_as_best()
        with self._saving():
            self.model.save(self.step, self._extras(), self.board.mean_return, final=final)

    def _autosave(self) -> None:
        with self._training_on(), self._saving():
            self.model.autosave(self.step, self._extras())

    @contextmanager
    def _saving(self) -> Iterator[None]:
        self._saved_at_s = self._run.timers.elapsed_s
        with self._run.timers.timing(f"{self.name}.checkpoint"):
            yield
        self._saved = self.step, self._version

    @contextmanager
    def _training_on(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            logger.warning("%s Training goes on, and %s is saved again within ten minutes.", error, self.name)

    def _score(self) -> float | None:
        return self.board.smoothed_reward

    def _offer_as_best(self) -> None:
        """Offers the weights that the players act with, if they have had a part in the score."""
        if self._has_scored and (score := self._score()) is not None:
            weights = self._weights_before_update.copy if self.updating else self.model.trainer.weights
            self.model.best.offer(sum(self.board.lessons.values()), score, self.step, weights)

    def _team_joined(self, team: int) -> None:
        self._publish()

    def _publish(self) -> None:
        self._run.pool.send([self._policy(list(self._keys), self._acting, record=True)])

    def _policy(self, teams: list[int], model: bytes | Weights, *, record: bool) -> SetPolicy:
        keys = tuple(self._keys[team] for team in teams)
        return SetPolicy(keys, self._brain, model, self._version, self.settings.network_settings.deterministic, record)

    def _extras(self) -> dict[str, Any]:
        return {}

    def _summarize(self, step: int, remarks: list[str]) -> None:
        self.board.summarize(step, self.step, remarks)
