"""Means with their intervals, and whether two of them really differ."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

ALPHA = 0.05
_UNSEEN = 1.5  # what n trials never showed may still happen in 3 of n, and an interval reaches two errors far


@dataclass(frozen=True, slots=True)
class Estimate:
    mean: float
    error: float  # the standard error
    freedom: float  # its degrees of freedom. With none, there is no interval
    bounds: tuple[float, float] = (-math.inf, math.inf)  # of what it measures

    @property
    def interval(self) -> tuple[float, float] | tuple[None, None]:
        if self.freedom < 1:
            return None, None
        margin = student(self.freedom, ALPHA) * self.error
        return max(self.mean - margin, self.bounds[0]), min(self.mean + margin, self.bounds[1])

    def is_below(self, other: "Estimate", alpha: float = ALPHA) -> bool:
        """Is Welch's two-sided test."""
        if min(self.freedom, other.freedom) < 1:
            return False
        if (variance := self.error**2 + other.error**2) == 0:
            return self.mean < other.mean and not math.isclose(self.mean, other.mean, rel_tol=1e-6)
        freedom = 1 / sum((one.error**2 / variance) ** 2 / one.freedom for one in (self, other))
        return other.mean - self.mean > student(freedom, alpha) * math.sqrt(variance)


def estimate(values: Sequence[float], clusters: Sequence[Hashable], copies: int = 1) -> Estimate:
    """Values of one cluster may depend on each other. Each observation is among the values `copies` times."""
    mean = fmean(values)
    residuals: dict[Hashable, float] = defaultdict(float)
    for value, cluster in zip(values, clusters, strict=True):
        residuals[cluster] += value - mean
    if len(residuals) < 2:
        return Estimate(mean, 0.0, 0)
    if math.isclose(min(values), max(values), rel_tol=1e-6):  # an unseen failure is taken to lose the whole value
        return Estimate(mean, _UNSEEN * (abs(mean) or 1) / len(residuals), len(residuals) - 1)
    count = max(2, len(residuals) / copies)  # agents that merely all do equally well look like copies too
    variance = len(residuals) / (count - 1) * sum(residual**2 for residual in residuals.values())
    return Estimate(mean, math.sqrt(variance) / len(values), count - 1)


def student(freedom: float, alpha: float) -> float:
    """Returns the size that Student's t exceeds with chance `alpha`. Its angle has a power of the cosine as density."""
    edges = np.linspace(0, math.pi / 2, 20_001)
    mass = np.append(0, np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1)))
    return math.sqrt(freedom) * math.tan(np.interp((1 - alpha) * mass[-1], mass, edges))
