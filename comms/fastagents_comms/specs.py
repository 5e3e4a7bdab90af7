"""What a behavior observes and does. Image shapes are always (channels, height, width), whatever the wire says."""

import re
from dataclasses import dataclass
from typing import Any

from mlagents_envs.base_env import ActionSpec, BehaviorSpec, DimensionProperty, ObservationSpec, ObservationType
from numpy.typing import NDArray

__all__ = [
    "HUGE",
    "HUGE_BY_NATURE",
    "ActionSpec",
    "BehaviorSpec",
    "Demonstrations",
    "DimensionProperty",
    "ObservationSpec",
    "ObservationType",
    "Observations",
    "Version",
    "describe",
    "parse_version",
    "sensors_moved",
]

# One [n, *shape] array per sensor: float32, or uint8 (0 to 255 for 0 to 1) for images that arrive as PNG.
Observations = tuple[NDArray[Any], ...]
Version = tuple[int, int, int]

HUGE = 1e8  # a reward or an observation of this size is taken for a fault of the game
HUGE_BY_NATURE = 1e15  # the same for an observation that is huge from the start, such as a timestamp


@dataclass(frozen=True, slots=True)
class Demonstrations:
    """Recorded play. Row i is the observation at `record[i]`, what was done there, and what came of it."""

    spec: BehaviorSpec
    obs: Observations  # [records, *shape]; the observation after row i is at record[i] + 1
    record: NDArray[Any]  # int64 [rows]
    continuous: NDArray[Any]  # float32 [rows, size], on Unity's scale of -1 to 1
    discrete: NDArray[Any]  # int64 [rows, branches]
    reward: NDArray[Any]  # float32 [rows]
    done: NDArray[Any]  # bool [rows]
    action_fault: str | None = None  # why the actions cannot be learnt from; the invalid ones have become zeros


def parse_version(text: str) -> Version | None:
    """Parses "3.0.0-exp.1" as (3, 0, 0). Returns None if the text does not start with a version."""
    found = re.match(r"(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?", text)
    return (int(found[1]), int(found[2]), int(found[3] or 0)) if found else None


def describe(spec: BehaviorSpec) -> str:
    """Describes a spec in the words of Unity's Behavior Parameters, for error messages."""
    shapes = ", ".join("x".join(map(str, sensor.shape)) for sensor in spec.observation_specs) or "none"
    actions = spec.action_spec
    return (
        f"observations [{shapes}], {actions.continuous_size} continuous actions "
        f"and discrete branches {list(actions.discrete_branches)}"
    )


def sensors_moved(before: BehaviorSpec, now: BehaviorSpec) -> bool:
    """Says whether the same sensors come in another order."""
    old, new = ([sensor.name for sensor in spec.observation_specs] for spec in (before, now))
    return old != new and sorted(old) == sorted(new)
