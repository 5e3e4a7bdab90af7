"""Holds what agents saw and did, as named columns. Collectors write these, so it never imports torch."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastagents_comms.specs import Observations

Ids = NDArray[np.int64]
Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]
_Table = TypeVar("_Table", bound="Columns")

# An agent that vanished without a last step looks like one that decides rarely. So silent agents are forgotten only
# when a stream has more than CROWD that have each been silent for more than PATIENCE messages.
CROWD = 256
PATIENCE = 10_000


@dataclass(frozen=True)
class Columns:
    """Is the base of tables whose fields are arrays, or tuples of arrays, of one length."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self: _Table, index: slice | NDArray[Any]) -> _Table:
        return type(self)(
            *(tuple(a[index] for a in c) if isinstance(c, tuple) else c[index] for c in vars(self).values())
        )

    def arrays(self) -> list[NDArray[Any]]:
        return [a for column in vars(self).values() for a in (column if isinstance(column, tuple) else (column,))]

    def blank(self: _Table, length: int) -> _Table:
        """Returns an unwritten table with these columns."""

        def like(array: NDArray[Any]) -> NDArray[Any]:
            return np.empty((length, *array.shape[1:]), array.dtype)

        return type(self)(*(tuple(map(like, c)) if isinstance(c, tuple) else like(c) for c in vars(self).values()))

    def write(self: _Table, index: slice | NDArray[Any], rows: _Table) -> None:
        for target, source in zip(self.arrays(), rows.arrays(), strict=True):
            target[index] = source

    @classmethod
    def join(cls: type[_Table], parts: Sequence[_Table]) -> _Table:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(
            *(
                tuple(map(np.concatenate, zip(*c, strict=True))) if isinstance(c[0], tuple) else np.concatenate(c)
                for c in columns
            )
        )


@dataclass(frozen=True)
class Records(Columns):
    """Holds what players reported, in order of arrival, each with the decision that answered it (zeros if `done`).

    A record's serial is its position among all the records of its behavior in this run.
    """

    stream: Ids  # one team of one player, from one reset to the next; ids and groups mean nothing across streams
    message: Ids  # grows with each message of a stream
    agent_id: NDArray[np.int32]
    group_id: NDArray[np.int32]  # 0 for none
    reward: Floats  # earned by the agent's previous decision
    group_reward: Floats
    done: Flags
    interrupted: Flags  # with done: cut off, so the value of `obs` still counts
    obs: Observations
    action_mask: Flags  # [n, sum of branches]
    continuous: Floats  # [n, size], before the clip and scale for Unity
    discrete: Ids  # [n, branches]
    log_probs: Floats  # [n, size + branches]
    memory: Floats  # [n, memory size], before the decision
    version: Ids  # the number of updates behind the weights that decided


@dataclass(frozen=True)
class Steps(Columns):
    """Holds decisions whose outcome is known. Each is one step of `max_steps`."""

    record: Ids  # the serial of the decision
    next_record: Ids  # the serial of the agent's next record
    episode: Ids  # the serial of the episode's first record
    reward: Floats
    group_reward: Floats
    done: Flags
    interrupted: Flags


@dataclass(frozen=True)
class Episodes(Columns):
    """Holds episodes that ended, in the order in which they did."""

    episode: Ids  # as in `Steps`, though an episode whose every decision was non-finite has no step
    last_record: Ids  # the serial of the record that ended it
    length: Ids  # decisions
    reward: NDArray[np.float64]  # the agent's own return
    group_reward: NDArray[np.float64]
    last_reward: Floats  # own and group reward of the last step
    decided: Flags  # neither the agent was interrupted nor is a groupmate still playing


@dataclass(frozen=True)
class Experience:
    """Holds one delivery from a collector, linked to everything before it."""

    first_serial: int
    records: Records
    steps: Steps  # in order of `next_record`
    episodes: Episodes
    waiting: Ids  # the serials of all decisions whose outcome is still to come
    abandoned: Ids  # episodes that a reset, a lost player or a vanished agent has left without an end
