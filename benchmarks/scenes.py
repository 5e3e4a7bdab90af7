"""Scenes for the built-in player, which load a trainer as ML-Agents' Walker and a camera do."""

from collections.abc import Sequence

import numpy as np

from fastagents.demo.scene import Actions, Array, Behavior, Sensor, Task

SENSES, JOINTS, SIDE = 243, 39, 84


class Walker(Task):
    """The agents are paid for actions that match the first of their drifting observations."""

    behaviors = (Behavior("Walker", (Sensor("body", (SENSES,)),), continuous=JOINTS),)
    default_agents = 10
    max_steps = 200

    def reset(self) -> None:
        self._state = np.zeros((self.agents, SENSES))
        super().reset()

    def begin(self, rows: Array) -> None:
        self._state[rows] = self.rng.uniform(-1, 1, (len(rows), SENSES))

    def observe(self) -> Sequence[Array]:
        return [self._state.copy()]

    def advance(self, actions: Actions) -> tuple[Array, Array]:
        reward = 1 - np.abs(actions.continuous - self._state[:, :JOINTS]).mean(1)
        self._state += 0.1 * (self.rng.uniform(-1, 1, self._state.shape) - self._state)
        return reward, np.zeros(self.agents, np.bool_)

    def expert(self) -> Actions:
        return Actions(self._state[:, :JOINTS].astype(np.float32), np.zeros((self.agents, 0), np.int64))


class Camera(Task):
    """The agents are paid for naming which of four stripes is lit."""

    behaviors = (Behavior("Camera", (Sensor("camera", (3, SIDE, SIDE), png=True),), branches=(4,)),)
    default_agents = 8
    max_steps = 10

    def reset(self) -> None:
        self._lit = np.zeros(self.agents, np.int64)
        super().reset()

    def begin(self, rows: Array) -> None:
        self._lit[rows] = self.rng.integers(4, size=len(rows))

    def observe(self) -> Sequence[Array]:
        columns = (np.arange(SIDE) * 4 // SIDE == self._lit[:, None]).astype(np.float32)
        return [np.broadcast_to(columns[:, None, None], (self.agents, 3, SIDE, SIDE))]

    def advance(self, actions: Actions) -> tuple[Array, Array]:
        reward = (actions.discrete[:, 0] == self._lit) / self.max_steps
        self.begin(np.arange(self.agents))
        return reward, np.zeros(self.agents, np.bool_)

    def expert(self) -> Actions:
        return Actions(np.zeros((self.agents, 0), np.float32), self._lit[:, None].copy())
