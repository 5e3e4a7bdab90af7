"""Holds the critic's estimates for a rollout, and its memory between rollouts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastagents_trainers.algorithms.on_policy.batch import RolloutBatch

# From the features of some records and the memories before them, to their values and the memories after them.
Recall = Callable[[Tensor, Tensor], tuple[Tensor, Tensor | None]]


class Estimates(NamedTuple):
    values: Tensor  # [records, signals]
    memory: Tensor | None  # [sequences, memory size], the critic's at the start of each
    baselines: Tensor | None = None  # [records, signals], if advantages are not measured from the values


class CriticMemory:
    """Rolls a recurrent critic through each episode, and keeps its memory from one rollout to the next."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._by_episode: dict[int, Tensor] = {}

    def values(self, batch: RolloutBatch, features: Tensor, recall: Recall, columns: int) -> tuple[Tensor, Tensor]:
        """Returns each record's values [records, columns], and the memory at the start of each sequence."""
        rollout = batch.rollout
        steps = rollout.steps
        lengths = np.diff(rollout.starts, append=len(steps))
        order = np.argsort(-lengths, kind="stable")  # longest first, so that those still running are a prefix
        starts, lengths = rollout.starts[order], lengths[order]
        episodes = steps.episode[starts].tolist()
        blank = features.new_zeros(self._size)
        memory: Tensor | None = torch.stack([self._by_episode.get(episode, blank) for episode in episodes])
        values, before = features.new_zeros(len(features), columns), features.new_zeros(len(features), self._size)

        running = np.searchsorted(-lengths, -np.arange(lengths[0] + 1), side="right").tolist()
        first_steps = batch.tensor(starts)
        for time, count in enumerate(running):
            assert memory is not None
            records = batch.next_record[first_steps[:count] + (time - 1)] if time else batch.record[first_steps]
            before[records] = memory[:count]
            values[records], memory = recall(features[records], memory[:count])

        carried = before[batch.tensor(steps.next_record[starts + lengths - 1])].nan_to_num(0, 0, 0)
        known = self._by_episode | dict(zip(episodes, carried, strict=True))
        self._by_episode = {episode: known[episode] for episode in rollout.open_episodes.tolist() if episode in known}
        return values, before[batch.record[batch.sequences[:, 0]]]
