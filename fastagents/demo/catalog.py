"""Finds scenes by name, and gives their behaviors the names that a config expects."""

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from .cart_pole import CartPole
from .channels import Parameters
from .errors import SetupError
from .roller import Roller
from .scene import Actions, Records, Scene

SCENES: dict[str, type[Scene]] = {"roller": Roller, "cart-pole": CartPole}


def find_scene(name: str) -> type[Scene]:
    """Returns the scene of this name in `SCENES`, or imports `module:Class`."""
    if name in SCENES:
        return SCENES[name]
    module, _, attribute = name.partition(":")
    if not (module and attribute):
        raise SetupError(f"There is no scene '{name}'. Choose from {', '.join(SCENES)}, or give module:Class.")
    try:
        found = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise SetupError(f"The scene '{name}' cannot be loaded: {error}.") from None
    if not (isinstance(found, type) and issubclass(found, Scene)):
        raise SetupError(f"'{name}' is not a Scene.")
    return found


def renamed(scene: type[Scene], names: Sequence[str]) -> type[Scene]:
    """Returns the scene under other behavior names. More names than it has run further copies of it, side by side."""
    own = list(dict.fromkeys(behavior.name for behavior in scene.behaviors))
    copies, rest = divmod(len(names), len(own))
    if rest or not copies or len(set(names)) < len(names):
        raise SetupError(f"The scene has the behaviors {', '.join(own)}; give a different name for each, per copy.")
    width = len(scene.behaviors)

    class Copies(Scene):
        behaviors = tuple(
            replace(behavior, name=names[copy * len(own) + own.index(behavior.name)])
            for copy in range(copies)
            for behavior in scene.behaviors
        )
        default_agents = scene.default_agents

        def __init__(self, agents: int, rng: np.random.Generator, parameters: Parameters) -> None:
            super().__init__(agents, rng, parameters)
            self._parts = [scene(agents, rng, parameters) for _ in range(copies)]

        def reset(self) -> None:
            for part in self._parts:
                part.reset()

        def report(self) -> list[Records]:
            # Agent and group ids are unique within a process, so the copies interleave theirs.
            return [
                replace(
                    records,
                    behavior=copy * width + records.behavior,
                    ids=records.ids * copies + copy,
                    group=None if records.group is None else (records.group - 1) * copies + copy + 1,
                )
                for copy, part in enumerate(self._parts)
                for records in part.report()
            ]

        def act(self, actions: Mapping[int, Actions]) -> None:
            for copy, part in enumerate(self._parts):
                part.act({index % width: rows for index, rows in actions.items() if index // width == copy})

    return Copies
