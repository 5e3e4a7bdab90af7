"""The `--demo` scene. It uses no physics engine, so a Unity agent can repeat it line for line."""

from collections.abc import Sequence

import numpy as np

from .scene import Actions, Array, Behavior, Sensor, Task

HALF_FLOOR = 5.0  # metres
TARGET_DISTANCE = (2.5, 4.0)
REACH = 1.0
STEP_SECONDS = 0.1
ACCELERATION = 10.0  # metres a second squared, at an action of 1
SPEED_KEPT = 0.95  # by friction, each step
STEP_COST = 0.01


class Roller(Task):
    """A ball starts at rest in the middle of a square floor, and is pushed along x and z towards a target.

    Reaching the target pays 1 and leaving the floor costs 1; both end the episode. Every step costs `STEP_COST`.
    The ball sees the way to the target, its own position and its velocity, each divided by `HALF_FLOOR`.
    """

    behaviors = (Behavior("Roller", (Sensor("VectorSensor_size6", (6,)),), continuous=2),)
    max_steps = 60
    best_return = 0.93
    random_return = -0.95

    def reset(self) -> None:
        self.position, self.velocity, self.target = np.zeros((3, self.agents, 2))
        super().reset()

    def begin(self, rows: Array) -> None:
        angle = self.rng.uniform(0, 2 * np.pi, len(rows))
        distance = self.rng.uniform(*TARGET_DISTANCE, (len(rows), 1))
        self.target[rows] = distance * np.stack([np.cos(angle), np.sin(angle)], axis=1)
        self.position[rows] = self.velocity[rows] = 0

    def observe(self) -> Sequence[Array]:
        return [np.hstack([self.target - self.position, self.position, self.velocity]) / HALF_FLOOR]

    def advance(self, actions: Actions) -> tuple[Array, Array]:
        self.velocity = SPEED_KEPT * self.velocity + ACCELERATION * STEP_SECONDS * actions.continuous.clip(-1, 1)
        self.position += STEP_SECONDS * self.velocity
        reached = np.linalg.norm(self.target - self.position, axis=1) < REACH
        fell = np.abs(self.position).max(axis=1) > HALF_FLOOR
        return 1.0 * reached - 1.0 * fell - STEP_COST, reached | fell

    def expert(self) -> Actions:
        way = self.target - self.position
        return Actions(way / np.abs(way).max(axis=1, keepdims=True), np.zeros((self.agents, 0), np.int64))
