"""Defines what an off-policy algorithm is given to learn from."""

from dataclasses import dataclass

from torch import Tensor

from fastagents_trainers.algorithms.off_policy.batch import ReplayBatch


@dataclass(frozen=True, slots=True)
class Minibatches:
    """Holds the minibatches of the gradient steps `numbers`, one after the other."""

    numbers: range
    rows: Tensor  # as `ReplayBuffer.draw` gives them
    batch: ReplayBatch
    reward: Tensor  # [rows, signals]
    discount: Tensor  # [rows, signals]
