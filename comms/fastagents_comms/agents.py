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
from fastagents_comms.specs import BehaviorSpec, Observations, Version

_scalars_of = attrgetter("id", "reward", "done", "max_step_reached", "group_id", "group_reward")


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
    """Some records held NaN or infinity, which has been replaced by zeros."""

    rows: NDArray[np.bool_]  # [n]
    what: str  # the first such number, in words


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
    allowed: NDArray[np.bool_]  # [n, sum of branches], the reverse of the wire's mask
    decisions: int
    fault: Fault | None = None


def split_key(key: str) -> tuple[str, int]:
    """The behavior name and team of "Name?team=1". The name is free text and may itself hold a question mark."""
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

    def read(self, agents: Sequence[Any]) -> AgentRows:
        ids, reward, done, interrupted, groups, group_reward = zip(*map(_scalars_of, agents), strict=True)
        obs, allowed = self._observations.read(agents), self._allowed(agents)
        rows = AgentRows(
            self.brain, ids, reward, done, interrupted, groups, group_reward, obs, allowed, done.count(False)
        )
        if not math.isfinite(sum(reward + group_reward)):  # as doubles, which no sum of finite floats overflows
            return _cleaned(rows)
        for sensor in obs:
            if sensor.dtype != np.uint8 and 0 in np.isfinite(sensor).tobytes():  # far cheaper than `all`
                return _cleaned(rows)
        return rows

    def _allowed(self, agents: Sequence[Any]) -> NDArray[np.bool_]:
        if not self._choices:
            return np.empty((len(agents), 0), np.bool_)
        unmasked = bytes(self._choices)
        masks = [unmasked if a.done else a.action_mask or unmasked for a in agents]
        if sizes := set(map(len, masks)) - {self._choices}:
            raise ProtocolError(
                f"an action mask has {sizes.pop()} entries where the branches have {self._choices} choices. "
                "Give agents with different actions different behavior names"
            )
        allowed: NDArray[np.bool_] = np.frombuffer(b"".join(masks), np.uint8).reshape(len(agents), -1) == 0
        return allowed


def _cleaned(rows: AgentRows) -> AgentRows:
    columns = [np.array(rows.reward), np.array(rows.group_reward), *rows.obs]
    sensors = [sensor.name or number for number, sensor in enumerate(rows.brain.spec.observation_specs)]
    bad = [~np.isfinite(column.reshape(len(column), column[0].size)) for column in columns]
    first = next(number for number, flags in enumerate(bad) if flags.any())
    if first < 2:
        what = ("a reward", "a group reward")[first]
    else:
        what = f"value {np.argwhere(bad[first])[0, 1]} of sensor '{sensors[first - 2]}'"
    sound = [np.nan_to_num(column, posinf=0, neginf=0) for column in columns]
    reward, group_reward = (tuple(column.tolist()) for column in sound[:2])
    fault = Fault(np.any([flags.any(axis=1) for flags in bad], axis=0), what)
    return replace(rows, reward=reward, group_reward=group_reward, obs=tuple(sound[2:]), fault=fault)
