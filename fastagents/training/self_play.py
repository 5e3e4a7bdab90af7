"""A behavior under self-play: one team learns while the others act with earlier weights."""

import logging
import random
from collections import Counter
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from fastagents.collection.lineups import LineupTracker
from fastagents.collection.messages import Command, Lineup, Reset, SampleBatch, SetPolicy
from fastagents.results.stats import ELO
from fastagents.training.behavior import Behavior, Updated
from fastagents.training.context import RunContext
from fastagents.training.opponents import League, OpponentPool
from fastagents_comms.agents import Brain
from fastagents_comms.side_channels import Aggregation
from fastagents_comms.specs import Version
from fastagents_trainers.data.experience import Episodes, Experience
from fastagents_trainers.settings import TrainerSettings

logger = logging.getLogger(__name__)

_OUTCOMES = {1.0: "Wins", 0.5: "Draws", 0.0: "Losses"}


class SelfPlay:
    """The league and the behaviors in it."""

    def __init__(self, run: RunContext) -> None:
        self.league = League()
        self.members: list[SelfPlayBehavior] = []
        self.rng = random.Random(run.seed)
        self._run = run

    def change_team(self) -> None:
        self.league.change_team()
        commands: list[Command] = [policy for member in self.members for policy in member.line_up()]
        self._run.pool.send([*commands, Reset()])


class SelfPlayBehavior(Behavior):
    def __init__(self, brain: Brain, settings: TrainerSettings, package: Version, run: RunContext, rivals: SelfPlay):
        super().__init__(brain, settings, package, run)
        assert settings.self_play is not None
        self._rivals = rivals
        self._league = rivals.league
        self._outcomes: Counter[str] = Counter()
        self._lineups = LineupTracker()
        weights = self.model.trainer.weights()
        self._ladder = OpponentPool(settings.self_play, weights, self.step, run.status.get(self.name, "elo"))
        if saved := self.model.resumed_extras.get("self_play"):
            self._ladder.restore(saved)
            for member in self._ladder.pool:  # a shared critic has other heads once the reward signals change
                member.weights = {key: member.weights.get(key, tensor) for key, tensor in weights.items()}
            if self._league.learning_team is None:
                self._league.learning_team = saved["learning_team"]
        self.model.acting_model(weights)  # its copy of the network must not be made during an update
        self._league.ladders.append(self._ladder)
        rivals.members.append(self)
        if run.options.fastagents.stop_at_reward is not None:
            logger.warning(
                "--stop-at-reward waits for %s to reach max_steps: self-play has no reward to aim at.", self.name
            )

    def receive(self, delivery: SampleBatch) -> Experience | None:
        experience = super().receive(delivery)
        if experience is not None:
            self._rate(experience.episodes, self._lineups.add(experience, delivery.lineups))
        self._ladder.save_if_due(self.step)
        if self._ladder.team_change_is_due(self.step):
            self._rivals.change_team()
        elif self._ladder.swap_is_due(delivery.opponent_decisions):
            if self._league.has_learner:
                self._run.pool.send(self._swap())
            else:  # the team that was learning before a resume has not come back
                self._rivals.change_team()
        return experience

    def finish_update(self, updated: Updated) -> None:
        self._ladder.latest.weights = self.model.trainer.weights()
        super().finish_update(updated)

    def line_up(self) -> list[SetPolicy]:
        """A policy for every team."""
        return self._learner() + self._swap()

    def _team_joined(self, team: int) -> None:
        self._league.join(team)
        self._run.pool.send(self.line_up())

    def _publish(self) -> None:
        self._run.pool.send(self._learner())

    def _learner(self) -> list[SetPolicy]:
        team = self._league.learning_team
        if team not in self._keys:
            return []
        return [replace(self._policy([team], self._acting, record=True), snapshot=self._ladder.latest.number)]

    def _swap(self) -> list[SetPolicy]:
        ladder = self._ladder
        ladder.swap([team for team in self._keys if team != self._league.learning_team], self._rivals.rng)
        policies = []
        for team, opponent in ladder.opponents.items():
            model = self._acting if opponent is ladder.latest else self.model.acting_model(opponent.weights)
            policies.append(replace(self._policy([team], model, record=False), snapshot=opponent.number))
        return policies

    def _rate(self, episodes: Episodes, lineups: list[dict[Lineup, float]]) -> None:
        results = ((np.sign(episodes.last_reward) + 1) / 2).tolist()
        for result, shares in compress(zip(results, lineups, strict=True), episodes.decided.tolist()):
            self._league.rate(self._ladder, result, shares)
            self._outcomes[_OUTCOMES[result]] += 1
            self.stats.add(ELO, [self._ladder.latest.elo])

    def _score(self) -> float | None:
        """Equal sides earn the same reward however well they play."""
        return None if self.board.smoothed_reward is None else self._ladder.latest.elo

    def _extras(self) -> dict[str, Any]:
        self._run.status.set(self.name, "elo", self._ladder.latest.elo)
        return {"self_play": self._ladder.state() | {"learning_team": self._league.learning_team}}

    def _summarize(self, step: int, remarks: list[str]) -> None:
        counts, self._outcomes = self._outcomes, Counter()
        for outcome in _OUTCOMES.values():
            self.stats.add(f"Self-play/{outcome}", [counts[outcome]], Aggregation.SUM)
        tally = ", ".join(f"{counts[outcome]} {outcome.lower()}" for outcome in _OUTCOMES.values())
        super()._summarize(step, [*remarks, f"Self-play of {self.name}: {tally} since the last summary."])
