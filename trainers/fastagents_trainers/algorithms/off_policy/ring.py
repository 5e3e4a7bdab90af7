"""Tracks which slot holds which record, and which steps may be sampled. The data itself is in the store."""

from typing import NamedTuple

import numpy as np

from fastagents_trainers.data.experience import Ids, Steps

NONE = -1


class Queue:
    """Holds the newest `capacity` numbers."""

    def __init__(self, capacity: int) -> None:
        self._items = np.empty(capacity, np.int64)
        self._first = self._end = 0

    def __len__(self) -> int:
        return self._end - self._first

    def __getitem__(self, age_ranks: Ids) -> Ids:
        return self._items[(age_ranks + self._first) % len(self._items)]

    def push(self, items: Ids) -> None:
        self._items[np.arange(self._end, self._end + len(items)) % len(self._items)] = items
        self._end += len(items)

    def pop(self, count: int) -> Ids:
        items = self[np.arange(count)]
        self._first += count
        return items


class Insertion(NamedTuple):
    serials: Ids  # of the records that are new to the ring
    slots: Ids  # where they go
    steps: Ids  # the slot of each step's decision


class Ring:
    """Holds the newest `capacity` steps. A step is known by the slot of its decision's record.

    A slot is free again only when no step and no waiting agent refers to it, so an agent that decides rarely loses
    nothing to those that decide often. Each episode is split into sequences from its start.
    """

    def __init__(self, capacity: int, slots: int, sequence_length: int, repeats_interrupted: bool = False) -> None:
        self.capacity, self.sequence_length = capacity, sequence_length
        self.used = 0  # no slot from here on has ever been written
        self.next = np.empty(slots, np.int64)  # the slot of the agent's next record, or NONE while there is no step
        self.place = np.empty(slots, np.int64)  # the number of decisions before this one in its episode
        self.steps = Queue(capacity)
        self._repeats_interrupted = repeats_interrupted
        self._starts = Queue(capacity if sequence_length > 1 else 1)
        self._references = np.zeros(slots, np.int8)
        self._free = np.empty(slots, np.int64)
        self._free_count = 0
        self._waiting_serials = self._waiting_slots = np.empty(0, np.int64)

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def slots(self) -> int:
        return len(self.next)

    def add(self, first_serial: int, delivered: Steps, waiting: Ids) -> Insertion:
        """Keeps the last `capacity` steps. The slots grow if episodes are shorter than was provided for."""
        steps = delivered[-self.capacity :]
        self._evict(max(0, len(self) + len(steps) - self.capacity))
        outcome = steps.next_record
        if self._repeats_interrupted:
            outcome = np.where(steps.interrupted, steps.record, outcome)
        wanted = np.unique(np.concatenate((steps.record, outcome, waiting)))
        serials = wanted[wanted >= first_serial]
        slots = self._allocate(len(serials))
        known_serials = np.concatenate((self._waiting_serials, serials))
        known_slots = np.concatenate((self._waiting_slots, slots))

        def slots_of(some: Ids) -> Ids:
            return known_slots[np.searchsorted(known_serials, some)]

        decisions, outcomes = slots_of(steps.record), slots_of(outcome)
        if self.sequence_length > 1:
            kept = np.isin(delivered.next_record, serials)
            self.place[slots_of(delivered.next_record[kept])] = self._places(delivered, first_serial)[kept] + 1
        self._link(decisions, outcomes)
        were_waiting = self._waiting_slots
        self._waiting_serials = np.sort(waiting)
        self._waiting_slots = slots_of(self._waiting_serials)
        self._references[self._waiting_slots] += 1
        self._release(were_waiting)
        return Insertion(serials, slots, decisions)

    def restore(self, decisions: Ids, outcomes: Ids, places: Ids) -> None:
        """Fills an empty ring with steps whose records are in the first slots."""
        self._allocate(int(max(decisions.max(), outcomes.max())) + 1)
        self.place[decisions] = places
        self._link(decisions, outcomes)

    def draw(self, rng: np.random.Generator, count: int) -> Ids:
        """Returns the first steps of `count` sequences, drawn uniformly and with replacement."""
        queue = self._starts if len(self._starts) else self.steps
        return queue[rng.integers(len(queue), size=count)]

    def draw_recent(self, rng: np.random.Generator, count: int, steps: int) -> Ids:
        """Draws as `draw` does from the newest `steps`, with a chance that falls in a straight line with age."""
        queue = self._starts if len(self._starts) else self.steps
        window = max(1, len(queue) * min(steps, len(self)) // len(self))
        return queue[len(queue) - 1 - rng.integers(window, size=(2, count)).min(0)]

    def follow(self, first: Ids, length: int) -> Ids:
        """Returns [3, sequences, length]: each step's slot, its next record's, and 1 unless it is padding.

        Padding repeats the last step of a sequence whose episode ends, or has not gone on yet.
        """
        rows = np.ones((3, len(first), length), np.int64)
        step, real = first, np.ones(len(first), np.bool_)
        for time in range(length):
            outcome = self.next[step]
            rows[0, :, time], rows[1, :, time], rows[2, :, time] = step, outcome, real
            if time + 1 < length:
                real = (self.next[outcome] != NONE) & (outcome != step)
                step = np.where(real, outcome, step)
        return rows

    def _link(self, decisions: Ids, outcomes: Ids) -> None:
        self.next[decisions] = outcomes
        self._references[decisions] += 1
        np.add.at(self._references, outcomes, 1)
        self.steps.push(decisions)
        if self.sequence_length > 1:
            self._starts.push(decisions[self.place[decisions] % self.sequence_length == 0])

    def _places(self, steps: Steps, first_serial: int) -> Ids:
        """Returns each step's place in its episode, whose first step here either begins it or was waiting."""
        before, waited = np.zeros(len(steps), np.int64), steps.record < first_serial
        before[waited] = self.place[self._waiting_slots[np.searchsorted(self._waiting_serials, steps.record[waited])]]
        order = np.argsort(steps.episode, kind="stable")
        head = np.searchsorted(steps.episode[order], steps.episode[order])
        places = np.empty_like(order)
        places[order] = before[order[head]] + np.arange(len(order)) - head
        return places

    def _evict(self, count: int) -> None:
        decisions = self.steps.pop(count)
        if self.sequence_length > 1:
            self._starts.pop(int(np.count_nonzero(self.place[decisions] % self.sequence_length == 0)))
        self._release(np.concatenate((decisions, self.next[decisions])))

    def _release(self, slots: Ids) -> None:
        np.subtract.at(self._references, slots, 1)
        freed = np.unique(slots[self._references[slots] == 0])
        self._free[self._free_count : self._free_count + len(freed)] = freed
        self._free_count += len(freed)

    def _allocate(self, count: int) -> Ids:
        """Hands out freed slots first, so that memory which is never needed is never touched."""
        reused = min(count, self._free_count)
        self._free_count -= reused
        untouched = np.arange(self.used, self.used + count - reused)
        slots = np.concatenate((self._free[self._free_count : self._free_count + reused], untouched))
        self.used += len(untouched)
        if self.used > self.slots:
            more = (0, self.used + self.used // 4 - self.slots)
            self.next, self.place, self._free = (np.pad(a, more) for a in (self.next, self.place, self._free))
            self._references = np.pad(self._references, more)
        self.next[slots], self.place[slots] = NONE, 0
        return slots
