"""Computes SAC's losses in eager torch, which is the reference for every faster path."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from fastagents_trainers.algorithms.off_policy.batch import ReplayBatch
from fastagents_trainers.algorithms.sac.networks import EntropyCoefficients, TwinQ
from fastagents_trainers.networks import Actor, Critic
from fastagents_trainers.networks.continuous import log_tanh_slope
from fastagents_trainers.networks.discrete import EPSILON
from fastagents_trainers.signals.base import mean_of_real


@dataclass(frozen=True, slots=True)
class Networks:
    actor: Actor
    q: TwinQ
    value: Critic
    target: Critic
    log_alpha: EntropyCoefficients


class Losses(NamedTuple):
    policy: Tensor  # its gradient is for the actor only
    value: Tensor
    q1: Tensor
    q2: Tensor
    entropy: Tensor
    mean_values: Tensor  # [signals]
    critic_memory: Tensor | None  # of Q1, Q2 and V, side by side, after each sequence


def losses(networks: Networks, batch: ReplayBatch, reward: Tensor, discount: Tensor, noise: Tensor) -> Losses:
    """Returns all losses. `reward` and `discount` are [rows, signals]. `noise` is standard normal, like the actions."""
    actor, log_alpha, obs, length = networks.actor, networks.log_alpha, batch.obs, batch.length
    gaussian, branches = actor.action_model.continuous, actor.action_model.discrete
    q_networks = networks.q.q1_network, networks.q.q2_network
    before = (None,) * 3 if batch.critic_memory is None else batch.critic_memory.chunk(3, 1)

    def mean(rows: Tensor) -> Tensor:
        return mean_of_real(rows, batch.real)

    def half_squared(estimate: Tensor, td_target: Tensor) -> Tensor:
        return 0.5 * mean((estimate - td_target).square().mean(1))

    q1, q1_memory = q_networks[0].forward(obs, batch.continuous, before[0], length)
    q2, q2_memory = q_networks[1].forward(obs, batch.continuous, before[1], length)
    values, value_memory = networks.value.values(obs, before[2], length)
    encoding, _ = actor.network_body.forward(obs, None, batch.memory, length)

    # The cost of too little entropy, by row: as the policy pays it, and as the value's goal counts it.
    cost = value_cost = entropy = values.new_zeros(())
    fresh_q1, fresh_q2 = q1.detach(), q2.detach()
    if gaussian is not None:
        normal = gaussian.forward(encoding)
        unsquashed = torch.addcmul(normal.mean, normal.std, noise)
        log_prob = (normal.log_prob(unsquashed) - log_tanh_slope(unsquashed)).sum(1)
        action = unsquashed.tanh()
        fresh_q1, _ = q_networks[0].forward(obs, action, before[0], length)
        with torch.no_grad():
            fresh_q2, _ = q_networks[1].forward(obs, action, before[1], length)
        cost = value_cost = log_alpha.continuous.detach().exp() * log_prob
        entropy = -mean(log_alpha.continuous * (log_prob.detach() + log_alpha.continuous_target))
    if branches is None:
        q1, q2, fresh_q1, fresh_q2 = (q.squeeze(2) for q in (q1, q2, fresh_q1, fresh_q2))
        gain = fresh_q1.mean(1)
    else:
        padded = branches.forward(encoding, batch.action_mask).softmax(2) + EPSILON
        probs = padded * branches.exists
        negentropy = (probs * padded.log()).sum(2)  # [rows, branches]
        branch_costs = log_alpha.discrete.detach().exp() * negentropy
        cost, value_cost = cost + branch_costs.sum(1), value_cost + branch_costs.mean(1)
        entropy = entropy - mean((log_alpha.discrete * (negentropy.detach() + log_alpha.discrete_target)).mean(1))

        def over_branches(q: Tensor, weights: Tensor) -> Tensor:
            slots = branches.by_branch(q.flatten(0, 1)).view(*q.shape[:2], *branches.exists.shape)
            return (slots * weights[:, None]).sum(3).mean(2)

        taken = torch.zeros_like(probs).scatter_(2, batch.discrete[:, :, None], 1.0)
        q1, q2 = over_branches(q1, taken), over_branches(q2, taken)
        fresh_q1, fresh_q2 = over_branches(fresh_q1, probs), over_branches(fresh_q2, probs)
        gain = fresh_q1.mean(1) * len(branches.sizes)

    with torch.no_grad():
        value_target = torch.minimum(fresh_q1, fresh_q2) - value_cost[:, None]
        target = networks.target
        q_target = reward + discount * target.value_heads.forward(batch.next_encoding(target.network_body, before[2]))
        after = [memory for memory in (q1_memory, q2_memory, value_memory) if memory is not None]
        mean_values = torch.stack([mean(column) for column in values.unbind(1)])
        critic_memory = torch.cat(after, 1) if after else None
    return Losses(
        policy=mean(cost - gain),
        value=half_squared(values, value_target),
        q1=half_squared(q1, q_target),
        q2=half_squared(q2, q_target),
        entropy=entropy,
        mean_values=mean_values,
        critic_memory=critic_memory,
    )
