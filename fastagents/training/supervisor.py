"""The run's event loop. It never computes for long: updates go to the learner's thread."""

import contextlib
import logging
import queue
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import torch

from fastagents.collection.messages import (
    Assigned,
    Caution,
    CollectorLost,
    Command,
    Connected,
    EditorLeft,
    Ended,
    Event,
    Flushed,
    GameStats,
    Listening,
    NewBehaviors,
    Notice,
    Reset,
    Restarting,
    Retired,
    SampleBatch,
    SetParameters,
    Stop,
)
from fastagents.system.stopping import StopRequest
from fastagents.training.autoscaling import Autoscaler
from fastagents.training.behavior import Behavior, Updated
from fastagents.training.context import RunContext
from fastagents.training.limits import Limits
from fastagents.training.observer import Observer
from fastagents.training.registry import BehaviorRegistry
from fastagents_comms.errors import UserError
from fastagents_comms.ports import EDITOR_PORT

logger = logging.getLogger(__name__)

_WAKE_S = 0.25  # Windows delivers Ctrl+C only between waits
_FLUSH_S = 3.0  # for the last records; a closing Windows console leaves 5 s in all


@dataclass(frozen=True, slots=True)
class UpdateFinished:
    behavior: Behavior


Inbox = queue.SimpleQueue[Event | StopRequest | UpdateFinished]


