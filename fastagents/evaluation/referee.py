"""Lets two entrants play each other in a game of two teams, and says who won."""

import math
from collections.abc import Sequence

import numpy as np

from fastagents.evaluation.arena import Arena, Played
from fastagents.evaluation.casting import cast, own_model, refusal
from fastagents.evaluation.models import Entrant
from fastagents.evaluation.sample import Episode
from fastagents_comms.errors import UserError

_MOST_WITHOUT_A_GAME = 1000  # episodes


class Referee:
    def __init__(self, arena: Arena, everyone: Sequence[Entrant]) -> None:
        self.teams: list[int] = []
        self._arena = arena
        self._brains = arena.brains.values()
        self._everyone = everyone
        self._episodes_per_game = 1.0
        self._team_sizes: dict[str, int] = {}  # by key

    def meet_teams(self) -> bool:
        """Plays until both teams have shown themselves. Returns False if it was stopped."""
        played = self._arena.play(
            lambda brain: cast(self._everyone[0], brain, self._brains, self._everyone),
            1,
            "Looking for the teams",
            is_cast=lambda _: len({brain.team for brain in self._brains}) > 1,
        )
        self.teams = sorted({brain.team for brain in self._brains})
        if played.complete and len(self.teams) != 2:
            raise UserError(
                f"A tournament needs two teams, and the game has {len(self.teams)}. Give the two sides their own Team "
                "Id in Behavior Parameters, or compare the models by their returns with `fastagents evaluate`."
            )
        return played.complete

    def sides(self, entrant: Entrant) -> frozenset[int]:
        """Returns the teams in which the entrant has a part. Raises if there is none."""
        if teams := frozenset(brain.team for brain in self._brains if own_model(entrant, brain, self._brains)):
            return teams
        raise refusal(entrant.models[0], self._brains)

    def match(self, first: Entrant, second: Entrant, games: float, title: str) -> tuple[float, float] | None:
        """Plays about that many games. Returns their number and the score of `first`, or None if it was stopped."""
        while True:
            episodes = math.ceil(games * self._episodes_per_game)
            played = self._arena.play(
                lambda brain: cast(
                    first if brain.team == self.teams[0] else second, brain, self._brains, self._everyone
                ),
                episodes,
                title,
                whole=True,
            )
            if not played.complete:
                return None
            (ours, count), (theirs, other_count) = map(self._endings, [played] * 2, self.teams, (first, second))
            count = min(count, other_count)
            longest = max(len(sample.ended()) for sample in played.samples.values())
            self._episodes_per_game = longest / count if count else 2 * self._episodes_per_game
            if count:
                return count, score(ours, theirs)
            if episodes >= _MOST_WITHOUT_A_GAME:
                raise UserError(
                    f"No game came to an end for both teams in {episodes:,} episodes. When a game is over, call "
                    "EndGroupEpisode for each group, or EndEpisode for each agent."
                )

    def _endings(self, played: Played, team: int, entrant: Entrant) -> tuple[list[float], float]:
        """Returns the team's last rewards, one for each group or agent, and the number of games behind them."""
        rewards: list[float] = []
        games = 0.0
        for key, sample in played.samples.items():
            if self._arena.brains[key].team == team and played.models[key] in entrant.models:
                own = last_rewards(sample.ended())
                size = self._team_sizes[key] = math.gcd(self._team_sizes.get(key, 0), sample.team_size)
                rewards, games = rewards + own, max(games, len(own) / size)
        return rewards, games


def last_rewards(episodes: Sequence[Episode]) -> list[float]:
    """A group has one result for each game, which a member that left early has not seen."""
    stayed = (one for one in episodes if not one.left_early)
    return list(
        {(one.stream, one.group, one.seen_at) if one.group else one: one.last_reward for one in stayed}.values()
    )


def score(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """Returns the share of games won, from the signs of both teams' last rewards.

    A game may only pay the winner, only fine the loser, or fine both for the time. What both get alike is a draw.
    """
    own, other = np.array(ours), np.array(theirs)
    leads = (own > 0).mean() - (other > 0).mean(), (other < 0).mean() - (own < 0).mean()
    return (1 + float(max(leads, key=abs))) / 2
