"""The run's event loop. It never computes for long: updates go to the learner's thread."""

import logging
import queue
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import torch

from fastagents.collection.messages import (
    Command,
    Connected,
    Delivery,
    EditorLeft,
    Ended,
    Event,
    GameStats,
    Listening,
    Met,
    Reset,
    Restarting,
    SetParameters,
    Stop,
)
from fastagents.config import settings_for
from fastagents.stopping import StopRequest
from fastagents.training.behavior import Behavior, Updated
from fastagents.training.context import RunContext
from fastagents.training.rival import Rival, Rivals
from fastagents_comms.agents import Brain
from fastagents_comms.errors import UserError
from fastagents_comms.ports import EDITOR_PORT
from fastagents_comms.specs import parse_version

logger = logging.getLogger(__name__)

_UNKNOWN_PACKAGE = (3, 0, 0)
_WAKE_S = 0.25  # Windows delivers Ctrl+C only between waits


@dataclass(frozen=True, slots=True)
class UpdateFinished:
    behavior: Behavior


Inbox = queue.SimpleQueue[Event | StopRequest | UpdateFinished]


class Supervisor:
    def __init__(self, run: RunContext, inbox: Inbox) -> None:
        self._run = run
        self._inbox = inbox
        self._behaviors: dict[str, Behavior] = {}
        self._keys: set[str] = set()
        self._rivals = Rivals(run)
        self._updates: dict[Behavior, Future[Updated]] = {}
        threads = (torch.get_num_threads(),)
        self._learner = ThreadPoolExecutor(1, "learner", initializer=torch.set_num_threads, initargs=threads)
        self._ending = False
        self._export_wanted: set[Behavior] = set()

    def run(self) -> None:
        """Returns when every behavior is past `max_steps` or a stop was asked for. Saves however it ends."""
        try:
            while not self._ending:
                try:
                    event = self._inbox.get(timeout=_WAKE_S)
                except queue.Empty:
                    continue
                self._handle(event)
        finally:
            self._run.transport.send([Stop()])
            self._finish()

    def _handle(self, event: Event | StopRequest | UpdateFinished) -> None:
        match event:
            case Delivery():
                with self._run.timers.timing("receive"):
                    self._receive(event)
                self._advance(self._behaviors[event.behavior])
            case UpdateFinished():
                event.behavior.finish_update(self._updates.pop(event.behavior).result())
                self._advance(event.behavior)
            case GameStats():
                for behavior in self._behaviors.values():
                    for stat in event.stats:
                        behavior.stats.add(stat.key, [stat.value], stat.aggregation)
            case Met():
                self._meet(event)
            case Listening() if (
                self._run.options.env_settings.env_path is None and not self._run.options.fastagents.demo
            ):
                _ask_for_play()
            case Connected():
                logger.info(
                    "Connected to Unity environment with package version %s and communication version %s",
                    event.hello.package_version,
                    event.hello.communication_version,
                )
            case Restarting():
                logger.warning("Restarting worker[%d] after %s", event.worker, event.reason)
            case EditorLeft():
                logger.info("Play was stopped. Press Play to go on, or Ctrl+C to finish.")
                self._export_wanted.update(self._behaviors.values())
                for behavior in self._behaviors.values():
                    self._advance(behavior)
                _ask_for_play()
            case Ended(failed=True):
                raise UserError(event.reason)
            case Ended():
                logger.warning("%s", event.reason)
                self._interrupt()
            case StopRequest():
                self._interrupt()

    def _meet(self, event: Met) -> None:
        run = self._run
        brains = [brain for brain in event.brains if brain.key not in self._keys]
        for brain in brains:
            logger.info("Connected new brain: %s", brain.key)
            self._keys.add(brain.key)
        # Every name is looked up, and every model loaded, before anything is written.
        newcomers = {brain.behavior: brain for brain in brains if brain.behavior not in self._behaviors}
        settings = {name: settings_for(run.options, name) for name in newcomers}
        package = parse_version(event.package_version) or _UNKNOWN_PACKAGE
        self._behaviors |= {
            name: Rival(brain, settings[name], package, run, self._rivals)
            if settings[name].self_play
            else Behavior(brain, settings[name], package, run)
            for name, brain in newcomers.items()
        }
        for name, brain in newcomers.items():
            self._warn_of_blind_cameras(brain)
            self._behaviors[name].open_results()
        if newcomers and not run.inference:
            met = {name: behavior.settings for name, behavior in self._behaviors.items()}
            run.folder.write_configuration(replace(run.options, behaviors=run.options.behaviors | met))
        for brain in brains:
            self._behaviors[brain.behavior].add_team(brain)
        for name in newcomers:
            self._advance(self._behaviors[name])

    def _warn_of_blind_cameras(self, brain: Brain) -> None:
        engine = self._run.options.engine_settings
        blind = engine.no_graphics or (engine.no_graphics_monitor and self._run.players > 1)
        if not blind or self._run.options.env_settings.env_path is None:
            return
        for sensor in brain.spec.observation_specs:
            if len(sensor.shape) == 3 and not any(word in sensor.name.lower() for word in ("grid", "match3")):
                logger.warning(
                    "%s has the image sensor '%s', and under --no-graphics%s a camera cannot render. "
                    "If it is a camera, its agents are blind: leave the flag out.",
                    brain.behavior,
                    sensor.name,
                    "" if engine.no_graphics else "-monitor",
                )

    def _receive(self, delivery: Delivery) -> None:
        behavior, curricula = self._behaviors[delivery.behavior], self._run.curricula
        if (experience := behavior.receive(delivery)) is None:
            return
        progress = behavior.step / max(behavior.settings.max_steps, 1)
        if change := curricula.advance(behavior.name, experience.episodes.reward, progress, delivery.messages):
            commands: list[Command] = [SetParameters(curricula.frames())]
            self._run.transport.send([*commands, Reset()] if change.require_reset else commands)

    def _advance(self, behavior: Behavior) -> None:
        """Writes, learns and lets players go on, as far as each is due."""
        behavior.write_what_is_due()
        if behavior in self._export_wanted and not behavior.updating:
            self._export_wanted.remove(behavior)
            behavior.save(final=True)
        if update := behavior.next_update():
            future = self._updates[behavior] = self._learner.submit(update)
            future.add_done_callback(lambda _: self._inbox.put(UpdateFinished(behavior)))
        behavior.grant()
        self._ending = all(other.finished and not other.updating for other in self._behaviors.values())

    def _interrupt(self) -> None:
        self._ending = True
        if self._behaviors and not self._run.inference:
            logger.info("Learning was interrupted. Please wait while the graph is generated.")

    def _finish(self) -> None:
        for behavior in self._behaviors.values():
            behavior.model.trainer.stopping.set()
        self._learner.shutdown()
        for behavior in self._behaviors.values():
            behavior.save(final=True)
        if self._behaviors and not self._run.inference:
            self._run.timers.save(self._run.folder.logs)


def _ask_for_play() -> None:
    logger.info("Listening on port %d. Start training by pressing the Play button in the Unity Editor.", EDITOR_PORT)
