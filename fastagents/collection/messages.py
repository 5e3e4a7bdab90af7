"""Everything that crosses between the supervisor and its collectors."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from fastagents_comms.agents import Brain
from fastagents_comms.channels import Outgoing
from fastagents_comms.conversation import Hello
from fastagents_comms.players import Launch, RestartLimits
from fastagents_comms.session import GameSettings
from fastagents_comms.side_channels import Stat
from fastagents_trainers.data.experience import Flags, Records

STREAM_STRIDE = 1024  # collector i numbers its streams i, i + 1024, and so on


def collector_of(stream: int) -> int:
    return stream % STREAM_STRIDE


class Stream(NamedTuple):
    """The records of one team of one behavior in one player, from one reset to the next."""

    number: int  # as in `Records.stream`
    player: int
    team: int


@dataclass(frozen=True, slots=True)
class PlayerPlan:
    worker: int
    port: int
    seed: int
    launch: Launch | None  # None: the editor, which the user starts. In a cluster, its node fills it in


@dataclass(frozen=True, slots=True)
class PlayerGroup:
    """The players of one collector."""

    players: tuple[PlayerPlan, ...]
    loading_at_once: int
    host: int = -1


def deal(players: Sequence[PlayerPlan], collectors: int, loading_at_once: int, host: int = -1) -> list[PlayerGroup]:
    return [PlayerGroup(tuple(players[index::collectors]), loading_at_once, host) for index in range(collectors)]


@dataclass(frozen=True, slots=True)
class CollectorPlan:
    index: int
    players: tuple[PlayerPlan, ...]
    seed: int
    game: GameSettings
    parameters: bytes  # side-channel frames
    timeout_s: float | None
    restart_limits: RestartLimits
    loading_at_once: int = 2
    bind: str | None = None  # an address to serve besides loopback
    use_grpcio: bool = False
    holds_play: bool = False  # the editor waits for `Begin` at each Play, and is stopped if its agents have changed
    channels: frozenset[bytes] = frozenset()  # the ids of the users' side channels. With any, players await `Begin`
    host: int = -1  # in a cluster, the number of the process that starts it
    pause_s: float = 0.0  # before its players start, when it replaces a lost collector


# Commands, from the supervisor.


@dataclass(frozen=True, slots=True, eq=False)
class Weights:
    """In place of an acting graph, for a network that the learner's process runs."""

    serial: int
    behavior: str
    arrays: dict[str, NDArray[Any]]
    memory_size: int


@dataclass(frozen=True, slots=True)
class UnityModel:
    """In place of an acting graph, the file that Unity loads."""

    data: bytes
    version: int  # of its format
    in_barracuda: bool  # the game's package would run it in Barracuda


@dataclass(frozen=True, slots=True)
class SetPolicy:
    """From now on the agents of these keys act with this model."""

    keys: tuple[str, ...]
    brain: Brain  # the shapes that the model was built for
    model: bytes | Weights | UnityModel  # as bytes, the acting graph
    version: int
    deterministic: bool
    record: bool  # false for a self-play opponent
    snapshot: int | None = None  # under self-play, whose weights these are


class Side(NamedTuple):
    """Says who acts for one team of one behavior."""

    key: str
    snapshot: int | None
    learns: bool


Lineup = frozenset[Side]  # all the policies that a collector has in force at one moment


@dataclass(frozen=True, slots=True)
class Credit:
    """Answer this behavior's agents until `limit` decisions have been recorded in all, in batches of `chunk`."""

    behavior: str
    limit: int
    chunk: int
    settled: int | None = None  # in lock step: once it has sent more batches than this, no player is answered


@dataclass(frozen=True, slots=True)
class SetParameters:
    frames: bytes


@dataclass(frozen=True, slots=True)
class Reset:
    """Restart every agent in every player."""


@dataclass(frozen=True, slots=True)
class Begin:
    """Let a player start its agents, in answer to `PlayPressed` or `PlayerReady`."""

    engine_settings: bytes  # side-channel frames, which beat those of the plan
    worker: int = 0
    messages: tuple[Outgoing, ...] = ()  # as in `ToPlayers`, and for this player too


