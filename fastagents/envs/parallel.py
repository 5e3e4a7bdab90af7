"""A PettingZoo environment, for scenes with several behaviors, teams, groups, or agents that come and go."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
import pettingzoo
from mlagents_envs.exception import UnityActionException

from fastagents.envs.game import Game
from fastagents.envs.launching import EnvOptions, FileName
from fastagents.envs.player import Actions
from fastagents.envs.spaces import Spaces
from fastagents_comms.agents import AgentRows

_NUMBER = "&agent="
ByAgent = dict[str, Any]


@dataclass(slots=True)
class _Agent:
    """Is one episode of one of the game's agents, with its latest record and what it has earned in this step."""

    rows: AgentRows
    row: int
    name: str = ""
    reward: float = 0.0
    group_reward: float = 0.0
    asks: bool = True

    @property
    def has_ended(self) -> bool:
        return self.rows.done[self.row]


class ParallelEnv(pettingzoo.ParallelEnv):  # type: ignore[misc]
    """Names its agents "Behavior?team=0&agent=0", counting from each reset.

    PettingZoo revives no agent, so one that begins another episode joins under the next number. `agents` is empty, and
    `reset` is due, once all have ended. `options` are those of `UnityEnvironment`.
    """

    render_mode = None

    def __init__(self, file_name: FileName = None, **options: Any) -> None:
        self.metadata = {"name": "unity", "render_modes": []}
        self.game = Game(EnvOptions.for_wrapper(file_name, options))
        self._spaces: dict[str, Spaces] = {}  # by key
        self._counts: Counter[str] = Counter()
        self._live: dict[str, _Agent] = {}  # by name
        self._playing: dict[tuple[str, int], _Agent] = {}  # by key and id
        self._asking: dict[str, list[_Agent]] = {}  # by key, in the order of the held message
        self.reset()

    def __enter__(self) -> "ParallelEnv":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def observation_space(self, agent: str) -> gymnasium.Space[Any]:
        return self._spaces_of(agent).observation

    def action_space(self, agent: str) -> gymnasium.Space[Any]:
        return self._spaces_of(agent).action

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        """With a seed, the player is started again."""
        self.game.reset(seed)
        self.possible_agents: list[str] = []  # all that have joined since the reset
        self._counts, self._live, self._playing = Counter(), {}, {}
        obs, _, _, _, infos = self._advance()
        return obs, infos

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Only the agents whose info has `needs_action` act. The others keep their last observation."""
        if not self._live:
            raise gymnasium.error.ResetNeeded("Every agent has ended its episode. Call reset().")
        if not isinstance(actions, Mapping):
            raise UnityActionException("Give the actions as a dict, with the names in env.agents as its keys.")
        by_key = {key: self._stacked(key, asking, actions) for key, asking in self._asking.items()}
        self.game.answer(self.game.players[0], by_key)
        for agent in self._live.values():
            agent.reward, agent.group_reward, agent.asks = 0.0, 0.0, False
        return self._advance()

    def close(self) -> None:
        self.game.close()

    def _spaces_of(self, agent: str) -> Spaces:
        if spaces := self._spaces.get(str(agent).rpartition(_NUMBER)[0]):
            return spaces
        raise KeyError(f"There is no agent {agent!r}. Give a name from env.agents.")

    def _stacked(self, key: str, asking: list[_Agent], actions: Mapping[str, Any]) -> Actions:
        spaces, rows = self._spaces[key], []
        for agent in asking:
            if agent.has_ended:  # another agent ended its episode just after it had asked
                nothing = spaces.brain.spec.action_spec.empty_action(1)
                rows.append((nothing.continuous, nothing.discrete))
            elif agent.name in actions:
                rows.append(spaces.for_unity(actions[agent.name]))
            else:
                raise UnityActionException(f"'{agent.name}' asked for a decision, and was given no action.")
        continuous, discrete = map(np.concatenate, zip(*rows, strict=True))
        return continuous, discrete

    def _advance(self) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Lets the game run until an agent asks for a decision, or all have ended."""
        with self.game.closing_on_error():
            while True:
                ((player, agents),) = self.game.receive()
                self._asking = {rows.brain.key: asking for rows in agents if (asking := self._read(rows))}
                is_over = bool(self._live) and all(agent.has_ended for agent in self._live.values())
                if is_over or any(agent.asks for asking in self._asking.values() for agent in asking):
                    break
                self.game.answer(player, {})
        if not is_over:
            self._name_newcomers()
        shown = self._live
        self._live = {name: agent for name, agent in shown.items() if not agent.has_ended}
        self.agents = list(self._live)
        cut = {name: agent.has_ended and agent.rows.interrupted[agent.row] for name, agent in shown.items()}
        return (
            {name: self._observe(agent) for name, agent in shown.items()},
            {name: agent.reward + agent.group_reward for name, agent in shown.items()},
            {name: agent.has_ended and not cut[name] for name, agent in shown.items()},
            cut,
            {name: self._info(agent) for name, agent in shown.items()},
        )

    def _read(self, rows: AgentRows) -> list[_Agent]:
        """Takes one key's records, and returns the agents that asked."""
        key, asking = rows.brain.key, []
        if key not in self._spaces:
            self._spaces[key] = Spaces(rows.brain)
        for row, (agent_id, done) in enumerate(zip(rows.agent_id, rows.done, strict=True)):
            if agent := self._playing.pop((key, agent_id), None):
                agent.rows, agent.row, agent.asks = rows, row, not done
                agent.reward += rows.reward[row]
                agent.group_reward += rows.group_reward[row]
            if not done:
                asking.append(self._playing.setdefault((key, agent_id), agent or _Agent(rows, row)))
        return asking

    def _name_newcomers(self) -> None:
        for key, asking in self._asking.items():
            newcomers = (agent for agent in asking if agent.asks and not agent.name)
            for agent in sorted(newcomers, key=lambda agent: agent.rows.agent_id[agent.row]):
                agent.name = f"{key}{_NUMBER}{self._counts[key]}"
                self._counts[key] += 1
                self._live[agent.name] = agent
                self.possible_agents.append(agent.name)

    def _observe(self, agent: _Agent) -> Any:
        return self._spaces[agent.rows.brain.key].observe(tuple(sensor[agent.row].copy() for sensor in agent.rows.obs))

    def _info(self, agent: _Agent) -> dict[str, Any]:
        rows, row = agent.rows, agent.row
        info = {
            "behavior": rows.brain.behavior,
            "team": rows.brain.team,
            "agent_id": rows.agent_id[row],
            "group_id": rows.group_id[row],
            "group_reward": agent.group_reward,
            "needs_action": agent.asks,
        }
        if rows.action_mask.size:
            info["action_mask"] = self._spaces[rows.brain.key].mask(rows.action_mask[row])
        return info