class Supervisor:
    def __init__(self, run: RunContext, inbox: Inbox) -> None:
        self._run = run
        self._inbox = inbox
        self._roster = BehaviorRegistry(run)
        self._tuner = Autoscaler(run)
        self._limits = Limits(run)
        self._observer = Observer(run, self._roster, self._tuner.totals)
        self._interrupted = False
        self._updates: dict[Behavior, Future[Updated]] = {}
        # Adam's moments decay into denormal numbers, on which a CPU is many times slower.
        self._learner = ThreadPoolExecutor(1, "learner", initializer=torch.set_flush_denormal, initargs=(True,))
        self._ending = self._reached_goal = False
        self._export_wanted: set[Behavior] = set()

    def run(self) -> None:
        """Returns when every behavior is past `max_steps` or a stop was asked for. Saves however it ends."""
        try:
            while not self._ending:
                with contextlib.suppress(queue.Empty):
                    self._handle(self._inbox.get(timeout=_WAKE_S))
                if not self._ending and self._tuner.tick():
                    self._advance(*self._roster)
                if not self._ending:
                    self._keep_time()
        finally:
            failures = self._finish()
        if failures:  # an error that ended the loop goes before these, which have been logged
            raise failures[0]

    def _keep_time(self) -> None:
        """What falls due even while no player sends anything."""
        self._observer.look_if_due()
        for behavior in self._roster:
            behavior.autosave_if_due()
        self._roster.absences.warn_if_due([behavior.name for behavior in self._roster if behavior.training])
        if reason := self._limits.reached(self._roster):
            self._reached_goal = not self._limits.out_of_time
            logger.info("%s", reason)
            self._ending = True

    def _handle(self, event: Event | StopRequest | UpdateFinished) -> None:
        pool = self._run.pool
        match event:
            case SampleBatch():
                with self._run.timers.timing("receive"):
                    self._receive(event)
                self._advance(self._roster[event.behavior])
            case UpdateFinished():
                event.behavior.finish_update(self._updates.pop(event.behavior).result())
                self._advance(event.behavior)
            case GameStats():
                self._add_stats(event)
            case NewBehaviors():
                self._roster.meet(event)
                self._advance(*self._roster)
            case Listening() if self._run.options.uses_editor:
                _ask_for_play()
            case Connected():
                pool.connected.add(event.worker)
                logger.info(
                    "Connected to Unity environment with package version %s and communication version %s",
                    event.hello.package_version,
                    event.hello.communication_version,
                )
                self._advance(*self._roster)
            case Restarting():
                pool.connected.discard(event.worker)
                pause = f" in {event.pause_s:g} s," if event.pause_s else ""
                logger.warning("Restarting worker[%d]%s after %s", event.worker, pause, event.reason)
                self._advance(*self._roster)
            case Retired():
                if pool.retire(event):
                    self._advance(*self._roster)
                else:
                    self._handle(Ended(event.reason, event.failed))
            case Flushed():
                pool.flushed.add(event.collector)
            case Caution():
                logger.warning("%s", event.text)
            case Notice():
                logger.info("%s", event.text)
            case Assigned():
                pool.seat(event.groups)
                self._advance(*self._roster)
            case CollectorLost():
                pool.replace(event)
                for behavior in self._roster:
                    behavior.lose(event.collector)
                self._advance(*self._roster)
            case EditorLeft():
                pool.connected.clear()
                if event.crashed:
                    logger.warning("The editor crashed or was killed. Open it and press Play, or Ctrl+C to finish.")
                else:
                    logger.info("Play was stopped. Press Play to go on, or Ctrl+C to finish.")
                self._export_wanted.update(self._roster)
                self._advance(*self._roster)
                _ask_for_play()
            case Ended(failed=True):
                raise UserError(event.reason)
            case Ended():
                logger.warning("%s", event.reason)
                self._interrupt()
            case StopRequest():
                self._interrupt()

    def _add_stats(self, event: GameStats) -> None:
        for behavior in self._roster:
            for stat in event.stats:
                behavior.stats.add(stat.key, [stat.value], stat.aggregation)

    def _receive(self, delivery: SampleBatch) -> None:
        self._run.pool.note_delivery(delivery.collector)
        self._roster.absences.hear(delivery.behavior, time.monotonic())
        self._tuner.count(delivery)
        behavior, curricula = self._roster[delivery.behavior], self._run.curricula
        if (experience := behavior.receive(delivery)) is None:
            return
        progress = behavior.step / max(behavior.settings.max_steps, 1)
        if change := curricula.advance(behavior.name, experience.episodes.reward, progress, delivery.messages):
            commands: list[Command] = [SetParameters(curricula.frames())]
            self._run.pool.send([*commands, Reset()] if change.require_reset else commands)

    def _advance(self, *behaviors: Behavior) -> None:
        """Writes, learns and lets players go on, as far as each is due."""
        for behavior in behaviors:
            behavior.write_what_is_due()
            if behavior in self._export_wanted and not behavior.updating:
                self._export_wanted.remove(behavior)
                behavior.save_or_warn(final=True)
            if behavior.update_is_due:
                self._start_update(behavior)
            behavior.grant(resting=self._tuner.resting)
        if self._roster:
            self._tuner.note(players_wait=any(behavior.holds_players for behavior in self._roster))
            self._ending = self._reached_goal = self._roster.is_done()

    def _start_update(self, behavior: Behavior) -> None:
        threads = self._tuner.learner_threads(behavior.model.trainer.useful_threads, overlap=behavior.overlap)
        future = self._updates[behavior] = self._learner.submit(behavior.begin_update(threads))
        future.add_done_callback(lambda _: self._inbox.put(UpdateFinished(behavior)))

    def _interrupt(self) -> None:
        self._ending = self._interrupted = True
        if self._roster and not self._run.inference:
            logger.info("Learning was interrupted. Please wait while the graph is generated.")

    def _finish(self) -> list[BaseException]:
        """Saves whatever has gone wrong, and returns the errors that it met."""
        for behavior in self._roster:
            behavior.model.trainer.stopping.set()
        self._tuner.stop()
        self._observer.look("saving")
        self._run.pool.send([Stop()])
        self._learner.shutdown()
        failures: list[BaseException] = []
        for behavior, update in self._updates.items():
            if failure := update.exception():
                logger.warning("The last update of %s failed: %s", behavior.name, failure)
                failures.append(failure)
        if self._roster and not self._reached_goal:  # further steps would only keep a seeded run from repeating
            try:
                self._take_last_records()
            except Exception as error:
                logger.warning("The last steps could not be taken in: %s", error)
                failures.append(error)
        for behavior in self._roster:
            try:
                behavior.save(final=True)
            except Exception as error:  # the others are saved all the same
                logger.warning("The last save of %s failed: %s", behavior.name, error)
                failures.append(error)
        self._roster.absences.warn_of_unmet()
        self._tuner.report(overlap=any(behavior.overlap for behavior in self._roster))
        if self._roster and not self._run.inference:
            self._run.timers.save(self._run.folder.logs)
        self._observer.look("stopped" if self._interrupted else "finished")
        return failures

    def _take_last_records(self) -> None:
        """Takes in what was on its way when the run stopped, and what the collectors send as they end."""
        pool, deadline = self._run.pool, time.monotonic() + _FLUSH_S
        while pool.plans.keys() - pool.flushed:
            try:
                event = self._inbox.get(timeout=max(0.0, deadline - time.monotonic()))
            except queue.Empty:
                return
            match event:
                case SampleBatch() if not (behavior := self._roster[event.behavior]).finished:
                    behavior.receive(event)
                    behavior.write_what_is_due()
                case GameStats():
                    self._add_stats(event)
                case Flushed() | CollectorLost():
                    pool.flushed.add(event.collector)


def _ask_for_play() -> None:
    logger.info("Listening on port %d. Start training by pressing the Play button in the Unity Editor.", EDITOR_PORT)
