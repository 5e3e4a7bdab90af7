"""Self-play: one team learns while the others act with earlier weights."""

import random
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastagents.collection.messages import Command, Reset, SetPolicy, Weights
from fastagents.collection.pool import CollectorPool
from fastagents.collection.sampling import Collected
from fastagents.results.stats import ELO, Stats
from fastagents.results.status import Status
from fastagents.training.opponents import League, OpponentPool
from fastagents.training.teams import Teams, WeightSource
from fastagents_comms.agents import Brain
from fastagents_comms.side_channels import Aggregation
from fastagents_trainers.settings import TrainerSettings

_OUTCOMES = {1.0: "Wins", 0.5: "Draws", 0.0: "Losses"}


class Matchmaker:
    """Makes each behavior's `Teams`, and changes the learning team of all that have self-play at once."""

    def __init__(self, pool: CollectorPool, status: Status, seed: int) -> None:
        self.pool = pool
        self.status = status
        self.league = League()
        self.rng = random.Random(seed)
        self._members: list[SelfPlayTeams] = []

    def teams_of(
        self, brain: Brain, settings: TrainerSettings, source: WeightSource, step: int, resumed: Mapping[str, Any]
    ) -> Teams:
        """`resumed` holds the extras of the checkpoint that the run starts from, if any."""
        if not settings.self_play:
            return Teams(brain, settings, source, self.pool)
        self._members.append(SelfPlayTeams(brain, settings, source, self, step, resumed.get("self_play")))
        return self._members[-1]

    def change_team(self) -> None:
        self.league.change_team()
        commands: list[Command] = [policy for member in self._members for policy in member.line_up()]
        self.pool.send([*commands, Reset()])


class SelfPlayTeams(Teams):
    def __init__(
        self,
        brain: Brain,
        settings: TrainerSettings,
        source: WeightSource,
        matchmaker: Matchmaker,
        step: int,
        saved: dict[str, Any] | None,
    ) -> None:
        super().__init__(brain, settings, source, matchmaker.pool)
        assert settings.self_play is not None
        self._matchmaker = matchmaker
        self._league = matchmaker.league
        self._outcomes: Counter[str] = Counter()
        weights = source.weights()
        self._snapshots = OpponentPool(settings.self_play, weights, step, matchmaker.status.get(self.name, "elo"))
        if saved:
            self._snapshots.restore(saved)
            for member in self._snapshots.pool:  # a shared critic has other heads once the reward signals change
                member.weights = {key: member.weights.get(key, tensor) for key, tensor in weights.items()}
            if self._league.learning_team is None:
                self._league.learning_team = saved["learning_team"]
        source.acting_model(weights)  # its copy of the network must not be made during an update
        self._league.opponent_pools.append(self._snapshots)

    @property
    def elo(self) -> float:
        return self._snapshots.latest.elo

    def add(self, brain: Brain) -> None:
        self.keys[brain.team] = brain.key
        self._league.join(brain.team)
        self._pool.send(self.line_up())

    def publish(self, model: bytes | Weights, version: int) -> None:
        self._snapshots.latest.weights = self._source.weights()
        super().publish(model, version)

    def receive(self, collected: Collected, step: int, stats: Stats) -> None:
        for episode in collected.episodes:
            if episode.decided:
                result = (float(np.sign(episode.last_reward)) + 1) / 2
                self._league.rate(self._snapshots, result, episode.lineups)
                self._outcomes[_OUTCOMES[result]] += 1
                stats.add(ELO, [self.elo])
        self._snapshots.save_if_due(step)
        if self._snapshots.team_change_is_due(step):
            self._matchmaker.change_team()
        elif self._snapshots.swap_is_due(collected.batch.opponent_decisions):
            if self._league.has_learner:
                self._pool.send(self._swap())
            else:  # the team that was learning before a resume has not come back
                self._matchmaker.change_team()

    def summarize(self, stats: Stats) -> list[str]:
        counts, self._outcomes = self._outcomes, Counter()
        for outcome in _OUTCOMES.values():
            stats.add(f"Self-play/{outcome}", [counts[outcome]], Aggregation.SUM)
        tally = ", ".join(f"{counts[outcome]} {outcome.lower()}" for outcome in _OUTCOMES.values())
        return [f"Self-play of {self.name}: {tally} since the last summary."]

    def reconfigure(self, settings: TrainerSettings) -> None:
        assert settings.self_play is not None
        self._snapshots.settings = settings.self_play

    def state(self) -> dict[str, Any]:
        self._matchmaker.status.set(self.name, "elo", self.elo)
        return {"self_play": self._snapshots.state() | {"learning_team": self._league.learning_team}}

    def line_up(self) -> list[SetPolicy]:
        """Returns a policy for every team."""
        return self._latest_policies() + self._swap()

    def _latest_policies(self) -> list[SetPolicy]:
        team = self._league.learning_team
        if team not in self.keys:
            return []
        return [self._policy([team], self._latest, record=True, snapshot=self._snapshots.latest.number)]

    def _swap(self) -> list[SetPolicy]:
        snapshots = self._snapshots
        snapshots.swap([team for team in self.keys if team != self._league.learning_team], self._matchmaker.rng)
        policies = []
        for team, opponent in snapshots.opponents.items():
            model = self._latest if opponent is snapshots.latest else self._source.acting_model(opponent.weights)
            policies.append(self._policy([team], model, record=False, snapshot=opponent.number))
        return policies
