"""Extends the on-policy buffer with each record's groupmates."""

from dataclasses import dataclass, replace

import numpy as np

from fastagents_trainers.algorithms.on_policy.rollout import Rollout, RolloutBuffer
from fastagents_trainers.algorithms.poca.groups import Groups, Links
from fastagents_trainers.data.experience import Experience, Flags, Ids

ABSENT = -1


@dataclass(frozen=True)
class GroupRollout(Rollout):
    """A step's `reward` includes what its mates earned."""

    mates: Ids  # [records, largest group - 1], indices into `records` and then ABSENT

    @property
    def truly_ended(self) -> Flags:
        """Flags only the ends of whole groups: a member that leaves early has a stake in what its group earns."""
        ended, mates = self.records.done & ~self.records.interrupted, self.mates[self.steps.next_record]
        return np.asarray(super().truly_ended & (ended[mates] | (mates == ABSENT)).all(axis=1))


class GroupBuffer(RolloutBuffer):
    def __init__(self, buffer_size: int, time_horizon: int, sequence_length: int | None) -> None:
        super().__init__(buffer_size, time_horizon, sequence_length)
        self._groups = Groups()
        self._links: list[Links] = []

    def add(self, experience: Experience) -> None:
        links, mates_reward = self._groups.add(experience)
        self._links.append(links)
        super().add(replace(experience, steps=replace(experience.steps, reward=experience.steps.reward + mates_reward)))

    def take(self) -> GroupRollout:
        links = Links.join(self._links)
        self._links = [links]
        rollout = super().take()
        record, mate = (np.searchsorted(rollout.serials, serials) for serials in (links.record, links.mate))
        column = np.arange(len(record)) - np.searchsorted(record, record)
        mates = np.full((len(rollout.records), column.max(initial=-1) + 1), ABSENT, np.int64)
        mates[record, column] = mate
        return GroupRollout(**vars(rollout), mates=mates)

    def _records_to_keep(self, needed: Ids) -> Ids:
        (links,) = self._links
        links = links[np.isin(links.record, needed)]
        self._links = [links]
        return np.union1d(needed, links.mate)
