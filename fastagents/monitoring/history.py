"""A behavior's rewards and ELO, kept from its summaries."""

import math

from fastagents.monitoring.progress import Point
from fastagents.results.stats import ELO, GROUP_REWARD, REWARD, Summary

_MOST_POINTS = 200


class History:
    """Keeps a bounded number of reward points, evenly spread over the run and ending with the latest."""

    def __init__(self) -> None:
        self.elo: float | None = None
        self._points: list[Point] = []
        self._latest: Point | None = None
        self._count = 0
        self._every = 1

    @property
    def reward(self) -> float | None:
        return self._latest.reward if self._latest else None

    @property
    def points(self) -> tuple[Point, ...]:
        is_kept = self._latest is None or self._latest is self._points[-1]
        return (*self._points, self._latest) if self._latest and not is_kept else tuple(self._points)

    def write(self, summary: Summary) -> None:
        series = summary.series
        if ELO in series:
            self.elo = series[ELO].value
        rewards = [series[tag].value for tag in (REWARD, GROUP_REWARD) if tag in series]
        if not rewards or not math.isfinite(sum(rewards)):
            return
        self._latest = Point(summary.step, sum(rewards))
        if self._count % self._every == 0:
            self._points.append(self._latest)
        self._count += 1
        if len(self._points) == _MOST_POINTS:
            self._points, self._every = self._points[::2], 2 * self._every
