"""Multi-step returns over replayed sequences."""

from typing import NamedTuple

import torch
from torch import Tensor

HORIZON = 3  # steps of real rewards before the critic's value takes over


class Returns(NamedTuple):
    """A row's target is `reward` + `discount` * the value after the step that lies `ahead` rows further on."""

    reward: Tensor  # [..., signals]
    discount: Tensor  # [..., signals]
    ahead: Tensor  # int64 [...]


def multi_step_returns(reward: Tensor, discount: Tensor, real: Tensor) -> Returns:
    """Sums up to `HORIZON` rewards from each step of [sequences, length, signals]. `real` is 0 for padding.

    A sum stops where its sequence does. An episode's true end has a discount of 0, and a time limit has not.
    """
    total, factor, ahead = reward.clone(), discount.clone(), torch.zeros_like(real, dtype=torch.int64)
    for offset in range(1, min(HORIZON, reward.shape[1])):
        goes_on = real[:, offset:, None] > 0
        total[:, :-offset] += goes_on * factor[:, :-offset] * reward[:, offset:]
        factor[:, :-offset] *= torch.where(goes_on, discount[:, offset:], 1.0)
        ahead[:, :-offset] += goes_on[:, :, 0]
    return Returns(total, factor, ahead)
