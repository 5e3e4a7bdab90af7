"""Holds one behavior's records in a collector until a batch is due, with the credit for collecting more."""

from dataclasses import fields
from itertools import accumulate, chain
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastagents.collection.messages import Credit, Lineup, SampleBatch, Stream
from fastagents.collection.policies import Decisions
from fastagents.collection.quarantine import Quarantine
from fastagents_comms.agents import AgentRows
from fastagents_trainers.data.experience import Flags, Records


class ChunkBuffer:
    """Appending costs a few list operations; the columns are built once per batch."""

    def __init__(self, collector: int, behavior: str, quarantine: Quarantine) -> None:
        self.quarantine = quarantine
        self._collector = collector
        self.credit = Credit(behavior, limit=0, chunk=1, settled=-1)
        self._batches = 0
        self._recorded = 0
        self._messages = 0
        self._entropy = 0.0  # of the latest decisions that were delivered
        self.opponent_decisions = 0
        self._lineup: Lineup = frozenset()
        self._no_decisions: Decisions | None = None  # empty columns of the right widths, once those are known
        self._open()

    def _open(self) -> None:
        self._rows: list[AgentRows] = []
        self._streams: list[Stream] = []
        self._non_finite: dict[int, Flags] = {}  # by position in `_rows`
        self._decisions: list[Decisions] = []
        self._versions: list[int] = []
        self._lineups = {0: self._lineup}  # by the position in `_rows` from which each is in force
        self._undelivered = 0
        self.closed_streams: list[int] = []

    @property
    def may_decide(self) -> bool:
        return self._recorded < self.credit.limit

    @property
    def awaits_verdict(self) -> bool:
        """Is true before the first credit, and in lock step after each batch."""
        return self.credit.settled is not None and self._batches > self.credit.settled

    @property
    def due(self) -> bool:
        return max(self._undelivered, self.opponent_decisions) >= self.credit.chunk

    @property
    def has_leftovers(self) -> bool:
        return bool(self._rows or self.opponent_decisions)

    def note_lineup(self, lineup: Lineup) -> None:
        if lineup != self._lineup:
            self._lineup = self._lineups[len(self._rows)] = lineup

    def add_rows(self, stream: Stream, rows: AgentRows, non_finite: Flags | None) -> None:
        if non_finite is not None:
            self._non_finite[len(self._rows)] = non_finite
        self._rows.append(rows)
        self._streams.append(stream)

    def add_decisions(self, decisions: Decisions, version: int) -> None:
        """Decisions must come in the order in which their rows were added."""
        self._decisions.append(decisions)
        self._versions.append(version)
        self._recorded += len(decisions.entropy)
        self._undelivered += len(decisions.entropy)

    def deliver(self, *, last: bool = False) -> SampleBatch:
        """The ends of episodes wait for the next decision, unless this is the `last` batch."""
        if last and self._rows and not self._decisions and self._no_decisions:
            self.add_decisions(self._no_decisions, 0)
        self._batches += 1
        opponents, self.opponent_decisions = self.opponent_decisions, 0
        if not self._decisions:
            return SampleBatch(self._collector, self.credit.behavior, opponents)
        if self._undelivered:
            self._entropy = float(np.concatenate([d.entropy for d in self._decisions]).mean())
        starts = [0, *accumulate(len(rows.done) for rows in self._rows)] if len(self._lineups) > 1 else [0]
        batch = SampleBatch(
            self._collector,
            self.credit.behavior,
            opponents,
            records=self._records(),
            non_finite=self._non_finite_records(),
            streams=tuple(set(self._streams)),
            closed_streams=tuple(self.closed_streams),
            lineups=tuple((starts[at], lineup) for at, lineup in self._lineups.items()),
            messages=len(self._rows),
            decisions=self._undelivered,
            entropy=self._entropy,
        )
        self._no_decisions = self._no_decisions or Decisions(
            **{column.name: getattr(self._decisions[0], column.name)[:0].copy() for column in fields(Decisions)}
        )
        self._messages += len(self._rows)
        self._open()
        return batch

    def _non_finite_records(self) -> Flags | None:
        if not self._non_finite:
            return None
        return np.concatenate(
            [self._non_finite.get(at, np.zeros(len(rows.done), np.bool_)) for at, rows in enumerate(self._rows)]
        )

    def _records(self) -> Records:
        rows, decisions = self._rows, self._decisions
        counts = [len(message.done) for message in rows]

        def scalars(name: str, dtype: type) -> NDArray[Any]:
            return np.fromiter(chain.from_iterable(map(attrgetter(name), rows)), dtype, sum(counts))

        done = scalars("done", np.bool_)

        def spread(decided: NDArray[Any]) -> NDArray[Any]:
            if len(decided) == len(done):
                return decided
            column = np.zeros((len(done), *decided.shape[1:]), decided.dtype)
            column[~done] = decided
            return column

        return Records(
            stream=np.repeat(np.array([stream.number for stream in self._streams], np.int64), counts),
            message=np.repeat(self._messages + np.arange(len(rows), dtype=np.int64), counts),
            agent_id=scalars("agent_id", np.int32),
            group_id=scalars("group_id", np.int32),
            reward=scalars("reward", np.float32),
            group_reward=scalars("group_reward", np.float32),
            done=done,
            interrupted=scalars("interrupted", np.bool_),
            obs=tuple(map(np.concatenate, zip(*(message.obs for message in rows), strict=True))),
            action_mask=np.concatenate([message.action_mask for message in rows]),
            continuous=spread(np.concatenate([d.continuous for d in decisions])),
            discrete=spread(np.concatenate([d.discrete for d in decisions])),
            log_probs=spread(np.concatenate([d.log_probs for d in decisions])),
            memory=spread(np.concatenate([d.memory for d in decisions])),
            version=spread(np.repeat(np.array(self._versions, np.int64), [len(d.entropy) for d in decisions])),
        )
