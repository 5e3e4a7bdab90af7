"""Takes SAC's gradient step through autograd, for any network on any device."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim import Adam

from fastagents_trainers.algorithms.base.smoothness import PRICE_IN_ENTROPY, action_changes
from fastagents_trainers.algorithms.off_policy.batch import ReplayBatch
from fastagents_trainers.algorithms.off_policy.target import soft_update
from fastagents_trainers.algorithms.sac.losses import Networks, losses


class Optimizers(NamedTuple):
    policy: Adam
    value: Adam  # of Q1, Q2 and V
    entropy: Adam


def gradient_step(
    networks: Networks, optimizers: Optimizers, tau: float, smoothness: float, batch: ReplayBatch, *columns: Tensor
) -> tuple[Tensor, Tensor | None]:
    """Returns the policy, value, Q1 and Q2 losses with each signal's mean value, and the critics' memory."""
    result = losses(networks, batch, *columns)
    policy = result.policy
    if smoothness:
        prices = networks.log_alpha.by_component() * (smoothness * PRICE_IN_ENTROPY)
        policy = policy + (action_changes(networks.actor, batch.pairs()) * prices).sum()
    objectives = policy, result.value + result.q1 + result.q2, result.entropy
    for optimizer, objective in zip(optimizers, objectives, strict=True):
        optimizer.zero_grad()
        objective.backward(inputs=[weight for weight in optimizer.param_groups[0]["params"] if weight.requires_grad])
    for optimizer in optimizers:
        optimizer.step()
    soft_update(networks.target, networks.value, tau)
    reported = torch.stack((result.policy, result.value, result.q1, result.q2)).detach()
    return torch.cat((reported, result.mean_values)), result.critic_memory
