"""The policy that plays and ships is a running average of the one that learns."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

_FIRST_RATE, _LEAST_RATE = 0.35, 0.1  # at each update
_FULL_RATE_UNTIL = 30_000  # steps; a young actor gains from playing what it has just learnt


def averaging_rate(age: float) -> float:
    return max(_FIRST_RATE * _FULL_RATE_UNTIL / max(age, _FULL_RATE_UNTIL), _LEAST_RATE)


class WeightAverage:
    """Keeps the average in the actor between updates. One update's weights alone now and then drop a solved game.

    Only the learning weights' lead is held here, so whatever else changes the actor, such as cloning or a checkpoint,
    changes both.
    """

    def __init__(self, actor: nn.Module) -> None:
        self._weights = [parameter for parameter in actor.parameters() if parameter.requires_grad]
        self._leads = [torch.zeros_like(weight) for weight in self._weights]

    @contextmanager
    def learning(self, rate: float) -> Iterator[None]:
        """Gives the actor the learning weights for the length of an update, and then moves `rate` toward them."""
        with torch.no_grad():
            averages = [weight.clone() for weight in self._weights]
            for weight, lead in zip(self._weights, self._leads, strict=True):
                weight.add_(lead)
        yield
        with torch.no_grad():
            for weight, average, lead in zip(self._weights, averages, self._leads, strict=True):
                torch.sub(weight, average, out=lead).mul_(1 - rate)
                weight.sub_(lead)
            is_sound = torch.stack([lead.isfinite().all() for lead in self._leads]).all()
            for lead in self._leads:
                lead.masked_fill_(~is_sound, 0)  # the run undoes such an update
