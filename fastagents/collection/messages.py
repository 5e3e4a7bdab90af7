"""Everything that crosses between the supervisor and its collectors."""

from dataclasses import dataclass

from fastagents_comms.agents import Brain
from fastagents_comms.conversation import Hello
from fastagents_comms.players import Launch, RestartLimits
from fastagents_comms.side_channels import Stat
from fastagents_trainers.experience import Records


@dataclass(frozen=True, slots=True)
class SeatPlan:
    worker: int
    port: int
    seed: int
    launch: Launch | None  # None: the editor, which the user starts


@dataclass(frozen=True, slots=True)
class CollectorPlan:
    index: int
    seats: tuple[SeatPlan, ...]
    seed: int
    num_areas: int
    image_layout: str
    engine_settings: bytes  # side-channel frames
    parameters: bytes
    timeout_s: float | None
    restart_limits: RestartLimits


# Commands, from the supervisor.


@dataclass(frozen=True, slots=True)
class Policy:
    """From now on the agents of these keys act with this model."""

    keys: tuple[str, ...]
    brain: Brain  # the shapes that the model was built for
    model: bytes  # the acting graph
    version: int
    deterministic: bool
    record: bool  # false for a self-play opponent


@dataclass(frozen=True, slots=True)
class Allow:
    """Answer this behavior's agents until `limit` decisions have been recorded in all, and deliver every `chunk`."""

    behavior: str
    limit: int
    chunk: int
    settled: int | None = None  # in lock step: once it has made more deliveries than this, no player is answered


@dataclass(frozen=True, slots=True)
class SetParameters:
    frames: bytes


@dataclass(frozen=True, slots=True)
class Reset:
    """Restart every agent in every player."""


@dataclass(frozen=True, slots=True)
class Stop:
    pass


Command = Policy | Allow | SetParameters | Reset | Stop

# Events, from a collector.


@dataclass(frozen=True, slots=True)
class Listening:
    pass


@dataclass(frozen=True, slots=True)
class Connected:
    worker: int
    hello: Hello


@dataclass(frozen=True, slots=True)
class Met:
    """Brains that have no policy yet. Their player waits for one."""

    brains: tuple[Brain, ...]
    package_version: str


@dataclass(frozen=True, slots=True)
class Delivery:
    collector: int
    behavior: str
    opponent_decisions: int
    records: Records | None = None
    closed_streams: tuple[int, ...] = ()
    messages: int = 0  # these three describe `records`
    decisions: int = 0
    entropy: float = 0.0


@dataclass(frozen=True, slots=True)
class GameStats:
    stats: list[Stat]


@dataclass(frozen=True, slots=True)
class Restarting:
    worker: int
    reason: str


@dataclass(frozen=True, slots=True)
class EditorLeft:
    pass


@dataclass(frozen=True, slots=True)
class Ended:
    """The run cannot go on."""

    reason: str
    failed: bool = True  # false when the game quit by itself


Event = Listening | Connected | Met | Delivery | GameStats | Restarting | EditorLeft | Ended
