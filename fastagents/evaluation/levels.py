"""Chooses or makes an easy and a medium model below a hard one, and writes all three."""

import itertools
import logging
import math
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from fastagents.evaluation.estimates import Estimate
from fastagents.evaluation.models import Entrant
from fastagents.system.files import write_atomically, write_json
from fastagents_comms.errors import UserError

logger = logging.getLogger(__name__)

Measure = Callable[[Entrant], Estimate]

# Both are shares of the way from random play to the hard model. Wins of 10%, 25% and 50% are equal steps of rating.
_TARGETS = {"mean": {"easy": 0.2, "medium": 0.6}, "win_rate": {"easy": 0.2, "medium": 0.5}}
_TOLERANCE = 0.06
_RANDOM = 0.99  # the weakening that stands for random play
_HALVINGS = 6
_REPEATS = 3  # measurements of a candidate that seems to fit


class Stopped(Exception):
    """A measurement was cut short."""


def prepare_folder(folder: Path | None) -> None:
    """Finds out before the games, and not after them, that the levels cannot be written."""
    try:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Give --export-levels another folder.") from None


def export_levels(
    folder: Path, hard: Entrant, expected: Mapping[Entrant, float], measure: Measure, figure: str
) -> list[dict[str, Any]]:
    """Returns a description of each file, or logs why there is none. `figure` names what `measure` returns."""
    try:
        chosen = choose_levels(hard, expected, measure, _TARGETS[figure])
        logger.info("Measuring the three levels on new games.")
        measured = {level: measure(weakened(*choice)) for level, choice in chosen.items()}
        levels = []
        for level, (entrant, amount) in chosen.items():
            low, high = measured[level].interval
            for source, model in zip(entrant.models, weakened(entrant, amount).models, strict=True):
                write_atomically(path := folder / f"{model.name}-{level}.onnx", model.data)
                about = {"level": level, "file": str(path), "model": source.label, "step": source.step}
                levels.append(about | {"weakening": amount, figure: measured[level].mean, "low": low, "high": high})
        write_json(folder / "levels.json", {"levels": levels})
    except Stopped:
        return []
    except UserError as error:
        logger.error("%s", error)
        return []
    for lower, higher in itertools.pairwise(measured):
        if not measured[lower].is_below(measured[higher]):
            logger.warning("The %s level is not clearly below the %s one. Try again with more play.", lower, higher)
    return levels


def choose_levels(
    hard: Entrant, expected: Mapping[Entrant, float], measure: Measure, targets: Mapping[str, float]
) -> dict[str, tuple[Entrant, float]]:
    """Returns each level's entrant, and how much it is weakened."""
    top, floor = measure(hard), measure(weakened(hard, _RANDOM))
    if not floor.is_below(top):
        raise UserError(
            f"No levels were written, because {hard.label} is not clearly better than random play "
            f"({top.mean:.3g} against {floor.mean:.3g}). Train it further, or measure it on more games."
        )
    span, chosen = (top.mean + expected[hard]) / 2 - floor.mean, {}
    for level, share in targets.items():
        logger.info("Looking for the %s level.", level)
        chosen[level] = _find(floor.mean + share * span, _TOLERANCE * span, hard, expected, measure)
    return chosen | {"hard": (hard, 0.0)}


def _find(
    target: float, tolerance: float, hard: Entrant, expected: Mapping[Entrant, float], measure: Measure
) -> tuple[Entrant, float]:
    """Takes the nearest entrant if it is near enough, and otherwise weakens the next stronger one by bisection."""

    def miss_of(entrant: Entrant) -> float:
        """One measurement can hit the mark by luck, so a hit is checked on further games."""
        misses: list[float] = []
        while len(misses) < _REPEATS:
            misses.append((measured := measure(entrant)).mean - target)
            if abs(fmean(misses)) > tolerance or measured.error <= math.sqrt(len(misses)) * tolerance / 2:
                break
        return fmean(misses)

    nearest = min(expected, key=lambda entrant: abs(expected[entrant] - target))
    if abs(expected[nearest] - target) <= 2 * tolerance and abs(miss_of(nearest)) <= tolerance:
        return nearest, 0.0
    stronger = (entrant for entrant in expected if expected[entrant] > target + 2 * tolerance)
    base = min(stronger, key=expected.__getitem__, default=hard)
    least, most, misses = 0.0, 1.0, {}
    for _ in range(_HALVINGS):
        amount = (least + most) / 2
        miss = miss_of(weakened(base, amount))
        misses[amount] = abs(miss)
        if abs(miss) <= tolerance:
            break
        least, most = (amount, most) if miss > 0 else (least, amount)
    return base, min(misses, key=misses.__getitem__)


def weakened(entrant: Entrant, amount: float) -> Entrant:
    from fastagents.evaluation.weakening import weaken

    return Entrant(tuple(weaken(model, amount) for model in entrant.models)) if amount else entrant
