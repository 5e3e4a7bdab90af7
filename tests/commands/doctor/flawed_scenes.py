"""Scenes with the mistakes that doctor should name."""

import numpy as np

from fastagents.demo.scene import Behavior, Records, Scene, Sensor


class Still(Scene):
    """Its sensors send zeros, and it pays nothing."""

    behaviors = (Behavior("Still", (Sensor("eye", (3, 8, 8)),), continuous=1),)
    default_agents = 2

    def reset(self):
        pass

    def act(self, actions):
        pass

    def report(self):
        count = self.agents
        return [
            Records(
                index,
                np.arange(count) + index * count,
                [np.zeros((count, *sensor.shape), np.float32) for sensor in behavior.sensors],
                np.zeros(count),
            )
            for index, behavior in enumerate(self.behaviors)
        ]


class Misfits(Still):
    behaviors = (
        Behavior("Blind", (Sensor("nothing", (0,)),), continuous=1),
        Behavior("Numb", (Sensor("vector", (2,)),)),
        Behavior("Uneven", (Sensor("vector", (2,)),), continuous=1),
        Behavior("Uneven", (Sensor("vector", (3,)),), continuous=1, team=1),
    )


class Silent(Still):
    def report(self):
        return []
