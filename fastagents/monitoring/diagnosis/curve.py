"""Keeps a behavior's episodes as a learning curve on which rises and falls can be told from chance."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastagents_trainers.data.experience import Episodes

ENOUGH = 30  # episodes, for a mean to be compared
_MOST_STRETCHES = 128
_FIRST_SPAN = 4000  # steps


class Tally(NamedTuple):
    """Holds sums over the episodes that began in a span of steps. A return includes the group's."""

    steps: float = 0  # of the span
    updates: float = 0
    episodes: float = 0
    returns: float = 0
    squared_returns: float = 0
    own_returns: float = 0
    lengths: float = 0
    last_rewards: float = 0
    unrewarded_ends: float = 0  # episodes that ended before their time limit, and without a reward for it
    rewarded_ends: float = 0

    @property
    def mean(self) -> float:
        return self.returns / self.episodes

    @property
    def length(self) -> float:
        return self.lengths / self.episodes

    @property
    def variance(self) -> float:
        return max(self.squared_returns / self.episodes - self.mean**2, 0.0)

    def error(self, other: "Tally") -> float:
        """Returns the standard error of the difference of two means. It is never less than float32's rounding."""
        chance = math.sqrt(self.variance / self.episodes + other.variance / other.episodes)
        return max(chance, 1e-5 * abs(self.mean))

    def beats(self, other: "Tally", errors: float) -> bool:
        return self.mean - other.mean > errors * self.error(other)


@dataclass(frozen=True, slots=True)
class Trend:
    """Describes the settled part of a curve. Each tally holds `ENOUGH` episodes."""

    start: Tally
    blocks: list[Tally]  # in order, each about a tenth of the curve or more
    steps: float
    updates: float

    @property
    def recent(self) -> Tally:
        return self.blocks[-1]

    @property
    def best(self) -> Tally:
        return max(self.blocks, key=lambda block: block.mean)


def pooled(tallies: list[Tally]) -> Tally:
    return Tally(*map(sum, zip(*tallies, strict=True)))


class Curve:
    """Counts an episode in the stretch of steps in which it began, and reads a stretch only once it has settled.

    Counted where they end, short episodes come first, and agents that time out together make waves. Both would read
    as changes of skill.
    """

    def __init__(self, first_serial: int) -> None:
        self.start: Tally | None = None  # the first `ENOUGH` episodes or more
        self.span = _FIRST_SPAN  # the steps of a stretch, which double whenever neighbours are merged
        self._bounds = [first_serial]  # stretch i holds the records from serial _bounds[i] to _bounds[i + 1]
        self._sums = np.zeros((0, len(Tally._fields)))
        self._settled = 0

    @property
    def total(self) -> Tally:
        """Returns the tally of every episode that has ended, settled or not."""
        return Tally(*self._sums.sum(0).tolist())

    def add(self, steps: int, updates: int, ended: Episodes, end_serial: int, oldest_episode: int) -> None:
        """Adds the latest steps. `oldest_episode` is the first serial of the oldest episode that may still go on."""
        if len(self._sums) < 2 or self._sums[-1, 0] >= self.span:
            self._sums, self._bounds = np.vstack([self._sums, Tally()]), [*self._bounds, end_serial]
        self._sums[-1] += Tally(steps, updates)
        self._bounds[-1] = end_serial
        ended = ended[ended.episode >= self._bounds[0]]
        returns, rewarded = ended.reward + ended.group_reward, ended.last_reward > 0
        columns = (np.ones(len(ended)), returns, returns**2, ended.reward, ended.length, ended.last_reward)
        stretch = np.searchsorted(self._bounds, ended.episode, side="right") - 1
        for index, column in enumerate(np.stack([*columns, ended.decided & ~rewarded, ended.decided & rewarded]), 2):
            self._sums[:, index] += np.bincount(stretch, column, len(self._sums))
        self._settled = max(self._settled, int(np.searchsorted(self._bounds, oldest_episode, side="right")) - 1)
        if self.start is None:
            firsts = map(Tally._make, self._sums[: self._settled].cumsum(0).tolist())
            self.start = next((first for first in firsts if first.episodes >= ENOUGH), None)
        if len(self._sums) == _MOST_STRETCHES:
            self._sums, self._bounds = self._sums[::2] + self._sums[1::2], self._bounds[::2]
            self._settled, self.span = self._settled // 2, 2 * self.span

    def trend(self) -> Trend | None:
        """Cuts the settled stretches into blocks, from the latest backwards. Returns None if there are not yet two."""
        if self.start is None:
            return None
        sums = np.vstack([Tally(), self._sums[: self._settled].cumsum(0)])
        counts = sums[:, Tally._fields.index("episodes")].tolist()
        cuts, least = [self._settled], max(1, round(self._settled / 10))
        for cut in range(self._settled - least, -1, -1):
            if cuts[-1] - cut >= least and counts[cuts[-1]] - counts[cut] >= ENOUGH:
                cuts.append(cut)
        blocks = [Tally(*(sums[last] - sums[first]).tolist()) for first, last in pairwise(reversed(cuts))]
        whole = Tally(*sums[-1].tolist())
        return Trend(self.start, blocks, whole.steps, whole.updates) if len(blocks) > 1 else None
