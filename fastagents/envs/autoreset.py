"""Gymnasium's `NEXT_STEP` mode, in which a new episode is shown one step after the ending."""

from dataclasses import replace
from itertools import accumulate

import numpy as np

from fastagents.envs.player import Actions
from fastagents.envs.slots import Decisions


class NextStep:
    """Follows one player. Unity cannot hold one agent while the others go on.

    So the player is held for that step only if all its agents have ended. Otherwise those that have ended idle through
    the first decision of their next episode, and its reward comes with the second.
    """

    def __init__(self, first: Decisions, branches: tuple[int, ...]) -> None:
        self._latest = first  # as the game sent it
        self._idle: list[int] = []  # the slots whose ending was shown last
        self._owed = np.zeros((2, len(first.reward)))  # the whole reward, and the group's part
        self._branch_starts = list(accumulate(branches[:-1]))

    def hold(self) -> Decisions | None:
        """Returns the first observations of the new episodes if all agents have ended. The player then stands still."""
        if len(self._idle) < len(self._latest.reward):
            return None
        self._idle = []
        reward, group_reward = np.zeros_like(self._owed)
        return replace(self._latest, reward=reward, group_reward=group_reward, endings={})

    def act(self, actions: Actions) -> Actions:
        """An idle agent acts with zeros, or with a branch's first allowed choice."""
        continuous, discrete = (part.copy() for part in actions)
        continuous[self._idle] = 0
        if discrete.size:
            branches = np.split(self._latest.action_mask[self._idle], self._branch_starts, axis=1)
            discrete[self._idle] = np.column_stack([branch.argmax(1) for branch in branches])
        return continuous, discrete

    def show(self, decisions: Decisions) -> Decisions:
        """Puts the endings' observations in their slots. An episode that was over after the idle step is left out."""
        rewards = np.stack([decisions.reward, decisions.group_reward]) + self._owed
        playing = [slot for slot in self._idle if slot not in decisions.endings]
        self._owed = np.zeros_like(rewards)
        self._owed[:, playing] = rewards[:, playing]
        rewards[:, self._idle] = 0
        endings = {slot: ending for slot, ending in decisions.endings.items() if slot not in self._idle}
        obs = tuple(sensor.copy() for sensor in decisions.obs)
        for slot, ending in endings.items():
            for sensor, last in zip(obs, ending.obs, strict=True):
                sensor[slot] = last
        self._latest, self._idle = decisions, list(endings)
        return Decisions(obs, rewards[0], rewards[1], decisions.action_mask, endings)
