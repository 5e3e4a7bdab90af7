"""Runs that differ only in their seed form a group, which the page shows as a mean with a band."""

import os
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fastagents.commands.report.downsampling import MOST_POINTS, json_numbers
from fastagents.commands.report.runs import Run
from fastagents.commands.report.settings import without_seeds


@dataclass(frozen=True, slots=True)
class SeedGroup:
    label: str
    runs: list[int]  # two or more indices into the list of runs


def group_by_seed(runs: Sequence[Run]) -> list[SeedGroup]:
    """Groups the runs that have the same trainer, behaviors and settings.

    If two of them also share a seed, they were made to compare something that the settings do not show, such as two
    versions of the game, so none of them is grouped.
    """
    alike: defaultdict[Hashable, list[int]] = defaultdict(list)
    for index, run in enumerate(runs):
        if run.behaviors and (settings := without_seeds(run.settings)):
            alike[run.trainer, frozenset(run.behaviors), frozenset(settings.items())].append(index)
    found = []
    for members in alike.values():
        seeds = [runs[index].seeds[0] for index in members if runs[index].seeds[0] is not None]
        if len(members) > 1 and len(set(seeds)) == len(seeds):
            found.append(members)
    labels = [run.label for run in runs]
    return [SeedGroup(_label(members, labels), members) for members in found]


def mean_line(lines: Sequence[dict[str, Any]], axis: Literal["step", "seconds"], *, stepped: bool) -> dict[str, Any]:
    """Returns the mean of downsampled lines along one axis, with their lowest and highest value as the band.

    A run counts only between its own first and last point, and `runs` says how many count at each point.
    """
    grid = np.unique(np.concatenate([line[axis] for line in lines]))
    grid = grid[np.linspace(0, len(grid) - 1, min(len(grid), MOST_POINTS)).round().astype(int)]
    present = np.array([(line[axis][0] <= grid) & (grid <= line[axis][-1]) for line in lines])
    values = np.where(present, [_resample(line[axis], line["value"], grid, stepped=stepped) for line in lines], np.nan)
    counts = np.isfinite(values).sum(axis=0)
    faults = [line[axis][index] for line in lines for index in line["broken"]]
    return {
        axis: grid.tolist(),
        "value": json_numbers(np.nansum(values, axis=0) / np.where(counts, counts, np.nan)),
        "low": json_numbers(np.fmin.reduce(values)),
        "high": json_numbers(np.fmax.reduce(values)),
        "runs": counts.tolist(),
        "broken": np.unique(np.searchsorted(grid, faults)).tolist(),
    }


def _resample(
    positions: list[float], values: list[float | None], grid: NDArray[np.float64], *, stepped: bool
) -> NDArray[np.float64]:
    known = np.array(values, dtype=np.float64)
    return known[np.searchsorted(positions, grid, side="right") - 1] if stepped else np.interp(grid, positions, known)


def _label(members: list[int], labels: list[str]) -> str:
    """Names a group `ppo-*` if that pattern fits its runs and no others, and otherwise after its first run."""
    own = [labels[index] for index in members]
    prefix = re.sub(r"\d+$", "", os.path.commonprefix(own))  # noqa: RUF071  (labels are text, not paths)
    if len(prefix) > 1 and sum(label.startswith(prefix) for label in labels) == len(own):
        return f"{prefix}*"
    return f"{own[0]} and {own[1] if len(own) == 2 else f'{len(own) - 1} more'}"
