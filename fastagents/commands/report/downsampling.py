"""This module turns a curve into the lists that the page draws, short enough to keep the page small and quick."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastagents.commands.report.history import Curve

MOST_POINTS = 600  # about a plot's width in pixels


def downsample(curve: Curve, *, stepped: bool = False) -> dict[str, Any]:
    """Keeps the first and last points, and merges others into means of `summaries` points with their `low` and `high`.

    A `stepped` curve counts something, so a merged point takes the last value. `value` is None where nothing was
    finite, and `broken` lists the points that hold any NaN or infinity.
    """
    count = len(curve.value)
    merging = count > MOST_POINTS
    starts = np.r_[0, np.linspace(1, count - 1, MOST_POINTS - 1).astype(int)] if merging else np.arange(count)
    lasts = np.r_[starts[1:], count] - 1
    finite = np.isfinite(curve.value)
    values = np.where(finite, curve.value, np.nan)
    sound = np.add.reduceat(finite.astype(int), starts)
    means = np.add.reduceat(np.nan_to_num(values), starts) / np.where(sound, sound, np.nan)
    line: dict[str, Any] = {
        "step": [int(step) for step in curve.step[lasts]],
        "seconds": curve.seconds[lasts].round(2).tolist(),
        "value": json_numbers(values[lasts] if stepped else means),
        "broken": np.flatnonzero(sound <= lasts - starts).tolist(),
    }
    if merging and not stepped:
        line |= {
            "low": json_numbers(np.fmin.reduceat(values, starts)),
            "high": json_numbers(np.fmax.reduceat(values, starts)),
        }
        line["summaries"] = sound.tolist()
    return line


def json_numbers(values: NDArray[np.float64]) -> list[float | None]:
    return [None if np.isnan(value) else float(f"{value:.6g}") for value in values]
