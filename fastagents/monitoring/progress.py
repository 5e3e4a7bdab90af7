"""A run at one moment. Its fields are the keys of `run_logs/progress.json`."""

from dataclasses import dataclass
from typing import Literal

FORMAT_VERSION = 1

State = Literal["starting", "waiting", "training", "saving", "finished", "stopped", "failed"]


@dataclass(frozen=True, slots=True)
class Point:
    step: int
    reward: float


@dataclass(frozen=True, slots=True)
class BehaviorProgress:
    name: str
    step: int
    max_steps: int
    steps_per_s: float = 0.0
    seconds_left: float | None = None
    reward: float | None = None
    elo: float | None = None
    history: tuple[Point, ...] = ()
    model: str | None = None


@dataclass(frozen=True, slots=True)
class LessonProgress:
    parameter: str
    number: int  # from 0
    name: str
    count: int


@dataclass(frozen=True, slots=True)
class Finding:
    """Says what the diagnosis has noticed. `run_logs/diagnosis.json` has the same keys."""

    kind: str
    behavior: str
    step: int
    evidence: str
    advice: str


@dataclass(frozen=True, slots=True)
class Progress:
    state: State = "starting"
    message: str = ""
    players: int = 0
    limit: str | None = None
    lessons: tuple[LessonProgress, ...] = ()
    behaviors: tuple[BehaviorProgress, ...] = ()
    findings: tuple[Finding, ...] = ()
