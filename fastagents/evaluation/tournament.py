"""`fastagents tournament`: ratings from games between the models."""

import itertools
import logging
import math
from collections.abc import Callable, Sequence
from typing import Any

from fastagents.evaluation.arena import open_arena
from fastagents.evaluation.estimates import Estimate
from fastagents.evaluation.game import Game
from fastagents.evaluation.levels import Stopped, export_levels, prepare_folder
from fastagents.evaluation.models import Entrant
from fastagents.evaluation.ratings import Match, Ratings
from fastagents.evaluation.referee import Referee
from fastagents.evaluation.request import Request
from fastagents.evaluation.sources import find_entrants
from fastagents_comms.errors import UserError

logger = logging.getLogger(__name__)

_PAIRINGS = 4  # planned for each entrant
_LEAST_PAIRINGS = 2  # for each entrant, however many games a large scene plays at once


def tournament(request: Request, stop_is_wanted: Callable[[], bool] = lambda: False) -> dict[str, Any]:
    """Returns the document that `--json` prints. Raises UserError for anything that the user can put right."""
    entrants = find_entrants(request.sources, request.options.checkpoint_settings.results_dir, history=True)
    if len(entrants) < 2:
        raise UserError(f"A tournament needs two models, and there is only {entrants[0].label}. Name another.")
    game = Game(request, entrants, stop_is_wanted)
    prepare_folder(request.levels)
    logger.info("%d models take part, with seed %d.", len(entrants), game.seed)
    with game.stopping_on_signals(), open_arena(game, game.seed) as arena:
        referee = Referee(arena, entrants)
        if not referee.meet_teams():
            return game.document("tournament", [])
        roles = [referee.sides(entrant) for entrant in entrants]
        if request.levels and any(len(role) < 2 for role in roles):
            raise UserError("Levels are measured on both sides, and a model plays only one. Name its whole run.")
        matches = _play(referee, entrants, roles, request.count)
        if matches and all(match.score == 0.5 for match in matches):
            logger.warning("No match had a winner. A team wins by a positive last reward, or loses by a negative one.")
        ratings = Ratings(roles, matches)
        extra: dict[str, Any] = {}
        if request.levels:
            hard = max(range(len(entrants)), key=ratings.elo().__getitem__)
            extra["levels"] = export_levels(
                request.levels,
                entrants[hard],
                {entrant: ratings.chance(index, hard) for index, entrant in enumerate(entrants)},
                lambda entrant: _win_rate(referee, entrant, entrants[hard], request.count),
                "win_rate",
            )
    results, table = _standings(entrants, ratings, matches)
    return game.document("tournament", results) | {"win_table": table} | extra


def _play(referee: Referee, entrants: Sequence[Entrant], roles: Sequence[frozenset[int]], games: int) -> list[Match]:
    """Plays until the entrants have had that many games each on average, or until it is stopped."""
    first_team, second_team = referee.teams
    pairs = [
        (first, second)
        for first, second in itertools.permutations(range(len(entrants)), 2)
        if first_team in roles[first] and second_team in roles[second]
    ]
    if not pairs:
        raise UserError("All the models play the same team. Name a model of the other team too, or a whole run.")
    matches: list[Match] = []
    total, each_side = games * len(entrants) / 2, games / 4 / _PAIRINGS
    least = _LEAST_PAIRINGS * len(entrants)
    all_meet = len(set(map(frozenset, pairs))) <= least  # a small field gets a whole win table
    for pairing in itertools.count():
        played = sum(match.games for match in matches)
        met = {(match.first, match.second) for match in matches}
        unmet = [pair for pair in pairs if pair not in met] if all_meet else []
        if played >= total and not unmet and (all_meet or pairing >= least):
            break
        pair = Ratings(roles, matches).most_telling(unmet or pairs, played / pairing if pairing else 2 * each_side)
        title = f"After {played:,.0f} of about {total:,.0f} games, pairing {pairing + 1}"
        for first, second in (sides for sides in (pair, pair[::-1]) if sides in pairs):
            if (result := referee.match(entrants[first], entrants[second], each_side, title)) is None:
                return matches
            matches.append(Match(first, second, *result))
    return matches


def _win_rate(referee: Referee, entrant: Entrant, hard: Entrant, games: int) -> Estimate:
    """The error is Agresti and Coull's, which does not vanish at a rate of 0."""
    title = f"Measuring {entrant.label}"
    home, away = (referee.match(*sides, games / 2, title) for sides in ((entrant, hard), (hard, entrant)))
    if home is None or away is None:
        raise Stopped
    rate, count = (home[1] + 1 - away[1]) / 2, 2 * min(home[0], away[0])
    padded = (rate * count + 2) / (count + 4)
    return Estimate(rate, math.sqrt(padded * (1 - padded) / (count + 4)), count, (0.0, 1.0))


def _standings(
    entrants: Sequence[Entrant], ratings: Ratings, matches: Sequence[Match]
) -> tuple[list[dict[str, Any]], list[list[float | None]]]:
    """Returns the entrants that have played, the strongest first, and each one's score against each."""
    both = [*matches, *(Match(match.second, match.first, match.games, 1 - match.score) for match in matches)]
    elo = ratings.elo()
    order = sorted({match.first for match in both}, key=elo.__getitem__, reverse=True)

    def score(one: int, other: int) -> float | None:
        own = [match for match in both if (match.first, match.second) == (one, other)]
        return sum(match.games * match.score for match in own) / sum(match.games for match in own) if own else None

    results = [
        {
            "model": entrants[index].label,
            "run": entrants[index].run and str(entrants[index].run),
            "step": entrants[index].models[0].step,
            **dict(zip(("rating", "low", "high"), elo[index], strict=True)),
            "games": round(sum(match.games for match in both if match.first == index)),
        }
        for index in order
    ]
    return results, [[score(one, other) for other in order] for one in order]
