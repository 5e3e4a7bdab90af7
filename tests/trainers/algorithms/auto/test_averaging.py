"""The actor that plays is a running average of the weights that learn."""

import pytest
import torch
from torch import nn

from fastagents_trainers.algorithms.auto.averaging import WeightAverage, averaging_rate


def step(layer, average, change):
    """Returns the weight that the update starts from."""
    with average.learning(0.25), torch.no_grad():
        start = layer.weight.item()
        layer.weight += change
    return start


@pytest.fixture
def layer():
    made = nn.Linear(1, 1)
    nn.init.zeros_(made.weight)
    return made


def test_learning_goes_on_from_its_own_weights_while_the_average_follows(layer):
    average = WeightAverage(layer)
    assert (step(layer, average, 8), layer.weight.item()) == (0, 2)
    assert (step(layer, average, 2), layer.weight.item()) == (8, 4)
    with torch.no_grad():
        layer.weight += 100  # as cloning does
    assert step(layer, average, 0) == 110


def test_a_broken_update_shows_in_the_actor_and_leaves_nothing_once_it_is_undone(layer):
    average = WeightAverage(layer)
    step(layer, average, float("nan"))
    assert layer.weight.isnan().all()
    nn.init.ones_(layer.weight)
    assert step(layer, average, 0) == 1


def test_an_older_actor_is_averaged_over_more_updates():
    assert [averaging_rate(age) for age in (0, 30_000, 60_000, 1e9)] == pytest.approx([0.35, 0.35, 0.175, 0.1])
