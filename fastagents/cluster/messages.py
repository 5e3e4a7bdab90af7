"""What crosses between the learner, the driver and the hosts, around the collectors' own commands and events."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fastagents.collection.messages import CollectorPlan, Command
from fastagents.config import RunOptions


@dataclass(frozen=True, slots=True)
class Job:
    options: RunOptions
    seed: int
    logs: str  # run_logs, on the learner's machine. Text, since one system cannot unpickle the paths of another

    @property
    def log_folder(self) -> Path:
        return Path(self.logs)


@dataclass(frozen=True, slots=True)
class CommandBatch:
    """Commands that take effect together, in each of these collectors."""

    commands: Sequence[Command]
    collectors: Sequence[int]
    sent_s: float  # on the learner's clock


Instruction = CollectorPlan | CommandBatch  # a plan means: start this collector


@dataclass(frozen=True, slots=True)
class LogPiece:
    name: str
    offset: int  # 0 starts the file anew
    data: bytes


@dataclass(frozen=True, slots=True)
class PackedEvents:
    """A host's events, which the driver passes on unopened."""

    host: int
    events: bytes  # a pickled list


@dataclass(frozen=True, slots=True)
class HostChanged:
    host: int
    name: str
    players: int
    lost: bool = False
