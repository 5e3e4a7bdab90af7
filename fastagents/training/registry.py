"""The behaviors that a run has met, and how a new one joins."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

from fastagents.collection.messages import NewBehaviors
from fastagents.config import RunOptions, settings_for
from fastagents.config.document import to_plain
from fastagents.results.console_writer import settings_text
from fastagents.training.absence import Absences
from fastagents.training.behavior import Behavior
from fastagents_comms.agents import Brain
from fastagents_comms.specs import parse_version
from fastagents_trainers.algorithms.policy_spec import PolicySpec
from fastagents_trainers.algorithms.registry import ALGORITHMS
from fastagents_trainers.settings import TrainerSettings

logger = logging.getLogger(__name__)

_UNKNOWN_PACKAGE = (3, 0, 0)
_NOT_CAMERAS = ("grid", "match3")  # in the default names of image sensors that need no rendering

B = TypeVar("B", bound=Behavior)


class Newcomer(NamedTuple):
    """A behavior that a player has just announced."""

    brain: Brain
    settings: TrainerSettings
    spec: PolicySpec


class BehaviorRegistry(Generic[B]):
    def __init__(self, options: RunOptions, admit: Callable[[list[Newcomer]], Iterable[B]]) -> None:
        self.options = options
        self._admit = admit
        self._behaviors: dict[str, B] = {}
        self._keys: set[str] = set()
        self.absences = Absences(options.behaviors)

    def __iter__(self) -> Iterator[B]:
        return iter(self._behaviors.values())

    def __len__(self) -> int:
        return len(self._behaviors)

    def __getitem__(self, name: str) -> B:
        return self._behaviors[name]

    def reconfigure(self, options: RunOptions) -> None:
        """Takes the options for the behaviors that are still to come."""
        if options.behaviors.keys() - self._behaviors.keys() != self.options.behaviors.keys() - self._behaviors.keys():
            self.absences.expect(options.behaviors)
        self.options = options

    def options_in_force(self) -> RunOptions:
        """Returns the options with the settings that each behavior really trains with."""
        return replace(self.options, behaviors=self.options.behaviors | {one.name: one.settings for one in self})

    def meet(self, event: NewBehaviors) -> list[B]:
        """Gives every announced team a policy, and returns the behaviors that are new."""
        brains = [brain for brain in event.brains if brain.key not in self._keys]
        for brain in brains:
            logger.info("Connected new brain: %s", brain.key)
            self._keys.add(brain.key)
        package, newcomers = parse_version(event.package_version) or _UNKNOWN_PACKAGE, []
        for name, brain in {brain.behavior: brain for brain in brains if brain.behavior not in self._behaviors}.items():
            settings = settings_for(self.options, name)
            if adapt := ALGORITHMS[asked := settings.trainer_type].adapt:
                settings, reason = adapt(settings, brain.spec, name in event.in_groups)
                logger.info("Under trainer_type %s, %s %s.", asked, name, reason)
            spec = PolicySpec(name, settings.trainer_type, brain.spec, settings.network_settings, package)
            newcomers.append(Newcomer(brain, settings, spec))
        for brain, settings, _ in newcomers:
            logger.info("Hyperparameters for behavior name %s: \n%s", brain.behavior, settings_text(to_plain(settings)))
        for behavior in self._admit(newcomers) if newcomers else ():
            self._behaviors[behavior.name] = behavior
        for newcomer in newcomers:
            self.absences.meet(newcomer.brain.behavior)
            self._warn_of_blind_cameras(newcomer.brain)
        for brain in brains:
            self._behaviors[brain.behavior].add_team(brain)
        return [self._behaviors[newcomer.brain.behavior] for newcomer in newcomers]

    def _warn_of_blind_cameras(self, brain: Brain) -> None:
        engine, env = self.options.engine_settings, self.options.env_settings
        several = env.num_envs > 1 or self.options.fastagents.auto_envs
        if not (engine.no_graphics or (engine.no_graphics_monitor and several)) or env.env_path is None:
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
