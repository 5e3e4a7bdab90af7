"""The double Q-learning loss in eager torch: the reference for every faster path."""

import torch
from torch import Tensor

from fastagents_trainers.dqn.networks import QActor
from fastagents_trainers.replay.batch import Batch
from fastagents_trainers.signals.base import mean_of_real


def loss(online: QActor, target: QActor, batch: Batch, reward: Tensor, discount: Tensor) -> tuple[Tensor, Tensor]:
    """The loss, and each signal's mean value of the actions taken. `reward` and `discount` are [rows, signals].

    The online network picks the best allowed next choices and the target values them. Every branch aims at the
    same goal, which holds the mean over branches (Tavakoli et al., 2018).
    """
    with torch.no_grad():
        best = online.head.forward(batch.next_encoding(online.network_body, batch.memory), batch.next_allowed).argmax(2)
        goal = reward + discount * target.values_of(batch.next_encoding(target.network_body, batch.memory), best).mean(
            2
        )
    encoding, _ = online.network_body.forward(batch.obs, None, batch.memory, batch.length)
    values = online.values_of(encoding, batch.discrete)
    mean_values = torch.stack([mean_of_real(column, batch.real) for column in values.detach().mean(2).unbind(1)])
    return 0.5 * mean_of_real((values - goal[:, :, None]).square().mean((1, 2)), batch.real), mean_values
