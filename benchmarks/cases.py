"""The races of docs/performance.md. Configs and scenes are those of the stand-in player."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Case:
    config: str
    scene: str
    players: int = 4
    step_ms: float = 0  # each player's mean sleep per step, in place of Unity's own work
    changes: dict[str, Any] = field(default_factory=dict)  # laid over every behavior of the config, for both trainers


SPEED = {
    "ball": Case("ball", "ball"),
    "car": Case("car", "ball"),
    "walker": Case("walker", "walker"),
    "editor": Case("car", "ball", players=1, step_ms=4),
    "soccer": Case("soccer", "soccer"),
    "camera": Case("quiz", "camera"),
    "camera-buffer": Case("quiz", "camera", changes={"hyperparameters": {"buffer_size": 10240}}),
    "memory": Case("memory", "memory"),
    "coop": Case("coop", "coop"),
    "ball-sac": Case("ball-sac", "ball"),
}

LEARNING = {
    "learn-ball-1": Case("ball", "ball", players=1),
    "learn-ball-16": Case("ball", "ball", players=16),
}