@dataclass(frozen=True, slots=True)
class ToPlayers:
    """Send these messages of the users' side channels to the players that have begun."""

    messages: tuple[Outgoing, ...]


@dataclass(frozen=True, slots=True)
class AddPlayers:
    players: tuple[PlayerPlan, ...]


@dataclass(frozen=True, slots=True)
class Stop:
    quit_s: float = 20.0  # how long a player may take to quit
    ends_run: bool = True  # false for a collector whose last player was retired


Command = SetPolicy | Credit | SetParameters | Reset | Begin | ToPlayers | AddPlayers | Stop

# Events, from a collector or its transport.


@dataclass(frozen=True, slots=True)
class Listening:
    pass


@dataclass(frozen=True, slots=True)
class Connected:
    worker: int
    hello: Hello


@dataclass(frozen=True, slots=True)
class NewBehaviors:
    """Brains that have no policy yet. Their player waits for one."""

    brains: tuple[Brain, ...]
    package_version: str
    in_groups: frozenset[str] = frozenset()  # the behaviors whose first agents belong to a group


@dataclass(frozen=True, slots=True)
class SampleBatch:
    """What one collector has recorded of one behavior since its last batch."""

    collector: int
    behavior: str
    opponent_decisions: int
    records: Records | None = None
    non_finite: Flags | None = None  # the records whose observations held NaN, infinity or a huge number
    streams: tuple[Stream, ...] = ()  # those of `records`
    closed_streams: tuple[int, ...] = ()
    lineups: tuple[tuple[int, Lineup], ...] = ()  # each with the row of `records` from which it was in force
    messages: int = 0  # these three describe `records`
    decisions: int = 0
    entropy: float = 0.0
    cpu_s: float = field(default_factory=time.process_time, compare=False)  # the collector's, in all


@dataclass(frozen=True, slots=True)
class GameStats:
    stats: list[Stat]


@dataclass(frozen=True, slots=True)
class Restarting:
    worker: int
    reason: str
    pause_s: float


@dataclass(frozen=True, slots=True)
class Retired:
    """This player is not started again. The run goes on while it has another."""

    worker: int
    reason: str
    failed: bool = True  # false when the game quit by itself


@dataclass(frozen=True, slots=True)
class Flushed:
    """A collector that is stopping has sent its last records."""

    collector: int


@dataclass(frozen=True, slots=True)
class Notice:
    """A line for the console."""

    text: str
    level: int = logging.INFO


@dataclass(frozen=True, slots=True)
class CollectorLost:
    collector: int
    with_node: bool = False  # then its players come back as `Assigned`, if a node has capacity
    exit_code: int | None = None  # if it is known. A signal's number is negative


@dataclass(frozen=True, slots=True)
class Assigned:
    """A cluster has given these players a node."""

    groups: tuple[PlayerGroup, ...]


@dataclass(frozen=True, slots=True)
class PlayPressed:
    """The editor has connected, and waits for `Begin`."""


@dataclass(frozen=True, slots=True)
class PlayerReady:
    """A build has connected, and waits for `Begin`."""

    worker: int


@dataclass(frozen=True, slots=True)
class FromPlayer:
    """A step's frames on the users' side channels, and the first frame on a channel that nobody reads."""

    worker: int
    frames: bytes


@dataclass(frozen=True, slots=True)
class GameChanged:
    """The editor was told to stop, because these agents no longer fit their policy."""

    before: Brain
    now: Brain


@dataclass(frozen=True, slots=True)
class EditorLeft:
    crashed: bool = False


@dataclass(frozen=True, slots=True)
class Ended:
    """The run cannot go on."""

    reason: str
    failed: bool = True  # false when the game quit by itself


Event = (
    Listening
    | Connected
    | NewBehaviors
    | SampleBatch
    | GameStats
    | Restarting
    | Retired
    | Flushed
    | Notice
    | CollectorLost
    | Assigned
    | PlayPressed
    | PlayerReady
    | FromPlayer
    | GameChanged
    | EditorLeft
    | Ended
)
