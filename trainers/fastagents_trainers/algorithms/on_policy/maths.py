"""States PPO's formulas as plain functions of tensors. Faster paths are tested against these."""

from typing import Any

import torch
from torch import Tensor

from fastagents_trainers.networks import Evaluation
from fastagents_trainers.signals.base import mean_of_real

POLICY_LOSS, VALUE_LOSS = "Losses/Policy Loss", "Losses/Value Loss"
EPSILON_FLOOR, BETA_FLOOR = 0.1, 1e-5
LARGEST_IMPORTANCE = 2.0
VALUE_WEIGHT = 0.5


def discounted_sums(terms: Tensor, decay: Tensor, longest: int) -> Tensor:
    """Solves x[t] = terms[t] + decay[t] * x[t + 1], where `decay` is 0 at least once in every `longest` rows.

    Each pass doubles the rows summed, so a horizon of 1,000 takes ten passes on the device.
    """
    sums, decay, span = terms.clone(), decay.clone(), 1
    while span < min(longest, len(sums)):
        sums[:-span] += decay[:-span] * sums[span:]
        decay[:-span] = decay[:-span] * decay[span:]
        span *= 2
    return sums


def advantages(
    rewards: Tensor, values: Tensor, next_values: Tensor, cut: Tensor, gamma: Tensor, lambd: float, horizon: int
) -> Tensor:
    """Returns GAE, [steps, signals]. `next_values` is 0 after a true end; `cut` marks each trajectory's last step."""
    return discounted_sums(rewards + gamma * next_values - values, gamma * lambd * ~cut[:, None], horizon)


def standardized(values: Tensor, padding: int = 0) -> Tensor:
    """Standardises over the whole buffer, in which ML-Agents counts a zero for each row of padding."""
    deviation, mean = torch.std_mean(torch.cat((values, values.new_zeros(padding))), correction=0)
    return (values - mean) / (deviation + 1e-10)


def importance(anchor_log_probs: Tensor, acting_log_probs: Tensor) -> Tensor:
    """Returns the weight of a step that older weights took, when the clip is anchored at the present ones.

    This is the decoupled objective of arXiv 2110.00641, per action component and truncated.
    """
    return (anchor_log_probs - acting_log_probs).exp().clamp(max=LARGEST_IMPORTANCE)


def clipped_gain(log_probs: Tensor, anchor_log_probs: Tensor, advantage: Tensor, epsilon: float | Tensor) -> Tensor:
    """Returns the clipped objective [rows, components]: ML-Agents clips each dimension and each branch apart."""
    ratio = (log_probs - anchor_log_probs).exp()
    bounds: tuple[Any, Any] = 1 - epsilon, 1 + epsilon  # both numbers or both tensors
    return torch.minimum(ratio * advantage, ratio.clamp(*bounds) * advantage)


def policy_change(log_ratio: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    """Returns for each row an estimate of the KL divergence, and the share of its components that the clip acts on."""
    excess = log_ratio.expm1()
    return (excess - log_ratio).sum(1), (excess.abs() > epsilon).float().mean(1)


def explained_variance(values: Tensor, returns: Tensor) -> Tensor:
    """Returns 1 for a perfect critic, and 0 or less for one that is no better than a constant."""
    return 1 - (returns - values).var(correction=0) / returns.var(correction=0).clamp(min=1e-20)


def actor_losses(
    evaluation: Evaluation,
    anchor_log_probs: Tensor,
    advantage: Tensor,
    real: Tensor | None,
    epsilon: float | Tensor,
    beta: float | Tensor,
) -> tuple[Tensor, Tensor]:
    """Returns the policy loss, without and with the bonus for entropy."""
    policy = -mean_of_real(clipped_gain(evaluation.log_probs, anchor_log_probs, advantage, epsilon), real)
    return policy, policy - beta * mean_of_real(evaluation.entropy, real)


def value_loss(values: Tensor, returns: Tensor, real: Tensor | None) -> Tensor:
    """It has no clip: ML-Agents' never acts, and configs are tuned without it."""
    return mean_of_real((returns - values).square(), real)
