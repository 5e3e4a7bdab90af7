"""The behaviors that a run has met, and how a new one joins."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace

from fastagents.collection.messages import NewBehaviors
from fastagents.config import settings_for
from fastagents.results.recovery import own_behavior_folders
from fastagents.training.absence import Absences
from fastagents.training.behavior import Behavior
from fastagents.training.context import RunContext
from fastagents.training.self_play import SelfPlay, SelfPlayBehavior
from fastagents_comms.agents import Brain, split_key
from fastagents_comms.specs import parse_version

logger = logging.getLogger(__name__)

_UNKNOWN_PACKAGE = (3, 0, 0)
_LATECOMER_S = 60
_NOT_CAMERAS = ("grid", "match3")  # in the default names of image sensors that need no rendering


class BehaviorRegistry:
    def __init__(self, run: RunContext) -> None:
        self._run = run
        self._behaviors: dict[str, Behavior] = {}
        self._keys: set[str] = set()
        self._warned_of_teams: set[str] = set()
        self._rivals = SelfPlay(run)
        self._first_met_s = math.inf
        self.absences = Absences(run.options.behaviors)

    def __iter__(self) -> Iterator[Behavior]:
        return iter(self._behaviors.values())

    def __len__(self) -> int:
        return len(self._behaviors)

    def __getitem__(self, name: str) -> Behavior:
        return self._behaviors[name]

    def is_done(self) -> bool:
        """A resumed run first gives its other behaviors time to appear: one of them may have steps left."""
        if not all(behavior.finished and not behavior.updating for behavior in self):
            return False
        run = self._run
        if not run.options.checkpoint_settings.resume or run.timers.elapsed_s > self._first_met_s + _LATECOMER_S:
            return True
        met = {run.folder.behavior(name) for name in self._behaviors}
        return met.issuperset(own_behavior_folders(run.folder.path, run.status))

    def meet(self, event: NewBehaviors) -> None:
        """Every name is looked up, and every model loaded, before anything is written."""
        run = self._run
        self._first_met_s = min(self._first_met_s, run.timers.elapsed_s)
        brains = [brain for brain in event.brains if brain.key not in self._keys]
        for brain in brains:
            logger.info("Connected new brain: %s", brain.key)
            self._keys.add(brain.key)
        newcomers = {brain.behavior: brain for brain in brains if brain.behavior not in self._behaviors}
        settings = {name: settings_for(run.options, name) for name in newcomers}
        package = parse_version(event.package_version) or _UNKNOWN_PACKAGE
        is_first = not self._behaviors
        self._behaviors |= {
            name: SelfPlayBehavior(brain, settings[name], package, run, self._rivals)
            if settings[name].self_play
            else Behavior(brain, settings[name], package, run)
            for name, brain in newcomers.items()
        }
        if newcomers and is_first and not run.inference:
            run.folder.disown_earlier_run(run.status)
        for name, brain in newcomers.items():
            self.absences.meet(name)
            self._warn_of_blind_cameras(brain)
            self._behaviors[name].open_results()
        if newcomers and not run.inference:
            met = {behavior.name: behavior.settings for behavior in self}
            run.folder.write_configuration(replace(run.options, behaviors=run.options.behaviors | met))
            run.folder.note_first_checkpoints()
        for brain in brains:
            self._behaviors[brain.behavior].add_team(brain)
            self._warn_of_teams_without_self_play(self._behaviors[brain.behavior])

    def _warn_of_teams_without_self_play(self, behavior: Behavior) -> None:
        if behavior.settings.self_play or self._run.inference or behavior.name in self._warned_of_teams:
            return
        if len({team for name, team in map(split_key, self._keys) if name == behavior.name}) > 1:
            self._warned_of_teams.add(behavior.name)
            logger.warning(
                "%s has agents in several teams, but no self-play, so all teams learn at once with one policy. If "
                "they play against each other, add a self_play section to its config.",
                behavior.name,
            )

    def _warn_of_blind_cameras(self, brain: Brain) -> None:
        engine = self._run.options.engine_settings
        blind = engine.no_graphics or (engine.no_graphics_monitor and not self._run.one_player)
        if not blind or self._run.options.env_settings.env_path is None:
            return
        for sensor in brain.spec.observation_specs:
            if len(sensor.shape) == 3 and not any(word in sensor.name.lower() for word in _NOT_CAMERAS):
                logger.warning(
                    "%s has the image sensor '%s', and under --no-graphics%s a camera cannot render. "
                    "If it is a camera, its agents are blind: leave the flag out.",
                    brain.behavior,
                    sensor.name,
                    "" if engine.no_graphics else "-monitor",
                )
