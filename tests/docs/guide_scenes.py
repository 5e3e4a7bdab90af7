"""The game that the guides' reader builds. A bot learns it in a few thousand steps."""

import numpy as np

from fastagents.demo.scene import Actions, Behavior, Sensor, Task


class Game(Task):
    """The first three observations show which of three choices pays 10. The others cost 5."""

    behaviors = (Behavior("Roller", (Sensor("VectorSensor_size6", (6,)),), branches=(3,)),)
    max_steps = 5
    shift = 0

    def reset(self):
        self.cue = np.zeros(self.agents, np.int64)
        super().reset()

    def begin(self, rows):
        self.cue[rows] = self.rng.integers(3, size=len(rows))

    def observe(self):
        size = self.behaviors[0].sensors[0].shape[0]
        return [np.hstack([np.eye(3)[self.cue], self.rng.random((self.agents, size - 3))])]

    def advance(self, actions):
        return np.where(actions.discrete[:, 0] == (self.cue + self.shift) % 3, 10.0, -5.0), np.ones(self.agents, bool)

    def expert(self):
        return Actions(np.zeros((self.agents, 0)), (self.cue[:, None] + self.shift) % 3)


class ReorderedGame(Game):
    """The choices have changed places, which breaks a bot without any error."""

    shift = 1


class GrownGame(Game):
    behaviors = (Behavior("Roller", (Sensor("VectorSensor_size9", (9,)),), branches=(3,)),)
