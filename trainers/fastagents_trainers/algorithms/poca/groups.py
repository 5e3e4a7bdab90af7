"""Finds each record's groupmates and what they earn, with array operations whose count does not grow with agents.

A decision stands from its message until its agent's next record. The mates of a decision are the other decisions that
stand in its group at that message. The mates of a terminal record are the members that ended with it, and those that
were playing before it and play on.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastagents_trainers.data.experience import Columns, Experience, Flags, Floats, Ids


@dataclass(frozen=True)
class Links(Columns):
    """Holds one row for each mate of each record, in order of `record`. Both are serials."""

    record: Ids
    mate: Ids


@dataclass(frozen=True)
class _Members(Columns):
    """Holds records that are in a group, in order of `serial`."""

    serial: Ids
    group: Ids  # stream and group id in one number
    agent: NDArray[np.int32]
    message: Ids
    done: Flags
    follows: Flags  # it is not the first of its episode
    reward: Floats
    earned: NDArray[np.float64]  # by its mates, since this decision


class Groups:
    """Tracks one behavior's groups. Between deliveries it holds one row for each member that awaits an outcome."""

    def __init__(self) -> None:
        self._waiting: _Members | None = None

    def add(self, experience: Experience) -> tuple[Links, Floats]:
        """Returns the mates of the new records, and for each new step what the mates earned while it lasted."""
        steps, members = experience.steps, _members(experience)
        if self._waiting is not None:
            members = _Members.join([self._waiting, members])
        mates_reward = np.zeros(len(steps), np.float32)
        if not len(members):
            return Links(members.serial, members.serial), mates_reward

        in_group = np.isin(steps.record, members.serial)
        answered = np.searchsorted(members.serial, steps.record[in_group])
        next_message = experience.records.message[steps.next_record[in_group] - experience.first_serial]
        until = np.where(members.done, members.message, members.message.max() + 1)
        until[answered] = np.minimum(next_message, until[answered])

        own, other = _meetings(members, until, experience.first_serial)
        now = members.message[own]
        earlier = members.message[other] < now
        stands = now < until[other]
        in_play = np.where(members.done[other], members.follows[other], stands & (earlier | members.follows[other]))
        mates = np.flatnonzero(np.where(members.done[own], in_play, stands))
        mates = mates[np.argsort(own[mates], kind="stable")]

        paid = members.reward[own] * (members.follows[own] & earlier)
        members.earned[:] += np.bincount(other, paid, len(members))
        mates_reward[in_group] = members.earned[answered]
        self._waiting = members[np.isin(members.serial, experience.waiting)]
        return Links(members.serial[own[mates]], members.serial[other[mates]]), mates_reward


def _members(experience: Experience) -> _Members:
    records = experience.records
    follows = np.zeros(len(records), np.bool_)
    follows[experience.steps.next_record - experience.first_serial] = True
    return _Members(
        serial=experience.first_serial + np.arange(len(records)),
        group=records.stream << 32 | records.group_id,
        agent=records.agent_id,
        message=records.message,
        done=records.done,
        follows=follows,
        reward=records.reward,
        earned=np.zeros(len(records)),
    )[records.group_id > 0]


def _meetings(members: _Members, until: Ids, first_serial: int) -> tuple[Ids, Ids]:
    """Pairs each new record with those of its group's other agents that span its message, both ends included."""
    origin = np.unique(members.group, return_inverse=True)[1] * (until.max() + 1)
    moment = origin + members.message
    new = np.flatnonzero(members.serial >= first_serial)
    new = new[np.argsort(moment[new], kind="stable")]
    first = np.searchsorted(moment[new], moment)
    counts = np.searchsorted(moment[new], origin + until, side="right") - first
    other = np.repeat(np.arange(len(members)), counts)
    own = new[np.arange(len(other)) + (first + counts - np.cumsum(counts))[other]]
    apart = members.agent[own] != members.agent[other]
    return own[apart], other[apart]
