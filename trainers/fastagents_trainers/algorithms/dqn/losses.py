"""Computes the double Q-learning loss in eager torch, which is the reference for every faster path."""

import torch
from torch import Tensor

from fastagents_trainers.algorithms.dqn.networks import QActor
from fastagents_trainers.algorithms.off_policy.batch import ReplayBatch
from fastagents_trainers.signals.base import mean_of_real


def loss(online: QActor, target: QActor, batch: ReplayBatch, reward: Tensor, discount: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the loss, and each signal's mean value of the actions. `reward` and `discount` are [rows, signals].

    The online network picks the best allowed next choices and the target values them. Every branch aims at the
    same target, which holds the mean over branches (Tavakoli et al., 2018).
    """
    with torch.no_grad():
        ours, theirs = (batch.next_encoding(network.network_body, batch.memory) for network in (online, target))
        best = online.head.forward(ours, batch.next_action_mask).argmax(2)
        td_target = reward + discount * target.values_of(theirs, best).mean(2)
    encoding, _ = online.network_body.forward(batch.obs, None, batch.memory, batch.length)
    values = online.values_of(encoding, batch.discrete)
    mean_values = torch.stack([mean_of_real(column, batch.real) for column in values.detach().mean(2).unbind(1)])
    return 0.5 * mean_of_real((values - td_target[:, :, None]).square().mean((1, 2)), batch.real), mean_values
