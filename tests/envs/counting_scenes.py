"""Scenes whose every number can be worked out on paper, for the environments' tests."""

import numpy as np

from fastagents.demo.scene import Behavior, Records, Scene, Sensor


class Counter(Scene):
    """An agent sees its lane, its age and the parameter `level`, and is paid its action.

    The episodes of lane s last s + 2 steps, and those of odd lanes are cut off. Lane 0 comes back under a new id, and
    every episode's first record carries a stray reward. The order changes at each step, and endings travel alone.
    """

    behaviors = (Behavior("Counter", (Sensor("where", (2,)), Sensor("level", (1,))), continuous=1),)
    default_agents = 3

    def reset(self):
        self.ids, self.age = np.arange(self.agents), np.zeros(self.agents)
        self.reward, self.ended = np.full(self.agents, 9.0), np.zeros(0, int)

    def report(self):
        ending = bool(len(self.ended))
        lanes = self.asked = self.ended if ending else self.rng.permutation(self.agents)
        obs = [np.column_stack([lanes, self.age[lanes]]), self.parameters.draw("level", 0, len(lanes))[:, None]]
        return [Records(0, self.ids[lanes], obs, self.reward[lanes], ending, (lanes % 2 == 1) & ending)]

    def act(self, actions):
        if len(self.ended):
            self.age[self.ended], self.reward[self.ended] = 0, 9.0
            self.ids[0] += self.agents * (0 in self.ended)
        else:
            self.reward[self.asked] = actions[0].continuous[:, 0]
            self.age += 1
        self.ended = np.flatnonzero(self.age == np.arange(self.agents) + 2)


class Huge(Counter):
    """Its age jumps to a billion."""

    def act(self, actions):
        self.age += 1e9


class Generous(Counter):
    """Each step pays 1 more than its action."""

    def act(self, actions):
        stepped = not len(self.ended)
        super().act(actions)
        self.reward += stepped
