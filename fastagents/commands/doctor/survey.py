"""What a short spell of play shows of a game."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from fastagents_comms.agents import AgentRows, Brain, Fault
from fastagents_comms.conversation import Hello
from fastagents_comms.specs import BehaviorSpec


@dataclass(slots=True)
class _Episode:
    group: int = 0
    decisions: int = 0
    reward: float = 0.0


@dataclass(slots=True)
class Team:
    brain: Brain
    agents: int = 0  # the most at one time
    playing: dict[int, _Episode] = field(default_factory=dict)


@dataclass(slots=True)
class SeenBehavior:
    name: str
    spec: BehaviorSpec  # of its first team
    teams: dict[int, Team] = field(default_factory=dict)
    largest_group: int = 0
    peaks: dict[int, float] = field(default_factory=dict)  # per sensor, the largest magnitude
    rewarded: bool = False
    decisions: int = 0
    episodes: int = 0  # those that ended, as are the two totals
    total_length: int = 0
    total_reward: float = 0.0
    bad_value: Fault | None = None  # the first

    @property
    def agents(self) -> int:
        return sum(team.agents for team in self.teams.values())

    def add(self, rows: AgentRows) -> None:
        self.decisions += rows.decisions
        self.rewarded |= any(rows.reward) or any(rows.group_reward)
        self.bad_value = self.bad_value or rows.fault
        for sensor, values in enumerate(rows.obs):
            self.peaks[sensor] = max(self.peaks.get(sensor, 0.0), float(np.abs(values).max(initial=0)))
        self._follow_agents(self.teams.setdefault(rows.brain.team, Team(rows.brain)), rows)

    def _follow_agents(self, team: Team, rows: AgentRows) -> None:
        columns = (rows.agent_id, rows.group_id, rows.reward, rows.group_reward, rows.done)
        for agent, group, reward, group_reward, done in zip(*columns, strict=True):
            episode = team.playing.setdefault(agent, _Episode())
            episode.group = group
            episode.reward += reward + group_reward
            if not done:
                episode.decisions += 1
            elif team.playing.pop(agent).decisions:
                self.episodes += 1
                self.total_length += episode.decisions
                self.total_reward += episode.reward
        team.agents = max(team.agents, len(team.playing))
        members = Counter(episode.group for episode in team.playing.values() if episode.group)
        self.largest_group = max([self.largest_group, *members.values()])


@dataclass(slots=True)
class Survey:
    hello: Hello | None = None
    behaviors: dict[str, SeenBehavior] = field(default_factory=dict)
    played_s: float = 0.0
    quit_early: bool = False  # by itself, after some play
    fault: str | None = None  # why it could not be played to the end, with the fix

    def add(self, rows: AgentRows) -> None:
        name = rows.brain.behavior
        self.behaviors.setdefault(name, SeenBehavior(name, rows.brain.spec)).add(rows)
