"""Scenes that only the tests of evaluation need."""

from dataclasses import replace

import numpy as np

from scenes import Duel, Pick


class Endless(Pick):
    max_steps = 10**9


class Lottery(Pick):
    """Each episode pays a number of its own, which the seed decides."""

    def advance(self, actions):
        return self.rng.random(self.agents), super().advance(actions)[1]


class GroupDuel(Duel):
    """Each side is a group of two, which is paid as a group. Only its first member's answers count."""

    def records(self, team, reward, done=False):
        one = super().records(team, reward, done)
        return replace(
            one,
            ids=np.append(one.ids, one.ids + 1000),
            obs=[np.vstack(one.obs * 2)],
            reward=np.zeros(2 * self.games),
            group=np.tile(one.ids + 1, 2),
            group_reward=np.tile(reward, 2),
        )

    def answer(self, actions):
        return actions.discrete[: self.games, 0]
