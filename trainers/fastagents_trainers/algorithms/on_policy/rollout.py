"""The on-policy buffer decides which steps the next update gets, and splits them into trajectories and sequences."""

from dataclasses import dataclass, replace

import numpy as np

from fastagents_trainers.data.experience import Experience, Flags, Ids, Records, Steps

# An update also takes unfinished trajectories and bootstraps them, which keeps data fresh. One shorter than this
# waits for the next update instead, or else many players would shrink every trajectory to a step or two.
SHORTEST_CUT = 32


@dataclass(frozen=True)
class Rollout:
    """Holds the data of one update. Each episode's steps stand together and in order."""

    records: Records
    serials: Ids  # [records], ascending
    steps: Steps  # `record` and `next_record` are indices into `records`
    cut: Flags  # [steps], the last step of a trajectory
    starts: Ids  # [episodes], the index of each episode's first step here
    sequences: Ids  # [sequences, sequence length], step indices; padding repeats the last real step
    real: Flags  # [sequences, sequence length], false for padding
    open_episodes: Ids  # episodes that may have steps in a later rollout

    @property
    def truly_ended(self) -> Flags:
        """Returns a flag for each step, true where no reward can follow."""
        return self.steps.done & ~self.steps.interrupted


class RolloutBuffer:
    """Holds each record once. `size` counts the rows that an update would get, padding included."""

    def __init__(self, buffer_size: int, time_horizon: int, sequence_length: int | None) -> None:
        self._buffer_size = buffer_size
        self._horizon = time_horizon
        self._sequence = sequence_length or 1
        self._recurrent = sequence_length is not None
        self._table: Records | None = None
        self._serials: list[Ids] = []
        self._count = 0
        self._steps: list[Steps] = []
        self._held: dict[int, int] = {}  # steps here of each unfinished episode
        self._waiting: Ids = np.zeros(0, np.int64)
        self.size = 0

    @property
    def full(self) -> bool:
        return self.size > self._buffer_size

    def add(self, experience: Experience) -> None:
        steps = experience.steps
        self._store(experience.records, experience.first_serial + np.arange(len(experience.records)))
        self._steps.append(steps)
        self._waiting = experience.waiting
        episodes, added = np.unique(steps.episode, return_counts=True)
        self._grow(episodes, added, np.isin(episodes, steps.episode[steps.done]))
        if lost := len(experience.abandoned):
            self._grow(experience.abandoned, np.zeros(lost, np.int64), np.ones(lost, np.bool_))

    def take(self) -> Rollout:
        """Hands over every step that is ready, and keeps the rest with the records that they need."""
        assert self._table is not None
        records, serials = self._table[: self._count], np.concatenate(self._serials)
        steps = Steps.join(self._steps)
        steps = steps[np.argsort(steps.episode, kind="stable")]
        episodes, starts, counts = np.unique(steps.episode, return_index=True, return_counts=True)
        offset = np.arange(len(steps)) - np.repeat(starts, counts)
        ready = np.repeat(self._ready(counts, ~np.isin(episodes, list(self._held))), counts)
        taken = offset < ready

        kept = steps[~taken]
        needed = np.concatenate([kept.record, kept.next_record, self._waiting])
        keep = np.searchsorted(serials, self._records_to_keep(needed))
        self._table, self._serials, self._count, self._steps, self.size = None, [], 0, [kept], 0
        self._store(records[keep], serials[keep])
        self._held = dict.fromkeys(self._held, 0)
        self._held.update(zip(*(a.tolist() for a in np.unique(kept.episode, return_counts=True)), strict=True))

        steps, offset, ready = steps[taken], offset[taken], ready[taken]
        steps = replace(
            steps,
            record=np.searchsorted(serials, steps.record),
            next_record=np.searchsorted(serials, steps.next_record),
        )
        cut = (offset == ready - 1) | (offset % self._horizon == self._horizon - 1)
        first = np.flatnonzero(offset % self._horizon % self._sequence == 0)
        last = np.append(first[1:], len(steps))[:, None] - 1
        padded = first[:, None] + np.arange(self._sequence)
        return Rollout(
            records=records,
            serials=serials,
            steps=steps,
            cut=cut,
            starts=np.flatnonzero(offset == 0),
            sequences=np.minimum(padded, last),
            real=padded <= last,
            open_episodes=np.fromiter(self._held, np.int64),
        )

    def _records_to_keep(self, needed: Ids) -> Ids:
        """Returns the serials, ascending, that outlive a `take`, given those that later steps begin or end with."""
        return np.unique(needed)

    def _store(self, records: Records, serials: Ids) -> None:
        end = self._count + len(records)
        if self._table is None or end > len(self._table):
            # Windows commits memory that is never written too. So the table has little to spare, and stays small
            # while the update still holds the last one.
            roomy = max(3 * end // 2, 4 * min(self._buffer_size, 2**16) // 3)
            table = records.blank(end if self._table is None else roomy)
            if self._table is not None:
                table.write(slice(self._count), self._table[: self._count])
            self._table = table
        self._table.write(slice(self._count, end), records)
        self._serials.append(serials)
        self._count = end

    def _grow(self, episodes: Ids, added: Ids, ended: Flags) -> None:
        before = np.array([self._held.pop(episode, 0) for episode in episodes.tolist()], np.int64)
        after = before + added
        self._held.update(zip(episodes[~ended].tolist(), after[~ended].tolist(), strict=True))
        self.size += self._padded(self._ready(after, ended)) - self._padded(self._ready(before, np.zeros_like(ended)))

    def _ready(self, counts: Ids, ended: Flags) -> Ids:
        """Counts how many of each episode's steps an update may take. It never cuts inside a sequence."""
        tail = counts % self._horizon
        held_back = tail % self._sequence if self._recurrent else tail * (tail < SHORTEST_CUT)
        return np.where(ended, counts, counts - held_back)

    def _padded(self, counts: Ids) -> int:
        whole, tail = np.divmod(counts, self._horizon)
        sequences = whole * -(-self._horizon // self._sequence) + -(-tail // self._sequence)
        return int(sequences.sum()) * self._sequence
