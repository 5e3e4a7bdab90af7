"""Links each decision to its agent's next record, with array operations whose count does not grow with agents."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastagents_trainers.experience import Columns, Episodes, Experience, Flags, Ids, Records, Steps


@dataclass(frozen=True)
class _Marks(Columns):
    """A record's place in its episode. The totals run up to and including the record."""

    agent: Ids  # stream and agent id in one number
    group: Ids  # stream and group id in one number, or 0
    message: Ids
    serial: Ids
    done: Flags
    spoilt: Flags
    episode: Ids
    length: Ids
    reward: NDArray[np.float64]
    group_reward: NDArray[np.float64]


class Assembler:
    """One per behavior. Between deliveries it holds one mark for each agent that waits for an outcome."""

    def __init__(self) -> None:
        self._waiting: _Marks | None = None
        self._serial = 0

    def open_streams(self) -> list[int]:
        return [] if self._waiting is None else np.unique(self._waiting.agent >> 32).tolist()

    def add(self, records: Records, closed_streams: Sequence[int] = (), spoilt: Flags | None = None) -> Experience:
        """`closed_streams` end after these records; their unanswered decisions never become steps.

        Nor does a `spoilt` record begin or end a step: it abandons its agent's episode.
        """
        first_serial = self._serial
        self._serial += len(records)
        marks = _mark(records, first_serial, np.zeros_like(records.done) if spoilt is None else spoilt)
        if self._waiting is not None:
            marks = _Marks.join([self._waiting, marks])
        marks = marks[np.argsort(marks.agent, kind="stable")]

        # A run is the part of one episode that is in `marks`. Only its head can be from an earlier delivery.
        follows = np.zeros(len(marks), np.bool_)
        follows[1:] = (marks.agent[1:] == marks.agent[:-1]) & ~marks.done[:-1] & ~marks.spoilt[1:]
        heads = np.flatnonzero(~follows)
        tails = np.append(heads, len(marks))[1:] - 1
        run = np.cumsum(~follows) - 1

        outcomes = np.flatnonzero(follows)
        outcomes = outcomes[np.argsort(marks.serial[outcomes])]
        at = marks.serial[outcomes] - first_serial
        steps = Steps(
            record=marks.serial[outcomes - 1],
            next_record=marks.serial[outcomes],
            episode=marks.episode[heads][run[outcomes]],
            reward=records.reward[at],
            group_reward=records.group_reward[at],
            done=records.done[at],
            interrupted=records.interrupted[at] & records.done[at],
        )

        latest = marks[tails]
        latest.episode[:] = marks.episode[heads]
        latest.length[:] = marks.length[heads] + tails - heads
        latest.reward[:] = marks.reward[heads] + np.bincount(run[outcomes], steps.reward, len(heads))
        latest.group_reward[:] = marks.group_reward[heads] + np.bincount(run[outcomes], steps.group_reward, len(heads))

        ended = latest[run[outcomes[steps.done]]]
        episodes = Episodes(
            length=ended.length,
            reward=ended.reward,
            group_reward=ended.group_reward,
            last_reward=(steps.reward + steps.group_reward)[steps.done],
            decided=~steps.interrupted[steps.done] & ~_mate_plays_on(ended, marks.message[heads], latest),
        )
        closed = np.isin(latest.agent >> 32, closed_streams) if closed_streams else np.zeros(len(latest), np.bool_)
        closed[:-1] |= latest.agent[1:] == latest.agent[:-1]  # a spoilt record came next
        self._waiting = latest[~latest.done & ~closed]
        abandoned = latest.episode[~latest.done & closed]
        return Experience(first_serial, records, steps, episodes, self._waiting.serial, abandoned)


def _mark(records: Records, first_serial: int, spoilt: Flags) -> _Marks:
    """Marks as if each record began an episode."""
    count = len(records)
    serial = np.arange(first_serial, first_serial + count)
    stream = records.stream << 32
    return _Marks(
        agent=stream | records.agent_id.astype(np.uint32),
        group=np.where(records.group_id > 0, stream | records.group_id, 0),
        message=records.message,
        serial=serial,
        done=records.done | spoilt,
        spoilt=spoilt,
        episode=serial,
        length=np.zeros(count, np.int64),
        reward=np.zeros(count),
        group_reward=np.zeros(count),
    )


def _mate_plays_on(ended: _Marks, first_message: Ids, latest: _Marks) -> Flags:
    """For each ended episode: had a run of its group begun before that message, and not ended with it?"""
    if not ended.group.any():
        return np.zeros(len(ended), np.bool_)
    group, message = ended.group[:, None], ended.message[:, None]
    spans = (first_message < message) & (~latest.done | (latest.message > message))
    return np.asarray(((latest.group == group) & (group != 0) & spans).any(axis=1))
