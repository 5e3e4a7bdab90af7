"""Self-play's bookkeeping: whose turn it is to learn, the pool of past selves, and their ratings."""

import itertools
import random
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from fastagents.collection.messages import Lineup
from fastagents_trainers.settings import SelfPlaySettings

StateDict = dict[str, Any]  # an actor's, never changed once made

_RUNGS = 8


@dataclass(slots=True, eq=False)
class Snapshot:
    weights: StateDict
    elo: float
    step: int | None = None  # at which its weights began to play
    number: int = field(default_factory=itertools.count().__next__)  # names it to the collectors


class Rung(NamedTuple):
    step: int
    weights: StateDict


def thinned(ladder: list[Rung]) -> list[Rung]:
    """Keeps the ends, and spaces the rest evenly in the root of the step, because a policy changes fastest at first."""
    if len(ladder) <= _RUNGS:
        return ladder
    crowded = min(range(1, len(ladder) - 1), key=lambda at: ladder[at + 1].step ** 0.5 - ladder[at - 1].step ** 0.5)
    return ladder[:crowded] + ladder[crowded + 1 :]


class OpponentPool:
    """One behavior's latest weights, the ring of its earlier ones, and a ladder of the whole run for tournaments."""

    def __init__(self, settings: SelfPlaySettings, weights: StateDict, step: int, elo: float | None = None) -> None:
        self.settings = settings
        self.latest = Snapshot(weights, settings.initial_elo if elo is None else elo)
        self.pool = [Snapshot(weights, self.latest.elo, step) for _ in range(settings.window)]
        self.ladder = [Rung(step, weights)]
        self.opponents: dict[int, Snapshot] = {}  # by team; the learning team has none
        self._former: dict[int, Snapshot] = {}  # they have left the pool, but may still be playing
        self._saves = 0
        self._last_save = self._last_team_change = step
        self._steps_since_swap = 0

    def save_if_due(self, step: int) -> None:
        if self.ladder[-1].weights is not self.latest.weights:
            self.ladder = thinned([*self.ladder, Rung(step, self.latest.weights)])
        if step - self._last_save > self.settings.save_steps:
            oldest = self._saves % len(self.pool)
            self._former[self.pool[oldest].number] = replace(self.pool[oldest], weights={})
            self.pool[oldest] = self._copy_of_latest()
            self._saves += 1
            self._last_save = step

    def find(self, number: int) -> Snapshot | None:
        return next((one for one in (self.latest, *self.pool) if one.number == number), self._former.get(number))

    def swap_is_due(self, opponent_steps: int) -> bool:
        self._steps_since_swap += opponent_steps
        return self._steps_since_swap > self.settings.swap_steps

    def team_change_is_due(self, step: int) -> bool:
        due = step - self._last_team_change > self.settings.team_change
        if due:
            self._last_team_change = step
        return due

    def swap(self, teams: list[int], rng: random.Random) -> None:
        ratio = self.settings.play_against_latest_model_ratio
        self.opponents = {team: self.latest if rng.random() < ratio else rng.choice(self.pool) for team in teams}
        self._steps_since_swap = 0

    def state(self) -> dict[str, Any]:
        return {
            "elo": self.latest.elo,
            "pool": [{"weights": member.weights, "elo": member.elo, "step": member.step} for member in self.pool],
            "ladder": [rung._asdict() for rung in self.ladder[:-1]],  # the last is the checkpoint's own policy
            "saves": self._saves,
            "last_save": self._last_save,
            "last_team_change": self._last_team_change,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """A smaller `window` keeps the newest members; a larger one is filled with the latest weights."""
        self.latest.elo = state["elo"]
        saved = [Snapshot(member["weights"], member["elo"], member.get("step")) for member in state["pool"]]
        oldest = state["saves"] % len(saved)
        newest = (saved[oldest:] + saved[:oldest])[-len(self.pool) :]
        self.pool = [self._copy_of_latest() for _ in self.pool[len(newest) :]] + newest
        self._last_save, self._last_team_change = state["last_save"], state["last_team_change"]
        self.ladder = [*(Rung(**rung) for rung in state.get("ladder", [])), self.ladder[-1]]

    def _copy_of_latest(self) -> Snapshot:
        return Snapshot(self.latest.weights, self.latest.elo, self.ladder[-1].step)


class League:
    """One team learns at a time, across all the behaviors that have `self_play`."""

    def __init__(self) -> None:
        self.learning_team: int | None = None
        self.opponent_pools: list[OpponentPool] = []
        self._teams: list[int] = []

    @property
    def has_learner(self) -> bool:
        return self.learning_team in self._teams

    def join(self, team: int) -> None:
        if team not in self._teams:
            self._teams.append(team)
        if self.learning_team is None:
            self.learning_team = team

    def change_team(self) -> None:
        current = self._teams.index(self.learning_team) if self.learning_team in self._teams else -1
        self.learning_team = self._teams[(current + 1) % len(self._teams)]

    def rate(self, learner: OpponentPool, result: float, shares: Mapping[Lineup, float]) -> None:
        """Moves rating between the learner and those who played the episode, each by its share of the steps.

        `result` is 1, 0.5 or 0. K is 1, and a game against the same weights moves nothing.
        """
        before = learner.latest.elo
        changes = []
        for lineup, share in shares.items():
            opponents = self._find(side.snapshot for side in sorted(lineup) if not side.learns)
            for opponent in opponents:
                expected = 1 / (1 + 10 ** ((opponent.elo - before) / 400))
                changes.append((opponent, (result - expected) * share / len(opponents)))
        for opponent, change in changes:
            if opponent is not learner.latest:
                learner.latest.elo += change
                opponent.elo -= change

    def _find(self, numbers: Iterable[int | None]) -> list[Snapshot]:
        found = (pool.find(number) for number in numbers if number is not None for pool in self.opponent_pools)
        return [snapshot for snapshot in found if snapshot]
