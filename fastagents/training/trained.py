"""A behavior that learns: when it updates, publishes and saves."""

import logging
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import Any

import torch

from fastagents.collection.messages import Weights
from fastagents.collection.pacing import may_collect
from fastagents.collection.sampling import Collected
from fastagents.results.timers import Timers
from fastagents.training.behavior import Behavior
from fastagents.training.checkpointer import Checkpointer
from fastagents.training.learner import Learner
from fastagents.training.scoreboard import Scoreboard
from fastagents.training.teams import Teams
from fastagents_comms.agents import Brain
from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms.base.trainer import Report, Trainer
from fastagents_trainers.data.experience import Experience
from fastagents_trainers.settings import TrainerSettings

logger = logging.getLogger(__name__)

AUTOSAVE_S = 600.0
_MOST_LOOKS = 4  # that wait for the learner's thread, each of which keeps a delivery in memory

Updated = tuple[Report, bytes | Weights | None]  # deferred steps bring no new model


class TrainedBehavior(Behavior):
    """Its methods run on the supervisor's thread. Only the jobs that it submits run on the learner's."""

    def __init__(
        self,
        trainer: Trainer[Any],
        learner: Learner,
        learner_thread: Executor,
        checkpointer: Checkpointer,
        teams: Teams,
        board: Scoreboard,
        timers: Timers,
        *,
        overlap: bool,
    ) -> None:
        super().__init__(trainer.setup.settings, teams, board, checkpointer.first_step, overlap=overlap)
        self.trainer = trainer
        self.checkpointer = checkpointer
        self.update: Future[Updated] | None = None  # from its start until `publish` has taken all of its results
        self._catching_up = False  # whether `update` is past the actor, which the players already have
        self._spare_threads = 0
        self._is_ahead = False  # from the start of deferred steps until the next update
        self._looks: deque[Future[None]] = deque()
        self._learner, self._learner_thread = learner, learner_thread
        self._timers = timers
        self._checkpointed = self.step
        self._saved_at_s, self._saved = timers.elapsed_s, (self.step, teams.version)
        self._weights_before_update: dict[str, torch.Tensor] = {}
        self._has_acted = self._has_scored = False  # whether the acting weights have taken a step, and ended an episode
        self._export_wanted = False

    @property
    def training(self) -> bool:
        return not self.finished

    @property
    def finished(self) -> bool:
        return self.step > self.settings.max_steps

    @property
    def holds_players(self) -> bool:
        updating = self.update is not None
        overlap = (self.overlap or self._catching_up) and not self.finished  # no later update would use those steps
        return not may_collect(updating=updating, next_is_due=updating and self.trainer.due(self.step), overlap=overlap)

    @property
    def update_is_due(self) -> bool:
        learning = self.training or self.trainer.learns_after_last_step
        return learning and not self.update and self.trainer.due(self.step)

    @property
    def live_settings(self) -> set[tuple[str, ...]]:
        keys = set(self.trainer.live_hyperparameters)
        if self.trainer.cloning:  # its own rate follows from this one when it is built
            keys.discard("learning_rate")
        return super().live_settings | {
            ("max_steps",),
            ("checkpoint_interval",),
            *(("hyperparameters", key) for key in keys),
            *(("reward_signals", name, "strength") for name in self.settings.reward_signals),
        }

    def reconfigure(self, settings: TrainerSettings) -> None:
        super().reconfigure(settings)
        self.trainer.reconfigure(settings)

    def parameters_changed(self) -> None:
        super().parameters_changed()
        self.checkpointer.best.outdate()

    def add_team(self, brain: Brain) -> None:
        teams = self._teams.keys
        if len(teams) == 1 and brain.team not in teams and not self.settings.self_play:
            logger.warning(
                "%s has agents in several teams, but no self-play, so all teams learn at once with one policy. If "
                "they play against each other, add a self_play section to its config.",
                self.name,
            )
        super().add_team(brain)

    def receive(self, collected: Collected) -> None:
        wants_last_steps = self.training and self.trainer.learns_after_last_step
        super().receive(collected)
        if experience := collected.experience:
            self._has_acted = self._has_acted or bool((experience.records.version == self._teams.version).any())
            if len(experience.episodes):
                self._has_scored = self._has_acted
            if self.training or wants_last_steps:
                self.trainer.add(experience)
                self._start_look_ahead(experience)

    def lesson_changed(self) -> None:
        self.trainer.note_new_lesson()

    def editor_left(self) -> None:
        self._export_wanted = True

    def start_update(self, threads: int, spare_threads: int) -> Future[Updated]:
        """With `spare_threads`, what the actor does not need may be learnt on those while the players run."""
        step, self._spare_threads, self._is_ahead = self.step, spare_threads, False
        self._weights_before_update = self.trainer.weights()
        work = [self.trainer.take()]  # in a list, so that the job can let go of it

        def update() -> Updated:
            _use_threads(threads)
            with self._timers.timing(f"{self.name}.update"):
                return self._learner.update(work.pop(), step, may_defer=spare_threads > 0), self._learner.acting_model()

        self.update = self._learner_thread.submit(update)
        return self.update

    def publish(self) -> Future[Updated] | None:
        """Sends the weights of the update that has ended to the collectors, or raises what it raised.

        Returns the job for the steps that the update deferred, if there are any.
        """
        assert self.update is not None
        report, model = self.update.result()
        if model is not None:
            self._offer_as_best()
            self._has_acted = self._has_scored = False
            self.board.note_update()
        self.update, self._catching_up = None, self._learner.has_deferred
        for tag, values in report.items():
            self.board.stats.add(tag, values)
        if model is not None:
            self._teams.publish(model, self.trainer.version)
        if self._catching_up:
            self._weights_before_update = self.trainer.weights()
            self.update = self._learner_thread.submit(self._catch_up, self.step)
            self._is_ahead = True
        return self.update

    def _catch_up(self, step: int) -> Updated:
        _use_threads(self._spare_threads)
        with self._timers.timing(f"{self.name}.catch_up"):
            return self._learner.catch_up(step), None

    def _start_look_ahead(self, experience: Experience) -> None:
        while self._looks and self._looks[0].done():
            self._looks.popleft().result()  # raises what it raised
        if self._may_look_ahead and len(experience.records) and len(self._looks) < _MOST_LOOKS:
            self._looks.append(self._learner_thread.submit(self._look_ahead, experience))

    @property
    def _may_look_ahead(self) -> bool:
        """An update that is due does the same work with more threads."""
        return self._is_ahead and not self.trainer.due(self.step) and not self.trainer.stopping.is_set()

    def _look_ahead(self, experience: Experience) -> None:
        if self._may_look_ahead:
            with self._timers.timing(f"{self.name}.look_ahead"):
                self.trainer.look_ahead(experience)

    def save_if_due(self) -> None:
        """Saves at each `checkpoint_interval`, every ten minutes, and when Play is stopped. It only warns of errors."""
        if self.update:
            return
        if self.training and self.step - self.step % self.settings.checkpoint_interval > self._checkpointed:
            with self._warning_of_errors():
                self.save(final=False)
        if self._timers.elapsed_s - self._saved_at_s >= AUTOSAVE_S and self._saved != (self.step, self._teams.version):
            self.autosave()
        if self._export_wanted:
            self._export_wanted = False
            with self._warning_of_errors():
                self.save(final=True)

    def save(self, *, final: bool) -> None:
        self._checkpointed = self.step
        self._offer_as_best()
        with self._saving():
            self.checkpointer.save(self.step, self._teams.state(), self.board.mean_return, final=final)
        if final:
            self.exported = self.checkpointer.model_path

    def autosave(self) -> None:
        with self._warning_of_errors(), self._saving():
            self.checkpointer.autosave(self.step, self._teams.state())

    @contextmanager
    def _saving(self) -> Iterator[None]:
        self._saved_at_s = self._timers.elapsed_s
        with self._timers.timing(f"{self.name}.checkpoint"):
            yield
        self._saved = self.step, self._teams.version

    @contextmanager
    def _warning_of_errors(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            logger.warning("%s Training goes on, and %s is saved again within ten minutes.", error, self.name)

    def _offer_as_best(self) -> None:
        """Offers the weights that the players act with, if they have had a part in the score."""
        if self._has_scored and (reward := self.board.smoothed_reward) is not None:
            score = (
                reward if self._teams.elo is None else self._teams.elo
            )  # equal sides earn the same however they play
            weights = self._weights_before_update.copy if self.update else self.trainer.weights
            self.checkpointer.best.offer(sum(self.board.lessons.values()), score, self.step, weights)

    def _steps_left(self, step: int) -> int | None:
        return self.settings.max_steps - step if step <= self.settings.max_steps else None


def _use_threads(count: int) -> None:
    torch.get_num_threads()  # a thread's first call into torch resets its count
    torch.set_num_threads(count)
