"""A behavior's event files as one history on one clock, and its speed by that clock."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fastagents.commands.report.events import EventFile, Row
from fastagents.monitoring.speedometer import SPEED

_SPEED_WINDOW = 5  # summaries, because one may hold an update and the next none
_SPEED_WINDOW_S = 1.0  # with a low summary_freq, several summaries come at once


@dataclass(frozen=True, slots=True)
class Curve:
    step: NDArray[np.float64]  # [n], rising
    seconds: NDArray[np.float64]  # [n], of training
    value: NDArray[np.float64]  # [n], with any NaN and infinity

    @classmethod
    def of(cls, points: list[tuple[int, float, float]]) -> "Curve":
        return cls(*np.array(points, dtype=np.float64).T)


@dataclass(frozen=True, slots=True)
class History:
    curves: dict[str, Curve]  # by tag. That of SPEED is derived, whichever trainer wrote the events
    steps: int
    seconds: float
    steps_per_s: float | None
    resumes: list[tuple[int, float]]  # the step and the seconds of the last summary before each
    logged_speed: set[bool]  # whether the files had the tag that only fastagents writes
    last_wall_time: float


@dataclass(frozen=True, slots=True)
class _Stretch:
    """Training without a break."""

    began_at: float
    rows: list[Row]  # rising in step, and never empty


def join(files: Iterable[EventFile]) -> History | None:
    """None if no file has a summary."""
    stretches = _surviving(files)
    if not stretches:
        return None
    points: defaultdict[str, list[tuple[int, float, float]]] = defaultdict(list)
    speeds: list[tuple[int, float, float]] = []
    ends = []
    clock, timed_steps, timed_s = 0.0, 0, 0.0
    for stretch in stretches:
        rows = stretch.rows
        walls = [stretch.began_at, *(row.wall_time for row in rows)]
        seconds = (clock + np.diff(walls).clip(min=0).cumsum()).tolist()  # a computer's clock may be set back
        for index, row in enumerate(rows):
            for tag, value in row.values.items():
                points[tag].append((row.step, seconds[index], value))
        speeds += _speeds([row.step for row in rows], seconds)
        # Up to the first summary there is start-up, and after a resume an unknown number of steps.
        timed_steps += rows[-1].step - rows[0].step
        timed_s += seconds[-1] - seconds[0]
        clock = seconds[-1]
        ends.append((rows[-1].step, clock))
    points[SPEED] = speeds
    return History(
        curves={tag: Curve.of(listed) for tag, listed in points.items() if listed},
        steps=ends[-1][0],
        seconds=clock,
        steps_per_s=timed_steps / timed_s if timed_s else None,
        resumes=ends[:-1],
        logged_speed={any(SPEED in row.values for row in stretch.rows) for stretch in stretches},
        last_wall_time=stretches[-1].rows[-1].wall_time,
    )


def _speeds(steps: list[int], seconds: list[float]) -> Iterator[tuple[int, float, float]]:
    for index, (step, now) in enumerate(zip(steps, seconds, strict=True)):
        since = max(0, min(index - _SPEED_WINDOW, bisect_right(seconds, now - _SPEED_WINDOW_S) - 1))
        took = now - seconds[since]
        if took >= _SPEED_WINDOW_S or (took and index == len(steps) - 1):
            yield step, now, (step - steps[since]) / took


def _surviving(files: Iterable[EventFile]) -> list[_Stretch]:
    """A resume from an earlier checkpoint repeats steps, and the model never saw their first telling."""
    kept: list[_Stretch] = []
    for file in sorted(files, key=lambda file: file.opened_at):
        for stretch in _stretches(file):
            first = stretch.rows[0].step
            while kept and kept[-1].rows[-1].step >= first:
                kept[-1].rows.pop()
                if not kept[-1].rows:
                    kept.pop()
            kept.append(stretch)
    return kept


def _stretches(file: EventFile) -> list[_Stretch]:
    """One, unless the steps go back within the file."""
    stretches = [_Stretch(file.opened_at, file.rows[:1])] if file.rows else []
    for before, row in pairwise(file.rows):
        if row.step < before.step:
            stretches.append(_Stretch(row.wall_time, []))
        stretches[-1].rows.append(row)
    return stretches
