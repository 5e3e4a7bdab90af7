"""Defines a minibatch from the replay buffer."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from fastagents_trainers.algorithms.base.smoothness import Pairs, shares
from fastagents_trainers.networks import Body
from fastagents_trainers.signals import SignalBatch


class ReplayBatch(NamedTuple):
    """Holds sequences of `length` steps laid end to end, on the learner's device. Without memory, `length` is 1."""

    obs: tuple[Tensor, ...]
    next_obs: tuple[Tensor, ...]
    action_mask: Tensor  # bool [rows, sum of branches]
    next_action_mask: Tensor
    continuous: Tensor  # [rows, size]
    discrete: Tensor  # int64 [rows, branches]
    reward: Tensor  # [rows], the agent's own and its group's
    done: Tensor  # [rows], 1 at a true end and 0 at an interruption
    length: int = 1
    real: Tensor | None = None  # [rows], 0 for padding
    memory: Tensor | None = None  # [sequences, memory size], as the policy had it when it acted
    critic_memory: Tensor | None = None

    def single_steps(self, part: slice) -> "ReplayBatch":
        """Returns some rows of a batch whose sequences are one step long."""

        def rows(column: Any) -> Any:
            if isinstance(column, tuple):
                return tuple(map(rows, column))
            return column[part] if isinstance(column, Tensor) else column

        return ReplayBatch(*map(rows, self))

    def for_signals(self) -> SignalBatch:
        return SignalBatch(self.obs, self.next_obs, self.continuous, self.discrete, self.done, self.reward, self.real)

    def pairs(self) -> Pairs:
        allowed = self.action_mask & self.next_action_mask
        return Pairs(self.obs, self.next_obs, allowed, shares(self.done, self.real), self.memory, self.length)

    def next_encoding(self, body: Body, memory: Tensor | None) -> Tensor:
        """Returns the body's output at each next observation. `memory` is from before each sequence's first step."""
        features = body.features(self.next_obs)
        if body.lstm is None:
            return features
        first = body.features([sensor[:: self.length] for sensor in self.obs])
        whole = torch.cat((first[:, None], features.unflatten(0, (-1, self.length))), 1)
        encoding, _ = body.recall(whole.flatten(0, 1), memory, self.length + 1)
        return encoding.reshape(len(first), self.length + 1, -1)[:, 1:].flatten(0, 1)
