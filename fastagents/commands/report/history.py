"""This module joins a behavior's event files into one history, on the clock of the console's Time Elapsed."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fastagents.commands.report.events import EventFile, Summary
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
    curves: dict[str, Curve]  # by tag. That of SPEED is derived where the trainer logged none
    steps: int
    seconds: float
    includes_startup: bool  # whether `seconds` does, for every start of the run
    seeds: list[int | None]  # one for each start, or None where it is not known
    steps_per_s: float | None
    resumes: list[tuple[int, float]]  # the step and the seconds of the last summary before each
    logged_speed: set[bool]  # whether the files had the tag that only fastagents writes
    last_wall_time: float


@dataclass(frozen=True, slots=True)
class _Segment:
    """A segment is training without a resume."""

    file: EventFile
    began_at: float
    summaries: list[Summary]  # rising in step, and never empty


def join_event_files(files: Iterable[EventFile]) -> History | None:
    """Returns None if no file has a summary."""
    segments = _kept_segments(files)
    if not segments:
        return None
    points: defaultdict[str, list[tuple[int, float, float]]] = defaultdict(list)
    ends = []
    clock, timed_steps, timed_s = 0.0, 0, 0.0
    for segment in segments:
        summaries = segment.summaries
        walls = [segment.began_at, *(summary.wall_time for summary in summaries)]
        seconds = (clock + np.diff(walls).clip(min=0).cumsum()).tolist()  # a computer's clock may be set back
        for index, summary in enumerate(summaries):
            for tag, value in summary.values.items():
                points[tag].append((summary.step, seconds[index], value))
        if not any(SPEED in summary.values for summary in summaries):
            points[SPEED] += _speeds([summary.step for summary in summaries], seconds)
        # Up to the first summary there is start-up, and after a resume an unknown number of steps.
        timed_steps += summaries[-1].step - summaries[0].step
        timed_s += seconds[-1] - seconds[0]
        clock = seconds[-1]
        ends.append((summaries[-1].step, clock))
    return History(
        curves={tag: Curve.of(listed) for tag, listed in points.items() if listed},
        steps=ends[-1][0],
        seconds=clock,
        includes_startup=all(segment.file.started_at is not None for segment in segments),
        seeds=[segment.file.seed for segment in segments],
        steps_per_s=timed_steps / timed_s if timed_s else None,
        resumes=ends[:-1],
        logged_speed={any(SPEED in summary.values for summary in segment.summaries) for segment in segments},
        last_wall_time=segments[-1].summaries[-1].wall_time,
    )


def _speeds(steps: list[int], seconds: list[float]) -> Iterator[tuple[int, float, float]]:
    for index, (step, now) in enumerate(zip(steps, seconds, strict=True)):
        since = max(0, min(index - _SPEED_WINDOW, bisect_right(seconds, now - _SPEED_WINDOW_S) - 1))
        took = now - seconds[since]
        if took >= _SPEED_WINDOW_S or (took and index == len(steps) - 1):
            yield step, now, (step - steps[since]) / took


def _kept_segments(files: Iterable[EventFile]) -> list[_Segment]:
    """Drops the steps that a resume from an earlier checkpoint repeated, because the model kept nothing of them."""
    kept: list[_Segment] = []
    for file in sorted(files, key=lambda file: file.opened_at):
        for segment in _segments(file):
            first = segment.summaries[0].step
            while kept and kept[-1].summaries[-1].step >= first:
                kept[-1].summaries.pop()
                if not kept[-1].summaries:
                    kept.pop()
            kept.append(segment)
    return kept


def _segments(file: EventFile) -> list[_Segment]:
    """Returns one segment, unless the steps go back within the file."""
    segments = [_Segment(file, file.started_at or file.opened_at, file.summaries[:1])] if file.summaries else []
    for before, summary in pairwise(file.summaries):
        if summary.step < before.step:
            segments.append(_Segment(file, summary.wall_time, []))
        segments[-1].summaries.append(summary)
    return segments
