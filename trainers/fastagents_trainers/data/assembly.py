"""Links each decision to its agent's next record, with array operations whose count does not grow with agents."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fastagents_comms.specs import HUGE

from .experience import CROWD, PATIENCE, Columns, Episodes, Experience, Flags, Ids, Records, Steps
from .gaps import Gaps


@dataclass(frozen=True)
class _Marks(Columns):
    """Holds a record's place in its episode. The totals run up to and including the record."""

    agent: Ids  # stream and agent id in one number
    group: Ids  # stream and group id in one number, or 0
    message: Ids
    serial: Ids
    done: Flags
    episode: Ids
    length: Ids
    reward: NDArray[np.float64]
    group_reward: NDArray[np.float64]


class Assembler:
    """Turns one behavior's records into steps. Between deliveries it holds a mark for each waiting agent."""

    def __init__(self, gamma: float = 1.0) -> None:
        """`gamma` discounts the rewards that follow a non-finite record."""
        self._waiting: _Marks | None = None
        self._serial = 0
        self._gaps = Gaps(gamma)
        self._largest_reward = 1.0  # in size, among those that were not huge
        self._longest_wait = 0  # in messages, after which an agent has come back

    def open_streams(self) -> list[int]:
        return [] if self._waiting is None else np.unique(self._waiting.agent >> 32).tolist()

    def add(self, records: Records, closed_streams: Sequence[int] = (), non_finite: Flags | None = None) -> Experience:
        """Links these records. `closed_streams` end after them, and their unanswered decisions never become steps.

        A `non_finite` record counts in its episode like any other, but nothing is learnt from its observations.
        """
        first_serial = self._serial
        self._serial += len(records)
        records = self._capped(records)
        marks = _mark(records, first_serial)
        if self._waiting is not None:
            marks = _Marks.join([self._waiting, marks])
        marks = marks[np.argsort(marks.agent, kind="stable")]

        # A run is the part of one episode that is in `marks`. Only its head can be from an earlier delivery.
        follows = np.zeros(len(marks), np.bool_)
        follows[1:] = (marks.agent[1:] == marks.agent[:-1]) & ~marks.done[:-1]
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
            episode=ended.episode,
            last_record=ended.serial,
            length=ended.length,
            reward=ended.reward,
            group_reward=ended.group_reward,
            last_reward=(steps.reward + steps.group_reward)[steps.done],
            decided=~steps.interrupted[steps.done] & ~_mate_plays_on(ended, marks.message[heads], latest),
        )
        closed = np.isin(latest.agent >> 32, closed_streams) if closed_streams else np.zeros(len(latest), np.bool_)
        waits = marks.message[outcomes] - marks.message[outcomes - 1]
        self._longest_wait = int(waits.max(initial=self._longest_wait))
        closed |= _vanished(latest, max(PATIENCE, 2 * self._longest_wait))
        self._waiting = latest[~latest.done & ~closed]
        abandoned = latest.episode[~latest.done & closed]
        experience = Experience(first_serial, records, steps, episodes, self._waiting.serial, abandoned)
        return self._gaps.bridge(experience, non_finite)

    def _capped(self, records: Records) -> Records:
        """Gives each huge reward the size of the largest ordinary one so far, and at least 1."""
        rewards = np.stack([records.reward, records.group_reward])
        sizes = np.abs(rewards)
        ordinary = sizes < HUGE
        self._largest_reward = float(sizes.max(initial=self._largest_reward, where=ordinary))
        if ordinary.all():
            return records
        reward, group_reward = rewards.clip(-self._largest_reward, self._largest_reward)
        return replace(records, reward=reward, group_reward=group_reward)


def _vanished(latest: _Marks, patience: int) -> Flags:
    """Flags each run, in order of agent, whose agent is one of a crowd that was silent for `patience` messages."""
    if len(latest) <= CROWD:
        return np.zeros(len(latest), np.bool_)
    _, starts, stream = np.unique(latest.agent >> 32, return_index=True, return_inverse=True)
    silent = ~latest.done & (np.maximum.reduceat(latest.message, starts)[stream] - latest.message > patience)
    return np.asarray(silent & (np.bincount(stream, silent) > CROWD)[stream])


def _mark(records: Records, first_serial: int) -> _Marks:
    """Returns marks as if each record began an episode."""
    count = len(records)
    serial = np.arange(first_serial, first_serial + count)
    stream = records.stream << 32
    return _Marks(
        agent=stream | records.agent_id.astype(np.uint32),
        group=np.where(records.group_id > 0, stream | records.group_id, 0),
        message=records.message,
        serial=serial,
        done=records.done,
        episode=serial,
        length=np.zeros(count, np.int64),
        reward=np.zeros(count),
        group_reward=np.zeros(count),
    )


def _mate_plays_on(ended: _Marks, first_message: Ids, latest: _Marks) -> Flags:
    """Flags each ended episode whose group has a run that began before that message and did not end with it."""
    if not ended.group.any():
        return np.zeros(len(ended), np.bool_)
    group, message = ended.group[:, None], ended.message[:, None]
    spans = (first_message < message) & (~latest.done | (latest.message > message))
    return np.asarray(((latest.group == group) & (group != 0) & spans).any(axis=1))
