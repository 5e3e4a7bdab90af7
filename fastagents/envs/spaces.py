"""A behavior as Gymnasium's spaces, and its observations, masks and actions in their form."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import numpy as np
from gymnasium import spaces
from mlagents_envs.exception import UnityActionException
from numpy.typing import NDArray

from fastagents.envs.actions import check_actions
from fastagents.envs.player import Actions
from fastagents_comms.agents import Brain
from fastagents_comms.specs import Observations


class Spaces:
    """Sensors that are all vectors are joined into one `Box`. Other mixes are a `Dict`, from `obs_0` on."""

    def __init__(self, brain: Brain) -> None:
        self.brain = brain
        self._actions = brain.spec.action_spec
        shapes = [sensor.shape for sensor in brain.spec.observation_specs]
        self._joined = all(len(shape) == 1 for shape in shapes)
        boxes = [
            spaces.Box(0, 255, shape, np.uint8) if as_bytes else _unbounded(shape)
            for shape, as_bytes in zip(shapes, brain.byte_images, strict=True)
        ]
        self.observation: spaces.Space[Any]
        if self._joined:
            self.observation = _unbounded((sum(size for (size,) in shapes),))
        elif len(boxes) == 1:
            self.observation = boxes[0]
        else:
            self.observation = spaces.Dict([(f"obs_{index}", box) for index, box in enumerate(boxes)])

        parts: dict[str, spaces.Space[Any]] = {}
        if size := self._actions.continuous_size:
            parts["continuous"] = spaces.Box(-1, 1, (size,), np.float32)
        if branches := self._actions.discrete_branches:
            parts["discrete"] = spaces.Discrete(branches[0]) if len(branches) == 1 else spaces.MultiDiscrete(branches)
        self.action: spaces.Space[Any] = next(iter(parts.values())) if len(parts) == 1 else spaces.Dict(parts)

    def observe(self, obs: Observations) -> Any:
        """Takes one array for each sensor, of one agent or of many."""
        if len(obs) == 1:
            return obs[0]
        return np.concatenate(obs, -1) if self._joined else {f"obs_{index}": each for index, each in enumerate(obs)}

    def mask(self, allowed: NDArray[np.bool_]) -> Any:
        """Returns one agent's mask in the form that `action.sample` takes."""
        branches = np.split(allowed.astype(np.int8), list(accumulate(self._actions.discrete_branches[:-1])))
        mask = branches[0] if len(branches) == 1 else tuple(branches)
        return {"continuous": None, "discrete": mask} if self._actions.continuous_size else mask

    def for_unity(self, action: Any, count: int | None = None) -> Actions:
        """Takes the action of one agent, or those of `count` agents. Continuous values are clipped to their space."""
        spec, name = self._actions, self.brain.key
        sizes = {"continuous": spec.continuous_size, "discrete": len(spec.discrete_branches)}
        if not isinstance(self.action, spaces.Dict):
            action = {kind: action for kind, size in sizes.items() if size}
        elif not (isinstance(action, Mapping) and action.keys() == self.action.keys()):
            raise UnityActionException(f"Give an action for '{name}' as a dict with the keys {list(self.action)}.")
        rows = 1 if count is None else count
        try:
            parts = [
                np.asarray(action[kind], np.float32) if size else np.empty((rows, 0)) for kind, size in sizes.items()
            ]
        except (TypeError, ValueError):
            raise UnityActionException(f"The action for '{name}' is no array of numbers: {action!r}.") from None
        if count is None:
            parts = [part.reshape(1, part.size) for part in parts]
        continuous, discrete = (part[:, None] if part.ndim == 1 else part for part in parts)
        check_actions(name, spec, rows, continuous, discrete)
        return continuous.clip(-1, 1), discrete.astype(np.int32)


def _unbounded(shape: tuple[int, ...]) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, shape, np.float32)
