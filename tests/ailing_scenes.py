"""Scenes with a flaw that the diagnosis should name: `--scene ailing_scenes:BrokenGoal`."""

import numpy as np

from fastagents.demo.roller import Roller
from fastagents.demo.scene import Behavior, Sensor
from scenes import Aim, Pick


class BrokenGoal(Roller):
    """Nothing ends an episode but time, so each earns -0.6."""

    def advance(self, actions):
        super().advance(actions)
        return np.full(self.agents, -0.01), np.zeros(self.agents, bool)


class Cliff(Roller):
    """The target is gone, and falling off costs less than staying on."""

    def advance(self, actions):
        self.target[:] = 100
        reward, ended = super().advance(actions)
        self.target[:] = self.rng.normal(size=self.target.shape)
        return reward - 0.09, ended


class Endless(Pick):
    default_agents = 2
    max_steps = 10**9


class StuckValue(Pick):
    behaviors = (Behavior("Pick", (Sensor("VectorSensor_size5", (5,)),), branches=(3,)),)
    extra = (0.5, 0.0)

    def observe(self):
        return [np.hstack([super().observe()[0], np.tile(self.extra, (self.agents, 1))])]


class IdleRays(StuckValue):
    """This one is healthy: some entries of a ray sensor are never set."""

    behaviors = (Behavior("Pick", (Sensor("RayPerceptionSensor", (5,)),), branches=(3,)),)


class DarkCamera(Pick):
    behaviors = (Behavior("Pick", (*Pick.behaviors[0].sensors, Sensor("Camera", (1, 2, 2))), branches=(3,)),)

    def observe(self):
        return [*super().observe(), np.zeros((self.agents, 1, 2, 2))]


class Millimetres(Aim):
    def observe(self):
        return [1000 * super().observe()[0]]


class Jackpot(Pick):
    factor = 5000

    def advance(self, actions):
        reward, ended = super().advance(actions)
        return self.factor * reward, ended


class Pennies(Jackpot):
    factor = 1e-5


class Lottery(Pick):
    """No choice is better than another."""

    def advance(self, actions):
        _, ended = super().advance(actions)
        return self.rng.random(self.agents), ended


class ContinuousLottery(Aim):
    def advance(self, actions):
        _, ended = super().advance(actions)
        return self.rng.random(self.agents), ended


class Fading(Pick):
    """After 30,000 steps, no answer is paid more often than a guess."""

    steps = 0

    def advance(self, actions):
        self.steps += self.agents
        reward, ended = super().advance(actions)
        return reward if self.steps < 30_000 else 1.0 * (self.rng.random(self.agents) < 1 / 3), ended


class Sprint(Roller):
    """This one is healthy: every episode is won and earns 1, and skill shows only in how soon."""

    max_steps = 10**9

    def advance(self, actions):
        _, ended = super().advance(actions)
        return 1.0 * ended, ended


class Escape(Roller):
    """This one is healthy: the way out is the goal, and ends the step penalty without a reward of its own."""

    def advance(self, actions):
        return np.full(self.agents, -0.01), super().advance(actions)[1]


class Tightrope(Pick):
    """This one is healthy: most fall at one of the first two steps, and the rest earn 1 at the sixtieth."""

    behaviors = (Behavior("Pick", (Sensor("VectorSensor_size4", (4,)),), branches=(3,)),)
    max_steps = 100
    step_reward = 0.0

    def observe(self):
        pace = np.where(self.age < 50, 0.5, 2.0)
        return [np.column_stack([super().observe()[0], pace])]

    def advance(self, actions):
        falls, arrives = (self.age <= 2) & (self.rng.random(self.agents) < 0.5), self.age == 60
        return arrives + self.step_reward, falls | arrives


class TightropeWithPenalty(Tightrope):
    step_reward = -1e-4
