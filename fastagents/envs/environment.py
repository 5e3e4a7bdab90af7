"""ML-Agents' low-level API: `UnityEnvironment`, with the constructor and methods of `mlagents_envs` 1.1.0."""

import os
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from mlagents_envs.base_env import ActionTuple, BaseEnv, BehaviorMapping, DecisionSteps, TerminalSteps
from mlagents_envs.exception import UnityActionException
from numpy.typing import NDArray

from fastagents.envs.actions import check_actions
from fastagents.envs.game import Game
from fastagents.envs.launching import BASE_PORT, EnvOptions, FileName
from fastagents.envs.player import Actions
from fastagents_comms.agents import AgentRows, Brain
from fastagents_comms.channels import SideChannel
from fastagents_comms.ports import EDITOR_PORT
from fastagents_comms.replies import COMMUNICATION_VERSION
from fastagents_comms.specs import BehaviorSpec


class UnityEnvironment(BaseEnv):  # type: ignore[misc]
    """Starts a build, or waits for the editor, and steps it as far as its next message."""

    API_VERSION = COMMUNICATION_VERSION
    DEFAULT_EDITOR_PORT = EDITOR_PORT
    BASE_ENVIRONMENT_PORT = BASE_PORT

    def __init__(
        self,
        file_name: FileName = None,
        worker_id: int = 0,
        base_port: int | None = None,
        seed: int = 0,
        no_graphics: bool = False,
        no_graphics_monitor: bool = False,
        timeout_wait: float = 60,
        additional_args: Sequence[str] | None = None,
        side_channels: Sequence[SideChannel] | None = None,
        log_folder: str | os.PathLike[str] | None = None,
        num_areas: int = 1,
    ) -> None:
        self.game = Game(
            EnvOptions(
                file_name,
                worker_id,
                base_port,
                seed,
                no_graphics,
                no_graphics_monitor,
                timeout_wait,
                additional_args,
                side_channels,
                log_folder,
                num_areas,
            )
        )
        self._specs: dict[str, BehaviorSpec] = {}  # a mapping that was handed out sees later behaviors too
        self._latest: dict[str, AgentRows] = {}  # a behavior that had nothing to report has no rows
        self._steps: dict[str, tuple[DecisionSteps, TerminalSteps]] = {}
        self._actions: dict[str, Actions] = {}

    def __enter__(self) -> "UnityEnvironment":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def behavior_specs(self) -> Mapping[str, BehaviorSpec]:
        specs: Mapping[str, BehaviorSpec] = BehaviorMapping(self._specs)
        return specs

    def reset(self) -> None:
        self.game.reset()
        self._receive()

    def step(self) -> None:
        """Agents that were given no action act with zeros. The first call is a reset."""
        if self.game.players[0].turn is None:
            self.game.reset()
        else:
            self.game.answer(self.game.players[0], self._actions)
        self._receive()

    def get_steps(self, behavior_name: str) -> tuple[DecisionSteps, TerminalSteps]:
        if behavior_name not in self._steps:
            self._steps[behavior_name] = _steps(self._rows(behavior_name))
        return self._steps[behavior_name]

    def set_actions(self, behavior_name: str, action: ActionTuple) -> None:
        rows = self._rows(behavior_name)
        continuous, discrete = _checked(rows.brain, rows.decisions, action)
        self._actions[behavior_name] = continuous.copy(), discrete.copy()

    def set_action_for_agent(self, behavior_name: str, agent_id: int, action: ActionTuple) -> None:
        rows = self._rows(behavior_name)
        parts = _checked(rows.brain, 1, action)
        index = self.get_steps(behavior_name)[0].agent_id_to_index.get(agent_id)
        if index is None:
            raise IndexError(f"Agent {agent_id} of '{behavior_name}' did not ask for a decision at this step.")
        if behavior_name not in self._actions:
            self.set_actions(behavior_name, rows.brain.spec.action_spec.empty_action(rows.decisions))
        for table, part in zip(self._actions[behavior_name], parts, strict=True):
            table[index] = part[0]

    def close(self) -> None:
        self.game.close()

    def _receive(self) -> None:
        ((_, agents),) = self.game.receive()
        arrived = {rows.brain.key: rows for rows in agents}
        self._latest = {key: _no_rows(rows) for key, rows in self._latest.items() if key not in arrived} | arrived
        self._specs.update((key, rows.brain.spec) for key, rows in arrived.items())
        self._steps, self._actions = {}, {}

    def _rows(self, behavior_name: str) -> AgentRows:
        if behavior_name not in self._latest:
            known = f"Those met so far are {list(self._specs)}." if self._specs else "Call reset() first."
            raise UnityActionException(f"There is no behavior '{behavior_name}'. {known}")
        return self._latest[behavior_name]


def _checked(brain: Brain, count: int, action: ActionTuple) -> Actions:
    if not isinstance(action, ActionTuple) or action.continuous is None:
        raise UnityActionException("Give the actions as ActionTuple(continuous=array, discrete=array).")
    check_actions(brain.key, brain.spec.action_spec, count, action.continuous, action.discrete)
    return action.continuous, action.discrete


def _no_rows(like: AgentRows) -> AgentRows:
    obs = tuple(sensor[:0] for sensor in like.obs)
    return AgentRows(like.brain, (), (), (), (), (), (), obs, like.action_mask[:0], 0)


def _steps(rows: AgentRows) -> tuple[DecisionSteps, TerminalSteps]:
    """Splits the rows into those that ask for a decision and those that end an episode."""
    obs = [sensor / np.float32(255) if sensor.dtype == np.uint8 else sensor for sensor in rows.obs]
    ids, groups = np.array(rows.agent_id, np.int32), np.array(rows.group_id, np.int32)
    reward, group_reward = np.array(rows.reward, np.float32), np.array(rows.group_reward, np.float32)
    asks: slice | NDArray[Any] = slice(None)  # most messages end no episode, and a slice is cheaper than an index
    ends: slice | NDArray[Any] = slice(0)
    if rows.decisions < len(ids):
        ends = np.array(rows.done)
        asks = ~ends
    forbidden = None
    if rows.decisions and (branches := rows.brain.spec.action_spec.discrete_branches):
        forbidden = np.split(~rows.action_mask[asks], list(accumulate(branches[:-1])), axis=1)
    interrupted = np.array(rows.interrupted, np.bool_)[ends]
    return (
        DecisionSteps([s[asks] for s in obs], reward[asks], ids[asks], forbidden, groups[asks], group_reward[asks]),
        TerminalSteps([s[ends] for s in obs], reward[ends], interrupted, ids[ends], groups[ends], group_reward[ends]),
    )
