"""The training loop, and how a behavior joins it."""

import logging
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Generic

import torch

from fastagents.collection.pacing import in_lock_step, overlaps
from fastagents.collection.pool import CollectorPool
from fastagents.config import RunOptions
from fastagents.config.document import to_plain
from fastagents.config.obstacles import demo_paths
from fastagents.results.console_writer import settings_text
from fastagents.results.folder import RunFolder
from fastagents.results.recovery import own_behavior_folders
from fastagents.results.status import Status
from fastagents.results.tensorboard_writer import TensorBoardWriter
from fastagents.results.timers import Timers
from fastagents.training.autoscaling import Autoscaler
from fastagents.training.checkpointer import Checkpointer
from fastagents.training.curriculum import Curricula
from fastagents.training.editing import list_edits, saved_options
from fastagents.training.learner import Learner
from fastagents.training.placement import CPU, Placement
from fastagents.training.registry import B, BehaviorRegistry, Newcomer
from fastagents.training.scoreboard import Scoreboard
from fastagents.training.self_play import Matchmaker
from fastagents.training.supervisor import Supervisor
from fastagents.training.trained import TrainedBehavior
from fastagents_comms.demos import load_demonstrations
from fastagents_trainers.algorithms.base.trainer import Setup
from fastagents_trainers.algorithms.registry import trainer_class
from fastagents_trainers.devices.locking import using
from fastagents_trainers.export import package_notice
from fastagents_trainers.networks import Actor

logger = logging.getLogger(__name__)

_LATECOMER_S = 60


@dataclass(eq=False)
class Loop(ABC, Generic[B]):
    """Holds what training and `--inference` both need to let a behavior play."""

    _options: RunOptions
    _folder: RunFolder
    _status: Status
    _timers: Timers
    _curricula: Curricula
    _pool: CollectorPool
    _placement: Placement
    _seed: int

    def __post_init__(self) -> None:
        self._matchmaker = Matchmaker(self._pool, self._status, self._seed)
        self.behaviors = BehaviorRegistry(self._options, self._admit)

    @abstractmethod
    def _admit(self, newcomers: list[Newcomer]) -> Iterable[B]: ...

    def _add_to_pool(self, newcomer: Newcomer, actor: Actor, chunk: int, gamma: float = 1.0) -> None:
        """Makes the pool expect a behavior's steps, and warns if the game's package cannot use its model."""
        brain, settings, spec = newcomer
        if notice := package_notice(actor, spec.package):
            logger.warning("%s", notice)
        lock_step, has_opponents = in_lock_step(self._options, settings), settings.self_play is not None
        self._pool.add_behavior(brain.behavior, chunk, lock_step=lock_step, gamma=gamma, tag_episodes=has_opponents)


