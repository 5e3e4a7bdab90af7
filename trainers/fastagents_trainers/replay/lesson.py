"""What an algorithm is given to learn from."""

from dataclasses import dataclass

from torch import Tensor

from fastagents_trainers.replay.batch import Batch


@dataclass(frozen=True, slots=True)
class Lesson:
    """The minibatches of the gradient steps `numbers`, one after the other."""

    numbers: range
    rows: Tensor  # as `ReplayBuffer.draw` gives them
    batch: Batch
    reward: Tensor  # [rows, signals]
    discount: Tensor  # [rows, signals]
