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


def _until(steps: int) -> dict[str, Any]:
    return {"max_steps": steps}


SPEED = {
    "ball": Case("ball", "ball", changes=_until(150_000)),
    "car": Case("car", "ball", changes=_until(200_000)),
    "editor": Case("car", "ball", players=1, step_ms=4, changes=_until(60_000)),
    "walker": Case("walker", "walker", changes=_until(130_000)),
    "soccer": Case("soccer", "soccer", changes=_until(90_000)),
    "camera": Case("quiz", "camera", changes=_until(12_000)),
    "camera-buffer": Case("quiz", "camera", changes={"hyperparameters": {"buffer_size": 10240}}),
    "memory": Case("memory", "memory"),
    "coop": Case("coop", "coop"),
    "ball-sac": Case("ball-sac", "ball", changes=_until(60_000)),
}

OTHERS = {
    "walker-16": Case("walker", "walker", players=16, step_ms=40, changes=_until(130_000)),
    "camera-slow": Case("quiz", "camera", step_ms=40, changes=_until(12_000)),
    "coop-slow": Case("coop", "coop", step_ms=20, changes=_until(20_000)),
    "learn-ball-1": Case("ball", "ball", players=1),
    "learn-ball-16": Case("ball", "ball", players=16),
    "learn-visual": Case("quiz", "visual"),
    "learn-cheetah": Case("crawler", "cheetah", changes=_until(130_000)),
}
