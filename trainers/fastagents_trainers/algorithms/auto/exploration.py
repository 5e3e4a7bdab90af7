"""How `auto` looks for the first reward of a game that seldom gives one: it pays itself for rare observations.

An agent that acts at random shakes on the spot. One that seeks what it seldom sees goes to things and moves them.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from fastagents_trainers.algorithms.auto.returns import Returns

_DISCOUNT = 0.9  # for each target, which spans several steps
_MOST_DEVIATIONS = 5.0


def novelty(obs: Sequence[Tensor]) -> Tensor:
    """Returns how many deviations each row lies from the others: a root mean square, averaged over the sensors."""
    obs = [sensor for sensor in obs if sensor.numel()]
    total = torch.zeros(len(obs[0]), device=obs[0].device)
    for sensor in obs:
        rows = sensor.flatten(1).float()
        deviation, mean = torch.std_mean(rows := rows - rows[0], 0, correction=0)  # so a constant is exactly 0
        squares = ((rows - mean) / deviation).nan_to_num_(0, 0, 0).square_().clamp_(max=_MOST_DEVIATIONS**2)
        total += (squares.sum(1) / deviation.count_nonzero().clamp(min=1)).sqrt_()
    return total / len(obs)


def for_novelty(returns: Returns, next_obs: Sequence[Tensor], minibatch: int) -> Returns:
    """Replaces the game's rewards in [rows, signals] by the novelty of what each row led to, within its minibatch."""
    parts = zip(*(sensor.split(minibatch) for sensor in next_obs), strict=True)
    reward = torch.cat([novelty(obs) for obs in parts])[:, None].expand_as(returns.reward)
    return Returns(reward, (returns.discount > 0) * _DISCOUNT, returns.ahead)
