"""What training and inference both do between the pool and the behaviors. None of it computes for long."""

import logging
import time
from pathlib import Path
from typing import Any

from fastagents.collection.messages import (
    Command,
    EditorLeft,
    GameChanged,
    GameStats,
    Listening,
    NewBehaviors,
    PlayPressed,
    Reset,
    SetParameters,
)
from fastagents.collection.pool import CollectorPool
from fastagents.collection.sampling import Collected
from fastagents.config import RunOptions
from fastagents.config.document import to_plain
from fastagents.monitoring.publisher import ProgressPublisher
from fastagents.results.plugins import Plugins
from fastagents.results.timers import Timers
from fastagents.system.files import warning_if_unwritten, write_json
from fastagents.system.stopping import StopRequest
from fastagents.training.autoscaling import Autoscaler
from fastagents.training.curriculum import Curricula
from fastagents.training.diagnostics import Diagnostics
from fastagents.training.editing import EditorLoop
from fastagents.training.limits import Limits
from fastagents.training.observer import Observer
from fastagents.training.registry import BehaviorRegistry
from fastagents.training.speed import SpeedMonitor
from fastagents_comms.ports import EDITOR_PORT

logger = logging.getLogger(__name__)


class Supervisor:
    def __init__(
        self,
        options: RunOptions,
        pool: CollectorPool,
        behaviors: BehaviorRegistry[Any],
        curricula: Curricula,
        timers: Timers,
        plugins: Plugins,
        editor: EditorLoop,
        speed: SpeedMonitor,
        autoscaler: Autoscaler,
        publisher: ProgressPublisher,
        diagnostics: Diagnostics,
    ) -> None:
        self.autoscaler = autoscaler
        self.interrupted = False
        self._uses_editor = options.uses_editor
        self._pool = pool
        self._behaviors = behaviors
        self._curricula = curricula
        self._timers = timers
        self._plugins = plugins
        self._editor = editor
        self._speed = speed
        self._diagnostics = diagnostics
        self._limits = Limits(options.fastagents, timers, curricula)
        self._observer = Observer(publisher, pool, curricula, behaviors, speed.totals, diagnostics.findings)
        self._ending = self._reached_goal = self._asks_for_play = False

    def collect(self) -> bool:
        """Takes one event from the pool, or waits a moment for one. Returns whether the run goes on."""
        match None if self._ending else self._pool.poll():
            case Collected() as collected:
                with self._timers.timing("receive"):
                    self._receive(collected)
            case GameStats() as stats:
                self._add_stats(stats)
            case NewBehaviors() as met:
                for behavior in self._behaviors.meet(met):
                    self._plugins.introduce(behavior.name, to_plain(behavior.settings))
                    behavior.board.writers.append(self._plugins)
                self._diagnostics.meet(met.brains)
            case Listening():
                self._asks_for_play = self._uses_editor
            case PlayPressed():
                self._editor.play_pressed()
            case GameChanged() as change:
                self._editor.game_changed(change)
                self._asks_for_play = True
            case EditorLeft():
                self._asks_for_play = True
                for behavior in self._behaviors:
                    behavior.editor_left()
                self._diagnostics.editor_left()
            case StopRequest():
                self._ending = self.interrupted = True
        return not self._ending

    def pace(self, *, is_done: bool) -> None:
        """Lets the players go on as far as each behavior allows, and does what falls due with time."""
        self.autoscaler.tick()
        resting, players_wait = self.autoscaler.resting, False
        for behavior in self._behaviors:
            holds = behavior.holds_players
            self._pool.grant(behavior.name, collecting=not (holds or resting))
            players_wait |= holds
        if self._behaviors:
            self._speed.note(players_wait=players_wait, resting=resting)
            self.autoscaler.threads.note(players_wait=players_wait)
        if self._asks_for_play:
            self._asks_for_play = False
            logger.info(
                "Listening on port %d. Start training by pressing the Play button in the Unity Editor.", EDITOR_PORT
            )
        if is_done:
            self._ending = self._reached_goal = True
            return
        self._observer.look_if_due()
        self._behaviors.absences.warn_if_due([behavior.name for behavior in self._behaviors if behavior.training])
        if reason := self._limits.reached(self._behaviors, self._diagnostics.at_plateau):
            logger.info("%s", reason)
            self._ending, self._reached_goal = True, not self._limits.out_of_time

    def stop(self) -> None:
        self._speed.stop()
        self._observer.look("saving")
        self._pool.stop()

    def collect_last_steps(self) -> None:
        """Takes in what was on its way when the run stopped, and what the collectors send as they end."""
        if not self._behaviors or self._reached_goal:  # further steps would only keep a seeded run from repeating
            return
        for event in self._pool.drain():
            if isinstance(event, GameStats):
                self._add_stats(event)
            elif not (behavior := self._behaviors[event.batch.behavior]).finished:
                behavior.receive(event)
                behavior.summarize_if_due()

    def report(self, device: str, logs: Path | None) -> None:
        """Says how the run ended and what limited its speed, on the console and, if given, in the folder `logs`."""
        self._behaviors.absences.warn_of_unmet()
        overlap = any(behavior.overlap for behavior in self._behaviors)
        if report := self._speed.report(device, editor=self._uses_editor, overlap=overlap):
            for line in report.lines():
                logger.info("%s", line)
            if logs:
                with warning_if_unwritten():
                    write_json(logs / "bottleneck.json", report.document())
        self._observer.look("stopped" if self.interrupted else "finished")

    def _receive(self, collected: Collected) -> None:
        batch, behavior = collected.batch, self._behaviors[collected.batch.behavior]
        self._behaviors.absences.hear(behavior.name, time.monotonic())
        self._speed.count(batch)
        behavior.receive(collected)
        self._diagnostics.watch(behavior, collected)
        if experience := collected.experience:
            progress = behavior.step / max(behavior.settings.max_steps, 1)
            if change := self._curricula.advance(behavior.name, experience.episodes.reward, progress, batch.messages):
                commands: list[Command] = [SetParameters(self._curricula.frames())]
                self._pool.send([*commands, Reset()] if change.require_reset else commands)
                for other in self._behaviors:
                    other.lesson_changed()
                self._diagnostics.lesson_changed()

    def _add_stats(self, event: GameStats) -> None:
        for behavior in self._behaviors:
            for stat in event.stats:
                behavior.board.stats.add(stat.key, [stat.value], stat.aggregation)
