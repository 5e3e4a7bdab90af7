"""Puts a rollout on the learner's device, and gathers from it the rows that networks are fed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fastagents_trainers.algorithms.base.smoothness import Pairs, shares
from fastagents_trainers.algorithms.on_policy.rollout import Rollout
from fastagents_trainers.data.experience import Records
from fastagents_trainers.devices.upload import upload
from fastagents_trainers.signals import SignalBatch

_NUMBERS_PER_PASS = 2**22  # of input, in a pass without gradients
_ROWS_PER_PASS = 2048


def rows_per_pass(records: Records) -> int:
    row_size = sum(sensor[0].size for sensor in records.obs)
    return min(_ROWS_PER_PASS, max(1, int(_NUMBERS_PER_PASS // row_size)))


def observation_passes(records: Records, device: torch.device) -> Iterator[list[Tensor]]:
    """Yields copies of the observations of a delivery, a few at a time."""
    rows = rows_per_pass(records)
    for start in range(0, len(records), rows):
        yield [torch.tensor(sensor[start : start + rows], device=device) for sensor in records.obs]


@dataclass(frozen=True, slots=True)
class Inputs:
    """Holds whole sequences laid end to end. Without memory, a sequence is one step."""

    steps: Tensor  # [rows], indices into the rollout's steps
    real: Tensor | None  # [rows], 0 for padding
    obs: tuple[Tensor, ...]
    action_mask: Tensor
    continuous: Tensor
    discrete: Tensor
    memory: Tensor | None  # [sequences, memory size]


class RolloutBatch:
    """Holds a rollout as tensors. Observations are gathered per minibatch, so images are held once, as bytes."""

    def __init__(self, rollout: Rollout, device: torch.device) -> None:
        self.rollout = rollout
        self.device = device
        records, steps = rollout.records, rollout.steps
        self.obs = tuple(map(self.tensor, records.obs))
        self.record, self.next_record = self.tensor(steps.record), self.tensor(steps.next_record)
        self.action_mask = self.tensor(records.action_mask[steps.record])
        self.continuous = self.tensor(records.continuous[steps.record])
        self.discrete = self.tensor(records.discrete[steps.record])
        self.log_probs = self.tensor(records.log_probs[steps.record])
        self.reward = self.tensor(steps.reward + steps.group_reward)
        self.done = self.tensor(steps.done)
        self.truly_ended = self.tensor(rollout.truly_ended)
        self.cut = self.tensor(rollout.cut)
        self.sequences = self.tensor(rollout.sequences)
        self.sequence_length = rollout.sequences.shape[1]
        self.padding = int(np.count_nonzero(~rollout.real))
        self.real = self.tensor(rollout.real.astype(np.float32)) if self.padding else None
        first_records = steps.record[rollout.sequences[:, 0]]
        self.memory = self.tensor(records.memory[first_records]) if records.memory.shape[1] else None
        self.rows_per_pass = rows_per_pass(records)

    def __len__(self) -> int:
        return len(self.record)

    @cached_property
    def allowed_twice(self) -> Tensor:
        """Returns for each step the choices that are allowed both there and at the next one."""
        return self.action_mask & self.tensor(self.rollout.records.action_mask[self.rollout.steps.next_record])

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return upload(torch.from_numpy(array), self.device)

    def observed(self, records: Tensor) -> tuple[Tensor, ...]:
        return tuple(sensor.index_select(0, records) for sensor in self.obs)

    def record_passes(self) -> Iterator[tuple[Tensor, ...]]:
        """Yields the observations of all records, a few at a time."""
        return zip(*(sensor.split(self.rows_per_pass) for sensor in self.obs), strict=True)

    def inputs(self, sequences: Tensor) -> Inputs:
        steps = self.sequences.index_select(0, sequences).flatten()
        return self._inputs(
            steps,
            None if self.real is None else self.real.index_select(0, sequences).flatten(),
            None if self.memory is None else self.memory.index_select(0, sequences),
        )

    def single_steps(self, steps: Tensor) -> Inputs:
        """Returns these steps for networks without memory."""
        return self._inputs(steps, None, None)

    def for_signals(self, inputs: Inputs, *, with_next: bool) -> SignalBatch:
        return SignalBatch(
            obs=inputs.obs,
            next_obs=self.observed(self.next_record[inputs.steps]) if with_next else None,
            continuous=inputs.continuous,
            discrete=inputs.discrete,
            done=self.done[inputs.steps].float(),
            reward=self.reward[inputs.steps],
            real=inputs.real,
        )

    def pairs(self, inputs: Inputs) -> Pairs:
        next_obs, share = self.observed(self.next_record[inputs.steps]), shares(self.done[inputs.steps], inputs.real)
        return Pairs(inputs.obs, next_obs, self.allowed_twice[inputs.steps], share, inputs.memory, self.sequence_length)

    def _inputs(self, steps: Tensor, real: Tensor | None, memory: Tensor | None) -> Inputs:
        columns = (column.index_select(0, steps) for column in (self.action_mask, self.continuous, self.discrete))
        action_mask, continuous, discrete = columns
        obs = self.observed(self.record.index_select(0, steps))
        return Inputs(steps, real, obs, action_mask, continuous, discrete, memory)
