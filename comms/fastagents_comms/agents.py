"""One behavior's agent records, read from a message into columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastagents_comms.brains import action_spec
from fastagents_comms.errors import ProtocolError
from fastagents_comms.observations import ObservationReader
from fastagents_comms.specs import HUGE, HUGE_BY_NATURE, BehaviorSpec, Observations, Version

_scalars_of = attrgetter("id", "reward", "done", "max_step_reached", "group_id", "group_reward")
_HUGE_SQUARED = 0.99 * HUGE**2  # with a margin for rounding

_NOT_FINITE = ("NaN or infinite", "Look for a division by zero, or a physics body that has flown off.")
_TOO_LARGE = (
    "too large to learn from (100 million or more)",
    "Look for float.MaxValue or a physics body that has flown off, or scale the value down.",
)
_CAPPED = "Such a reward counts as the largest ordinary one with its sign, and NaN counts as 0."
_SKIPPED = "Training skips such observations, and credits their rewards to the agent's last sound action."


@dataclass(frozen=True, slots=True)
class Brain:
    """One behavior of one team, as a player announced it."""

    key: str  # "Name?team=0"
    behavior: str
    team: int
    spec: BehaviorSpec
    byte_images: tuple[bool, ...]  # per sensor: it arrives as PNG and is kept as uint8


@dataclass(frozen=True, slots=True)
class Fault:
    """Some records held NaN, infinity or a huge number.

    Such an observation has become 0. Such a reward has become -HUGE or HUGE, or 0 if it was NaN.
    """

    records: int  # how many
    non_finite: NDArray[np.bool_]  # [n], those in which it was an observation
    what: str  # the first such number, in words. The other fields are about that number too
    problem: str
    consequence: str
    fix: str
    as_sent: "AgentRows | None" = None  # the records before any number was replaced


@dataclass(slots=True)
class AgentRows:
    """One brain's n records in one message, in wire order. An id can occur twice: an episode's end, and a decision.

    The scalars are tuples, because a message is too short to repay making arrays of them.
    """

    brain: Brain
    agent_id: tuple[int, ...]
    reward: tuple[float, ...]  # earned by the previous action
    done: tuple[bool, ...]  # every other row asks for a decision
    interrupted: tuple[bool, ...]  # with done: the episode was cut off, as by Max Step
    group_id: tuple[int, ...]  # 0 for none
    group_reward: tuple[float, ...]
    obs: Observations
    action_mask: NDArray[np.bool_]  # [n, sum of branches], the reverse of the wire's mask
    decisions: int
    fault: Fault | None = None


def split_key(key: str) -> tuple[str, int]:
    """Splits "Name?team=1" into behavior name and team. The name is free text and may itself hold a question mark."""
    name, marker, team = key.rpartition("?team=")
    try:
        return (name, int(team)) if marker else (key, 0)
    except ValueError:
        return key, 0


class AgentReader:
    """Reads every later record of a brain with the shapes of its first."""

    def __init__(self, parameters: Any, first_agent: Any, package: Version | None, image_layout: str) -> None:
        self._observations = ObservationReader(first_agent, package, image_layout)
        spec = BehaviorSpec(self._observations.specs, action_spec(parameters))
        self.brain = Brain(parameters.name, *split_key(parameters.name), spec, self._observations.byte_images)
        self._choices = sum(spec.action_spec.discrete_branches)
        self._float_sensors = [index for index, as_bytes in enumerate(self.brain.byte_images) if not as_bytes]
        self._limits: dict[int, NDArray[np.float32]] = {}  # by float sensor, one for each of its values

    def read(self, agents: Sequence[Any]) -> AgentRows:
        ids, reward, done, interrupted, groups, group_reward = zip(*map(_scalars_of, agents), strict=True)
        obs, action_mask = self._observations.read(agents), self._action_mask(agents)
        rows = AgentRows(
            self.brain, ids, reward, done, interrupted, groups, group_reward, obs, action_mask, done.count(False)
        )
        if not self._limits:
            self._limits = {index: _limits(obs[index]) for index in self._float_sensors}
        # One norm for each column is the cheapest test that NaN, infinity and every huge number fail.
        if not math.hypot(*reward, *group_reward) < HUGE:
            return self._cleaned(rows)
        for index in self._float_sensors:
            sensor = obs[index]
            if not float(np.vdot(sensor, sensor)) < _HUGE_SQUARED and not (abs(sensor) < self._limits[index]).all():
                return self._cleaned(rows)
        return rows

    def _cleaned(self, rows: AgentRows) -> AgentRows:
        rewards, obs = np.array([rows.reward, rows.group_reward]), list(rows.obs)
        bad_rewards, non_finite = ~(abs(rewards) < HUGE), np.zeros(len(rows.done), np.bool_)
        found = [
            (what, values[bad][0], _CAPPED)
            for what, values, bad in zip(("a reward", "a group reward"), rewards, bad_rewards, strict=True)
            if bad.any()
        ]
        for index, limits in self._limits.items():
            if (bad := ~(abs(obs[index]) < limits)).any():
                by_row, name = bad.reshape(len(bad), -1), self.brain.spec.observation_specs[index].name or index
                found.append((f"value {np.argwhere(by_row)[0, 1]} of sensor '{name}'", obs[index][bad][0], _SKIPPED))
                non_finite |= by_row.any(axis=1)
                obs[index] = np.where(bad, np.float32(0), obs[index])
        if not found:
            return rows
        what, value, consequence = found[0]
        problem, fix = _TOO_LARGE if math.isfinite(value) else _NOT_FINITE
        records = int((non_finite | bad_rewards.any(axis=0)).sum())
        fault = Fault(records, non_finite, what, problem, consequence, fix, rows)
        reward, group_reward = map(tuple, np.nan_to_num(rewards).clip(-HUGE, HUGE).tolist())
        return replace(rows, reward=reward, group_reward=group_reward, obs=tuple(obs), fault=fault)

    def _action_mask(self, agents: Sequence[Any]) -> NDArray[np.bool_]:
        if not self._choices:
            return np.empty((len(agents), 0), np.bool_)
        unmasked = bytes(self._choices)
        masks = [unmasked if a.done else a.action_mask or unmasked for a in agents]
        if sizes := set(map(len, masks)) - {self._choices}:
            raise ProtocolError(
                f"an action mask has {sizes.pop()} entries where the branches have {self._choices} choices. "
                "Give agents with different actions different behavior names"
            )
        action_mask: NDArray[np.bool_] = np.frombuffer(b"".join(masks), np.uint8).reshape(len(agents), -1) == 0
        return action_mask


def _limits(first: NDArray[np.float32]) -> NDArray[np.float32]:
    """Returns the size from which each value of a sensor is a fault, given its rows in a player's first message."""
    by_nature = ((abs(first) >= HUGE) & (abs(first) < HUGE_BY_NATURE)).mean(axis=0) > 0.5
    return np.where(by_nature, HUGE_BY_NATURE, HUGE).astype(np.float32)
