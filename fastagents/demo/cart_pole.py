"""The classic cart-pole balancing task, with its usual constants."""

from collections.abc import Sequence

import numpy as np

from .scene import Actions, Array, Behavior, Sensor, Task

GRAVITY = 9.8
CART_MASS, POLE_MASS = 1.0, 0.1
HALF_POLE = 0.5
PUSH = 10.0
STEP_SECONDS = 0.02
HALF_TRACK = 2.4
MAX_TILT = np.radians(12)


class CartPole(Task):
    """Push the cart left (0) or right (1). Every step pays 1, until the pole tips or the cart leaves the track."""

    behaviors = (Behavior("CartPole", (Sensor("VectorSensor_size4", (4,)),), branches=(2,)),)
    default_agents = 8
    max_steps = 500
    best_return = 500.0
    random_return = 22.0

    def reset(self) -> None:
        self.state = np.zeros((self.agents, 4))  # position, speed, tilt, rate of tilt
        super().reset()

    def begin(self, rows: Array) -> None:
        self.state[rows] = self.rng.uniform(-0.05, 0.05, (len(rows), 4))

    def observe(self) -> Sequence[Array]:
        return [self.state.copy()]

    def advance(self, actions: Actions) -> tuple[Array, Array]:
        _, speed, tilt, spin = self.state.T
        sin, cos, mass = np.sin(tilt), np.cos(tilt), CART_MASS + POLE_MASS
        drive = (PUSH * (2 * actions.discrete[:, 0] - 1) + POLE_MASS * HALF_POLE * spin**2 * sin) / mass
        spin_gain = (GRAVITY * sin - drive * cos) / (HALF_POLE * (4 / 3 - POLE_MASS * cos**2 / mass))
        speed_gain = drive - POLE_MASS * HALF_POLE * spin_gain * cos / mass
        self.state += STEP_SECONDS * np.stack([speed, speed_gain, spin, spin_gain], axis=1)
        return np.ones(self.agents), (np.abs(self.state[:, 0]) > HALF_TRACK) | (np.abs(self.state[:, 2]) > MAX_TILT)

    def expert(self) -> Actions:
        lean = self.state @ np.array([[0.1], [0.3], [3.0], [1.0]])
        return Actions(np.zeros((self.agents, 0), np.float32), (lean > 0).astype(np.int64))
