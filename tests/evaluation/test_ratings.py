"""Ratings and the choice of pairings, on games that are drawn from known strengths."""

import math

import numpy as np
import pytest

from fastagents.evaluation.ratings import Match, Ratings
from fastagents.evaluation.referee import score
from fastagents.evaluation.tournament import _play

BOTH = frozenset({0, 1})


class Dice:
    """Stands in for a referee. An entrant is its true rating, and the first team has 100 points more."""

    teams = (0, 1)

    def __init__(self, seed):
        self._rng = np.random.default_rng(seed)

    def match(self, first, second, games, title):
        games = math.ceil(games)
        return games, self._rng.binomial(games, 1 / (1 + 10 ** ((second - first - 100) / 400))) / games


def test_ten_wins_in_eleven_are_400_points_whichever_side_has_the_advantage():
    """The odds are 10 * 2 as the first team, and 10 / 2 as the second."""
    ratings = Ratings([BOTH] * 2, [Match(0, 1, 10_000, 20 / 21), Match(1, 0, 10_000, 1 / 6)])
    assert [rating for rating, _, _ in ratings.elo()] == pytest.approx([1400, 1000], abs=0.5)
    assert ratings.chance(0, 1) == pytest.approx(10 / 11, abs=1e-3)


def test_an_entrant_that_wins_every_game_has_a_finite_rating():
    (best, low, _), (_, _, high) = Ratings([BOTH] * 2, [Match(0, 1, 100, 1), Match(1, 0, 100, 0)]).elo()
    assert high < low < best < 2200


def test_30_entrants_are_rated_within_their_intervals_in_far_fewer_than_435_pairings():
    truth, covered = np.linspace(600, 1800, 30), []
    for seed in range(4):
        entrants = np.random.default_rng(seed).permutation(truth)
        matches = _play(Dice(seed), entrants, [BOTH] * 30, 200)
        sides = [(match.first, match.second) for match in matches]
        assert sorted(sides) == sorted(pair[::-1] for pair in sides)
        assert len(sides) / 2 <= 120
        rating, low, high = np.array(Ratings([BOTH] * 30, matches).elo()).T
        assert np.abs(rating - entrants).mean() < 45
        covered += list((low <= entrants) & (entrants <= high))
    assert 0.88 <= np.mean(covered) < 1


def test_in_a_small_field_everyone_meets_everyone_from_both_sides():
    matches = _play(Dice(0), [0, 600, 1200, 1800, 2400], [BOTH] * 5, 200)
    assert len({(match.first, match.second) for match in matches}) == 5 * 4


@pytest.mark.parametrize(
    ("ours", "theirs", "share"),
    [
        ([1, 1, -1, 0], [-1, -1, 1, 0], 0.625),
        ([1, 1, 0, 0], [0, 0, 1, 0], 0.625),  # only the winner is paid
        ([0, 0, -1, 0], [-1, -1, 0, 0], 0.625),  # only the loser is fined
        ([1, 1, -1, -0.01], [-1, -1, 1, -0.01], 0.625),  # both are fined for the time
        ([1, 1], [1, 1], 0.5),
    ],
)
def test_the_last_rewards_say_who_won(ours, theirs, share):
    assert (score(ours, theirs), score(theirs, ours)) == (share, 1 - share)
