"""Gathers from a behavior's steps what the rules need. The work for each delivery is a few small array operations."""

import math
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastagents.monitoring.diagnosis.curve import Curve, Trend
from fastagents_comms.specs import ObservationSpec
from fastagents_trainers.data.experience import Episodes, Experience, Floats

LARGE_REWARD = 1000.0
_FIRST_STRETCH = 500  # steps; it is short, to catch the policy before it has learnt
_LONGEST_STRETCH = 64_000
_SAMPLED_ROWS = 64  # of one delivery in each stretch
_RECENT_STRETCHES = 4
_AT_LIMIT = 0.99


class SensorWatch:
    """Notes which values of one sensor have never changed, and how large a vector's values are."""

    def __init__(self, spec: ObservationSpec, first: NDArray[Any]) -> None:
        self.spec = spec
        self.first = first.flatten()
        # The entries of CollectObservations each have a meaning, but a ray or a pixel may well never see anything.
        self.by_value = len(spec.shape) == 1 and "VectorSensor" in spec.name
        self.constant = np.arange(self.first.size)
        self._sizes: deque[Floats] = deque(maxlen=_RECENT_STRETCHES)

    @property
    def sizes(self) -> Floats:
        """Returns the typical size of each value of a vector, which one glitch cannot raise. Images have none."""
        return np.minimum.reduce(self._sizes) if len(self._sizes) == _RECENT_STRETCHES else np.zeros(0, np.float32)

    def add(self, rows: NDArray[Any]) -> None:
        if not self.constant.size:
            return
        if self.by_value:
            self.constant = self.constant[(rows[:, self.constant] == self.first[self.constant]).all(0)]
        elif (rows.reshape(len(rows), -1) != self.first).any():
            self.constant = self.constant[:0]

    def sample(self, rows: NDArray[Any]) -> None:
        if rows.ndim == 2:
            self._sizes.append(np.abs(rows[:_SAMPLED_ROWS]).mean(0))


class Evidence:
    """Covers one behavior for as long as its task stays the same: within one lesson, and one Play of the editor."""

    def __init__(self, first: Experience, sensors: list[SensorWatch], action_scale: float, *, untrained: bool) -> None:
        """`untrained` says that the policy starts from chance, so that it can be expected to improve."""
        self.sensors = sensors
        self.untrained = untrained
        self.curve = Curve(first.first_serial)
        self.trend: Trend | None = None
        self.has_improved = False
        self.steps = 0
        self.agents = 1  # the most that played at once
        self.any_episode_ended = False
        self.lowest_return, self.highest_return, self.highest_own_return = math.inf, -math.inf, -math.inf
        self.large_rewards, self.largest_reward = 0, 0.0
        self.first_entropy: float | None = None
        self.entropies: deque[tuple[int, float]] = deque(maxlen=64)  # with the step, at the end of each stretch
        self._action_scale = action_scale
        self._limits: deque[Floats] = deque(maxlen=_RECENT_STRETCHES)
        self._version = int(first.records.version.max())
        self._ended: list[Episodes] = []
        self._episodes_of_steps: list[NDArray[np.int64]] = []
        self._rewards: list[Floats] = []
        self._closed_at, self._closes_at = 0, _FIRST_STRETCH

    @property
    def at_limits(self) -> Floats | None:
        """Returns the recent shares [2, continuous actions] of decisions at the lower and at the upper limit."""
        return np.mean(self._limits, 0) if len(self._limits) == _RECENT_STRETCHES else None

    def add(self, experience: Experience, entropy: float) -> bool:
        """Returns whether this delivery has completed a stretch, so that there is something new to judge."""
        steps = experience.steps
        self.steps += len(steps.reward)
        self.agents = max(self.agents, len(experience.waiting))
        if self.first_entropy is None:
            self.first_entropy = entropy
        self._ended.append(experience.episodes)
        self._episodes_of_steps.append(steps.episode)
        self._rewards += [steps.reward, steps.group_reward]
        for sensor, rows in zip(self.sensors, experience.records.obs, strict=True):
            sensor.add(rows)
        if self.steps < self._closes_at:
            return False
        self._sample(experience)
        self.entropies.append((self.steps, entropy))
        self._close_stretch(experience)
        return True

    def _sample(self, experience: Experience) -> None:
        records = experience.records
        for sensor, rows in zip(self.sensors, records.obs, strict=True):
            sensor.sample(rows)
        if (actions := records.continuous[~records.done] / self._action_scale).size:
            self._limits.append(np.stack([actions <= -_AT_LIMIT, actions >= _AT_LIMIT]).mean(1))

    def _close_stretch(self, last: Experience) -> None:
        ended, sizes = Episodes.join(self._ended), np.abs(np.concatenate(self._rewards))
        returns = ended.reward + ended.group_reward
        self.any_episode_ended |= bool(len(ended))
        self.lowest_return = float(returns.min(initial=self.lowest_return))
        self.highest_return = float(returns.max(initial=self.highest_return))
        self.highest_own_return = float(ended.reward.max(initial=self.highest_own_return))
        self.large_rewards += int(np.count_nonzero(sizes >= LARGE_REWARD))
        self.largest_reward = float(sizes.max(initial=self.largest_reward))

        version = int(last.records.version.max(initial=self._version))
        end, playing = last.first_serial + len(last.records), np.concatenate(self._episodes_of_steps)
        oldest = int(playing[len(playing) // 2 :].min())
        self.curve.add(self.steps - self._closed_at, version - self._version, ended, end, oldest)
        self.trend = trend = self.curve.trend()
        self.has_improved |= trend is not None and trend.recent.beats(trend.start, 4)
        self._ended, self._episodes_of_steps, self._rewards, self._version = [], [], [], version
        self._closed_at, self._closes_at = self.steps, self.steps + min(self.curve.span, _LONGEST_STRETCH)
