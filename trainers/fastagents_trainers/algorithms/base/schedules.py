"""How a hyperparameter changes over a run."""

from fastagents_trainers.settings.rules import Schedule

LEARNING_RATE_FLOOR = 1e-10


def scheduled(kind: Schedule, start: float, floor: float, step: int, max_steps: int) -> float:
    """`start`, or for "linear" a straight line from it to `floor` at `max_steps`. A start below the floor rises."""
    if kind == "constant":
        return start
    remaining = 1 - step / max_steps if step < max_steps else 0.0
    return floor + (start - floor) * remaining
