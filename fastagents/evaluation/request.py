"""What the user asks of an evaluation or a tournament."""

from dataclasses import dataclass
from pathlib import Path

from fastagents.config import RunOptions


@dataclass(frozen=True, slots=True)
class Request:
    sources: tuple[str, ...]
    options: RunOptions  # names the game, and holds the parameters that the user set
    count: int  # episodes or games, for each model
    max_length: int  # of an episode, in decisions
    levels: Path | None = None  # the folder for easy, medium and hard models
