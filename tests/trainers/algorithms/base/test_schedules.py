import pytest

from fastagents_trainers.algorithms.base.schedules import scheduled


@pytest.mark.parametrize(
    ("kind", "start", "step", "max_steps", "value"),
    [
        ("constant", 0.3, 75, 100, 0.3),
        ("linear", 0.3, 0, 100, 0.3),
        ("linear", 0.3, 75, 100, 0.15),
        ("linear", 0.3, 500, 100, 0.1),
        ("linear", 0.05, 50, 100, 0.075),
        ("linear", 0.3, 0, 0, 0.1),
        ("linear", 0.3, 5, 10**400, 0.3),
    ],
    ids=["constant", "start", "on the way", "past the end", "rises to the floor", "no steps", "endless"],
)
def test_schedule(kind, start, step, max_steps, value):
    assert scheduled(kind, start, 0.1, step, max_steps) == pytest.approx(value)
