"""Computes a hyperparameter's value at each step of a run."""

from fastagents_trainers.settings.rules import Schedule

LEARNING_RATE_FLOOR = 1e-10


def scheduled(kind: Schedule, start: float, floor: float, step: int, max_steps: int) -> float:
    """Returns `start`, or for "linear" the point on a line from it to `floor` at `max_steps`, which may rise."""
    if kind == "constant":
        return start
    remaining = 1 - step / max_steps if step < max_steps else 0.0
    return floor + (start - floor) * remaining
