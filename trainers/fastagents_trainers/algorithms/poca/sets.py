"""Lays out the sets of members that the critic attends over, so that each record is encoded once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from fastagents_trainers.algorithms.base.trainer import Setup
from fastagents_trainers.algorithms.on_policy.batch import RolloutBatch
from fastagents_trainers.algorithms.poca.rollout import ABSENT, GroupRollout
from fastagents_trainers.data.experience import Flags, Ids
from fastagents_trainers.networks import flat_actions

# Sets of one size get an attention pass of their own when that saves more multiplications than its calls cost.
WORTH_A_PASS = 2**24


@dataclass(frozen=True, slots=True)
class Block:
    """Holds sets padded to one size."""

    slots: Tensor  # [size, sets], indices into the embeddings of `obs`, followed by those of `actions`
    padding: Tensor | None  # [size, sets]


@dataclass(frozen=True, slots=True)
class Sets:
    """Holds two sets for each row: for the value, all observations; for the baseline, the mates' actions too."""

    obs: tuple[Tensor, ...]  # of the records that occur
    acting: Tensor  # [mates], which of those occur as a mate
    actions: Tensor  # [mates, flat size]
    blocks: list[Block]
    order: Tensor | None  # [rows], each row's place in the blocks, unless that is its own
    members: Tensor  # [rows], the size of its sets


class SetMaker:
    """Builds the sets of a rollout. It works out indices on the host, so that no shape waits for the device."""

    def __init__(self, batch: RolloutBatch, setup: Setup) -> None:
        assert isinstance(batch.rollout, GroupRollout)
        records = batch.rollout.records
        self._batch = batch
        self._mates = batch.rollout.mates
        continuous, discrete = batch.tensor(records.continuous), batch.tensor(records.discrete)
        self._actions = flat_actions(setup.spec.action_spec, continuous, discrete)
        self._cost_of_slot = 8 * setup.settings.network_settings.hidden_units**2  # four square layers, two sets
        self.largest = 1 + self._mates.shape[1]

    def of(self, records: Ids) -> Sets:
        tensor = self._batch.tensor
        members = np.column_stack([records, self._mates[records]])
        present = members != ABSENT
        sizes = present.sum(axis=1)
        seen, places = np.unique(members[present], return_inverse=True)
        slots = np.zeros((len(records), 2, self.largest), np.int64)
        slots[:, 0][present] = places
        acting, places = np.unique(slots[:, 0, 1:][present[:, 1:]], return_inverse=True)
        slots[:, 1, 0] = slots[:, 0, 0]
        slots[:, 1, 1:][present[:, 1:]] = len(seen) + places

        parts = self._split(sizes)
        return Sets(
            obs=self._batch.observed(tensor(seen)),
            acting=tensor(acting),
            actions=self._actions.index_select(0, tensor(seen[acting])),
            blocks=[self._block(slots[rows, :, :size], ~present[rows, :size]) for rows, size in parts],
            order=tensor(np.argsort(np.concatenate([rows for rows, _ in parts]))) if len(parts) > 1 else None,
            members=tensor(sizes.astype(np.float32)),
        )

    def of_one_shape(self, records: Tensor) -> Sets:
        """Builds sets for a captured step: each is padded to the largest, and each slot is encoded by itself."""
        rows, size = len(records), self.largest
        members = torch.cat((records[None], self._mates_on_device.index_select(0, records).T))  # [size, rows]
        absent = members == ABSENT
        seen = torch.where(absent, records, members).flatten()
        places = torch.arange(size * rows, device=records.device).view(size, rows)
        with_actions = torch.cat((places[:1], places[1:] + (size - 1) * rows))
        slots, padding = (torch.stack(pair, 2).flatten(1) for pair in ((places, with_actions), (absent, absent)))
        return Sets(
            obs=self._batch.observed(seen),
            acting=places[1:].flatten(),
            actions=self._actions.index_select(0, seen[rows:]),
            blocks=[Block(slots, padding)],
            order=None,
            members=(~absent).sum(0).float(),
        )

    @cached_property
    def _mates_on_device(self) -> Tensor:
        return self._batch.tensor(self._mates)

    def _block(self, slots: Ids, absent: Flags) -> Block:
        tensor = self._batch.tensor
        by_member = np.ascontiguousarray(slots.reshape(-1, slots.shape[2]).T)
        return Block(tensor(by_member), tensor(absent.T.repeat(2, axis=1)) if absent.any() else None)

    def _split(self, sizes: Ids) -> list[tuple[Ids, int]]:
        """Returns the rows of each block and its size, largest first."""
        at_most = np.cumsum(np.bincount(sizes)).tolist()
        limits = [len(at_most) - 1]
        for size in range(limits[0] - 1, 0, -1):
            saved = at_most[size] * (limits[-1] - size) * self._cost_of_slot
            if at_most[size] > at_most[size - 1] and saved > WORTH_A_PASS:
                limits.append(size)
        bounds = zip(limits, [*limits[1:], 0], strict=True)
        return [(np.flatnonzero((sizes <= size) & (sizes > below)), size) for size, below in bounds]
