"""Statistics between two summaries, and the summary that every writer reads."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from fastagents_comms.side_channels import Aggregation

REWARD = "Environment/Cumulative Reward"
GROUP_REWARD = "Environment/Group Cumulative Reward"
ELO = "Self-play/ELO"
START = "Start"  # a text event, as JSON: the seed, and the seconds since the trainer was started
_MOST_VALUES = 400_000  # a behavior whose agents are gone has no summaries, but still gets the game's statistics


@dataclass(slots=True)
class Series:
    aggregation: Aggregation
    values: list[float] = field(default_factory=list)

    @property
    def value(self) -> float:
        if self.aggregation is Aggregation.MOST_RECENT:
            return self.values[-1]
        return float(np.sum(self.values) if self.aggregation is Aggregation.SUM else np.mean(self.values))


@dataclass(frozen=True, slots=True)
class Summary:
    behavior: str
    step: int
    elapsed_s: float
    training: bool
    series: dict[str, Series]  # by TensorBoard tag; none is empty
    remarks: list[str]  # whole sentences about lessons and self-play


class SummaryWriter(Protocol):
    def write(self, summary: Summary) -> None: ...


class Stats:
    def __init__(self) -> None:
        self._series: dict[str, Series] = {}

    def add(self, tag: str, values: Iterable[float], aggregation: Aggregation = Aggregation.AVERAGE) -> None:
        series = self._series.setdefault(tag, Series(aggregation))
        series.values.extend(values)
        if len(series.values) > _MOST_VALUES:
            series.values = (
                [series.value] if series.aggregation is Aggregation.SUM else series.values[-_MOST_VALUES // 2 :]
            )

    def take(self) -> dict[str, Series]:
        series, self._series = self._series, {}
        return {tag: one for tag, one in series.items() if one.values}