class Training(Loop[TrainedBehavior]):
    def __post_init__(self) -> None:
        super().__post_init__()
        self._saved_options = saved_options(self._folder) if self._options.checkpoint_settings.resume else None
        self._boards = ExitStack()
        self._first_met_s = math.inf
        # Adam's moments decay into denormal numbers, on which a CPU is many times slower.
        self._learner = ThreadPoolExecutor(1, "learner", initializer=torch.set_flush_denormal, initargs=(True,))

    def run(self, supervisor: Supervisor) -> None:
        """Returns when every behavior is past `max_steps` or a stop was asked for. Saves however it ends."""
        try:
            while supervisor.collect():
                for behavior in self.behaviors:
                    if behavior.update and behavior.update.done() and (rest := behavior.publish()):
                        rest.add_done_callback(lambda _: self._pool.wake())
                    behavior.summarize_if_due()
                    behavior.save_if_due()
                    if behavior.update_is_due:
                        self._start_update(behavior, supervisor.autoscaler)
                supervisor.pace(is_done=self._is_done())
        finally:
            with self._boards:
                failures = self._finish(supervisor)
        if failures:  # an error that ended the loop goes before these, which have been logged
            raise failures[0]

    def _start_update(self, behavior: TrainedBehavior, autoscaler: Autoscaler) -> None:
        """Only a lone behavior defers steps, because another's update would queue behind them."""
        threads = autoscaler.learner_threads(behavior.trainer.useful_threads, behavior.overlap)
        may_defer = not behavior.overlap and all(other is behavior for other in self.behaviors)
        spare = autoscaler.threads.spare(threads, behavior.trainer.deferrable_share) if may_defer else 0
        behavior.start_update(threads, spare).add_done_callback(lambda _: self._pool.wake())

    def _is_done(self) -> bool:
        """A resumed run first gives its other behaviors time to appear: one of them may have steps left."""
        if not self.behaviors or not all(behavior.finished and not behavior.update for behavior in self.behaviors):
            return False
        if not self._options.checkpoint_settings.resume or self._timers.elapsed_s > self._first_met_s + _LATECOMER_S:
            return True
        met = {self._folder.behavior(behavior.name) for behavior in self.behaviors}
        return met.issuperset(own_behavior_folders(self._folder.path, self._status))

    def _finish(self, supervisor: Supervisor) -> list[BaseException]:
        """Saves whatever has gone wrong, and returns the errors that it met."""
        if self.behaviors and supervisor.interrupted:
            logger.info("Learning was interrupted. Please wait while the graph is generated.")
        for behavior in self.behaviors:
            behavior.trainer.stopping.set()
        supervisor.stop()
        self._learner.shutdown()
        failures: list[BaseException] = []
        for behavior in self.behaviors:
            if behavior.update and (failure := behavior.update.exception()):
                if failure is not sys.exc_info()[1]:  # which has ended the loop, and is shown as the run's error
                    logger.warning("The last update of %s failed: %s", behavior.name, failure)
                failures.append(failure)
        try:
            supervisor.collect_last_steps()
        except Exception as error:
            logger.warning("The last steps could not be taken in: %s", error)
            failures.append(error)
        for behavior in self.behaviors:
            try:
                behavior.save(final=True)
            except Exception as error:  # the others are saved all the same
                logger.warning("The last save of %s failed: %s", behavior.name, error)
                failures.append(error)
        supervisor.report(self._placement.used.type, self._folder.logs)
        if self.behaviors:
            self._timers.save(self._folder.logs)
        return failures

    def _admit(self, newcomers: list[Newcomer]) -> Iterator[TrainedBehavior]:
        """Loads every newcomer before it writes anything, as any of them may be refused."""
        self._first_met_s = min(self._first_met_s, self._timers.elapsed_s)
        is_first, behaviors = not self.behaviors, [self._build(newcomer) for newcomer in newcomers]
        yield from behaviors  # from here on they are saved, however the run ends
        if is_first:
            self._folder.disown_earlier_run(self._status)
        for behavior in behaviors:
            if behavior.checkpointer.replaces_a_run:
                self._folder.clear_events(behavior.name)
            writer = TensorBoardWriter(self._folder.behavior(behavior.name), settings_text(to_plain(behavior.settings)))
            writer.record_start(self._seed, self._timers.elapsed_s)
            behavior.board.writers.append(self._boards.enter_context(closing(writer)))
            if not behavior.checkpointer.has_checkpoint:
                behavior.autosave()
        if self._saved_options:
            list_edits(self._saved_options, self.behaviors.options, behaviors, is_first=is_first)
        self._folder.write_configuration(self.behaviors.options_in_force())
        self._folder.note_first_checkpoints()

    def _build(self, newcomer: Newcomer) -> TrainedBehavior:
        options, (brain, settings, spec) = self.behaviors.options, newcomer
        name, layout = brain.behavior, options.fastagents.image_layout
        paths = set(demo_paths(settings).values())
        demos = {path: load_demonstrations(path, brain.spec, spec.package, layout) for path in paths}
        overlap = overlaps(options.fastagents, settings)
        setup = Setup(brain.spec, brain.byte_images, settings, CPU, demos, self._pool.players, overlap)
        device = self._placement.learner(name, setup)
        with using(device):
            trainer = trainer_class(settings.trainer_type)(replace(setup, device=device))
            checkpointer = Checkpointer(spec, trainer, options, self._folder, self._status, self._curricula)
            trainer.unity_model(spec.package)  # so that export cannot fail hours from now
            learner = Learner(name, trainer, self._placement.server_for(name, trainer.actor, setup))
        if settings.self_play and options.fastagents.stop_at_reward is not None:
            logger.warning("--stop-at-reward waits for %s to reach max_steps: self-play has no reward to aim at.", name)
        if settings.self_play and options.fastagents.stop_at_plateau:
            logger.warning("--stop-at-plateau waits for %s to reach max_steps: its reward does not show skill.", name)
        extrinsic, step = trainer.signals.get("extrinsic"), checkpointer.first_step
        chunk = self._pool.chunk_for(trainer.steps_per_update, settings.summary_freq, trainer.deliveries_per_update)
        self._add_to_pool(newcomer, trainer.actor, chunk, extrinsic.gamma if extrinsic else 1.0)
        teams = self._matchmaker.teams_of(brain, settings, learner, step, checkpointer.first_extras)
        board = Scoreboard(name, settings, self._curricula, self._timers, step, groups=trainer.trains_groups)
        return TrainedBehavior(
            trainer, learner, self._learner, checkpointer, teams, board, self._timers, overlap=overlap
        )
