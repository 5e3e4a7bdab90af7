"""Fits Bradley-Terry ratings to all games at once, and finds the pairing that would teach the most."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

AVERAGE = 1200.0
_ELO = 400 / math.log(10)  # points for each unit of log-odds
_PRIOR_SPREAD = 1000 / _ELO  # so wide that it matters only for an entrant that wins or loses every game
_Z = 1.96

Floats = NDArray[np.float64]


class Match(NamedTuple):
    """Holds the games of two entrants, of which `first` played the first team."""

    first: int
    second: int
    games: float
    score: float  # the share that `first` won, with a draw as half


class Ratings:
    """Has one strength for each entrant, and one for the advantage of the first team."""

    def __init__(self, roles: Sequence[Hashable], matches: Sequence[Match]) -> None:
        """Entrants of different roles never play the same team, so each role is rated around an average of its own."""
        self._count = count = len(roles)
        alike = np.array([[one == other for other in roles] for one in roles], float)
        self._centring = np.hstack([np.eye(count) - alike / alike.sum(1, keepdims=True), np.zeros((count, 1))])
        design = self._design([(match.first, match.second) for match in matches])
        games, scores = np.array([match.games for match in matches]), np.array([match.score for match in matches])
        prior = np.eye(count + 1) / _PRIOR_SPREAD**2
        self._strengths = np.zeros(count + 1)
        for _ in range(200):  # Newton's method, in steps short enough not to overshoot
            chances = _logistic(design @ self._strengths)
            self._covariance = np.linalg.inv(prior + design.T * (games * chances * (1 - chances)) @ design)
            step = self._covariance @ (design.T @ (games * (scores - chances)) - prior @ self._strengths)
            self._strengths += step / max(1.0, abs(step).max())
            if abs(step).max() < 1e-6:
                break

    def elo(self) -> list[tuple[float, float, float]]:
        """Returns each entrant's rating, and the ends of its 95% interval."""
        ratings = AVERAGE + _ELO * self._centring @ self._strengths
        margins = _Z * _ELO * np.sqrt(np.diag(self._centring @ self._covariance @ self._centring.T))
        return list(zip(ratings.tolist(), (ratings - margins).tolist(), (ratings + margins).tolist(), strict=True))

    def chance(self, one: int, other: int) -> float:
        """Predicts the share of games that `one` wins, on equal sides."""
        return float(_logistic(self._strengths[[one]] - self._strengths[[other]])[0])

    def most_telling(self, pairs: Sequence[tuple[int, int]], games: float) -> tuple[int, int]:
        """Returns the pair whose further games would shrink the sum of the ratings' variances the most."""
        design = self._design(pairs)
        chances = _logistic(design @ self._strengths)
        information, reach = games * chances * (1 - chances), design @ self._covariance
        gains = information * ((reach @ self._centring.T) ** 2).sum(1) / (1 + information * (reach * design).sum(1))
        return pairs[int(gains.argmax())]

    def _design(self, pairs: Sequence[tuple[int, int]]) -> Floats:
        design = np.zeros((len(pairs), self._count + 1))
        for row, (first, second) in enumerate(pairs):
            design[row, [first, second, -1]] = 1, -1, 1
        return design


def _logistic(odds: Floats) -> Floats:
    return np.asarray((1 + np.tanh(odds / 2)) / 2)
