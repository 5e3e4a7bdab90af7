"""Gives each agent of a player a fixed slot, which is what Gymnasium's environments need."""

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from mlagents_envs.exception import UnityEnvironmentException
from numpy.typing import NDArray

from fastagents.envs.player import Actions
from fastagents_comms.agents import AgentRows, Brain
from fastagents_comms.specs import Observations, describe

_OTHER_CLASSES = "Use ParallelEnv or UnityEnvironment"


class Ending(NamedTuple):
    obs: Observations  # one agent's
    reward: float
    group_reward: float
    interrupted: bool


@dataclass(slots=True)
class Decisions:
    """Holds one row for each slot. The rewards of a slot whose episode has ended are those of that ending."""

    obs: Observations
    reward: NDArray[np.float64]  # with the group's
    group_reward: NDArray[np.float64]
    action_mask: NDArray[np.bool_]
    endings: dict[int, Ending]  # by slot


class AgentSlots:
    """Follows one behavior, with all its teams. An agent with a new id takes the slot of one that has ended."""

    def __init__(self, behavior: str | None, timeout_s: float) -> None:
        self.brain: Brain | None = None
        self.endings: dict[int, Ending] = {}  # by slot, since the last decisions
        self._behavior = behavior
        self._size = 0  # which the first decisions fix for good
        self._slot_of: dict[int, int] = {}  # by id
        self._asking: list[tuple[str, list[int]]] = []  # each key's slots, in the order of its decisions
        self._others: set[str] = set()  # the keys that are not the chosen behavior's
        self._timeout_s = timeout_s
        self._deadline = 0.0  # for the first decisions after a reset

    def reset(self) -> None:
        self._slot_of, self.endings, self._deadline = {}, {}, time.monotonic() + self._timeout_s

    def read(self, agents: list[AgentRows]) -> Decisions | None:
        """Takes a message. Returns None if none of the behavior's agents asks for a decision in it."""
        own = [rows for rows in agents if self._is_own(rows.brain)]
        asking: list[tuple[AgentRows, list[int]]] = []
        for rows in own:
            picks = list(range(len(rows.done)))
            if rows.decisions < len(picks):
                self._note_endings(rows)
                picks = [row for row in picks if not rows.done[row]]
            if picks:
                asking.append((rows, picks))
        begins = not self._slot_of
        if not asking:
            if begins and self._others and time.monotonic() > self._deadline:
                raise UnityEnvironmentException(
                    f"No agent of the behavior '{self._behavior}' asked for a decision within {self._timeout_s:g} s. "
                    f"The scene has {sorted(self._others)}."
                )
            return None
        self._assign([rows.agent_id[row] for rows, picks in asking for row in picks])
        self._asking = [
            (rows.brain.key, [self._slot_of[rows.agent_id[row]] for row in picks]) for rows, picks in asking
        ]
        order = np.argsort([slot for _, slots in self._asking for slot in slots])

        def column(arrays: list[Any]) -> NDArray[Any]:
            parts = [np.asarray(array)[picks] for array, (_, picks) in zip(arrays, asking, strict=True)]
            joined: NDArray[Any] = (parts[0] if len(parts) == 1 else np.concatenate(parts))[order]
            return joined

        obs = tuple(map(column, map(list, zip(*(rows.obs for rows, _ in asking), strict=True))))
        group_reward = column([rows.group_reward for rows, _ in asking])
        reward = column([rows.reward for rows, _ in asking])
        if begins:
            reward[:] = group_reward[:] = 0
        endings, self.endings = self.endings, {}
        for slot, ending in endings.items():
            reward[slot], group_reward[slot] = ending.reward, ending.group_reward
        masks = column([rows.action_mask for rows, _ in asking])
        return Decisions(obs, reward + group_reward, group_reward, masks, endings)

    def by_key(self, continuous: NDArray[Any], discrete: NDArray[Any]) -> dict[str, Actions]:
        """Takes one action for each slot, and puts them in the order in which the agents asked."""
        return {key: (continuous[slots], discrete[slots]) for key, slots in self._asking}

    def _is_own(self, brain: Brain) -> bool:
        if self._behavior is not None and self._behavior not in (brain.key, brain.behavior):
            self._others.add(brain.key)
            return False
        first = self.brain = self.brain or brain
        if brain is not first and (brain.behavior != first.behavior or not same_spaces(brain, first)):
            raise UnityEnvironmentException(
                f"The scene has the behaviors '{first.key}' and '{brain.key}'. {_OTHER_CLASSES} to play both, "
                "or name one with behavior=."
            )
        return True

    def _note_endings(self, rows: AgentRows) -> None:
        for row, agent in enumerate(rows.agent_id):
            if rows.done[row] and agent in self._slot_of:
                obs = tuple(sensor[row] for sensor in rows.obs)
                ending = Ending(obs, rows.reward[row], rows.group_reward[row], rows.interrupted[row])
                self.endings.setdefault(self._slot_of[agent], ending)

    def _assign(self, ids: list[int]) -> None:
        self._size = self._size or len(ids)
        present = set(ids)
        if present == self._slot_of.keys() and len(ids) == self._size:
            return
        free = [slot for agent, slot in self._slot_of.items() if agent not in present]
        if len(present) != len(ids) or len(ids) != self._size or not self.endings.keys() >= set(free):
            assert self.brain is not None
            how = f"{len(ids)} asked" if len(ids) != self._size else "others asked"
            raise UnityEnvironmentException(
                f"The agents of '{self.brain.behavior}' do not all decide at every step: first {self._size} asked, and "
                f"then {how}. {_OTHER_CLASSES} for decisions on demand and for agents that come and go."
            )
        slots = iter(sorted(free) if self._slot_of else range(self._size))
        self._slot_of = {agent: self._slot_of[agent] if agent in self._slot_of else next(slots) for agent in ids}


def same_spaces(one: Brain, other: Brain) -> bool:
    return describe(one.spec) == describe(other.spec) and one.byte_images == other.byte_images
