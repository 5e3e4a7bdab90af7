"""`fastagents evaluate`: each model's mean return, and which models really differ."""

import itertools
import logging
import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from fastagents.evaluation.arena import Arena, Played, open_arena
from fastagents.evaluation.casting import cast, refusal
from fastagents.evaluation.estimates import ALPHA, Estimate, estimate
from fastagents.evaluation.game import SEED_LIMIT, Game
from fastagents.evaluation.levels import Stopped, export_levels, prepare_folder
from fastagents.evaluation.models import Entrant, Model
from fastagents.evaluation.request import Request
from fastagents.evaluation.sample import Episode, Sample
from fastagents.evaluation.sources import find_entrants
from fastagents_comms.errors import UserError
from fastagents_comms.side_channels import Aggregation, Stat

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Score:
    """Holds how one model did as one behavior."""

    entrant: Entrant
    model: Model
    behavior: str
    reward: Estimate
    episodes: list[Episode]
    lost: int
    stats: dict[str, float]
    complete: bool


def evaluate(request: Request, stop_is_wanted: Callable[[], bool] = lambda: False) -> dict[str, Any]:
    """Returns the document that `--json` prints. Raises UserError for anything that the user can put right."""
    results_dir = request.options.checkpoint_settings.results_dir
    entrants = find_entrants(request.sources, results_dir, history=request.levels is not None)
    game = Game(request, entrants, stop_is_wanted)
    prepare_folder(request.levels)
    with game.stopping_on_signals(), ExitStack() as resources:
        editor = resources.enter_context(open_arena(game, game.seed)) if game.options.uses_editor else None
        scorer = Scorer(game, entrants, request.count, editor)
        scores = [score for entrant in entrants for score in scorer.score(entrant, game.seed)]
        extra = {"levels": _levels(request.levels, scores, scorer, game)} if request.levels else {}
    measured = {score.model for score in scores}
    left_out = dict.fromkeys(model.label for entrant in entrants for model in entrant.models if model not in measured)
    results = [_result(score, scores) for score in scores]
    return game.document("evaluation", results) | {"left_out": list(left_out)} | extra


class Scorer:
    """Starts the players afresh for each entrant, so that all meet the same seeds. The editor can only be reset."""

    def __init__(self, game: Game, everyone: Sequence[Entrant], episodes: int, editor: Arena | None) -> None:
        self._game, self._everyone, self._episodes, self._editor = game, everyone, episodes, editor

    def score(self, entrant: Entrant, seed: int) -> list[Score]:
        if self._game.is_stopped():
            return []
        logger.info("Playing %s, with seed %d.", entrant.label, seed)
        with ExitStack() as resources:
            arena = self._editor or resources.enter_context(open_arena(self._game, seed))
            played = arena.play(
                lambda brain: cast(entrant, brain, arena.brains.values(), self._everyone),
                self._episodes,
                entrant.label,
                is_cast=lambda played: set(entrant.models) <= set(played.models.values()),
            )
        if played.complete and set(entrant.models).isdisjoint(played.models.values()):
            raise refusal(entrant.models[0], arena.brains.values())
        parts: dict[tuple[Model, str], list[Sample]] = {}
        for key, model in played.models.items():
            if model in entrant.models and played.samples[key].ended():
                parts.setdefault((model, arena.brains[key].behavior), []).append(played.samples[key])
        if played.complete and not parts:
            raise UserError(f"The agents of {entrant.label} left the game without ending an episode. Call EndEpisode.")
        for model in entrant.models:
            if played.complete and all(model is not measured for measured, _ in parts):
                self._game.warn_once(f"No agent finished an episode with {model.label}, so it is left out.")
        if len({brain.team for brain in arena.brains.values()}) > 1:
            self._game.warn_once(
                "The game has several teams, and a return depends on the opponent. If they play against each other, "
                "`fastagents tournament` finds the strongest model."
            )
        return [self._summed_up(entrant, *part, samples, played) for part, samples in parts.items()]

    def _summed_up(self, entrant: Entrant, model: Model, name: str, samples: list[Sample], played: Played) -> Score:
        episodes = [episode for sample in samples for episode in sample.ended()]
        if lost := sum(sample.lost for sample in samples):
            logger.warning(
                "%d episodes of %s never got their end, and others took their place. Long ones are lost more often.",
                lost,
                model.label,
            )
        endings = sum(sample.endings for sample in samples)
        stats = {key: value for key, own in sorted(played.stats.items()) if math.isfinite(value := _stat(own, endings))}
        complete = all(sample.is_complete for sample in samples)
        return Score(entrant, model, name, mean_return(samples), episodes, lost, stats, complete)


def mean_return(samples: Sequence[Sample]) -> Estimate:
    """Agents that end one game together share its luck, so they are not counted as so many observations."""
    episodes = [episode for sample in samples for episode in sample.ended()]
    games = [(one.stream, one.group, one.seen_at) if one.group else one for one in episodes]
    return estimate([episode.reward for episode in episodes], games, min(sample.team_size for sample in samples))


def _levels(folder: Path, scores: Sequence[Score], scorer: Scorer, game: Game) -> list[dict[str, Any]]:
    """An entrant of several behaviors is measured by the sum of their returns."""
    by_entrant = {score.entrant: [own for own in scores if own.entrant is score.entrant] for score in scores}
    if game.is_stopped():
        return []
    if len({frozenset(score.behavior for score in own) for own in by_entrant.values()}) > 1:
        logger.error("No levels were written, because the models play different behaviors. Name their run instead.")
        return []
    seeds = itertools.count(game.seed + 1000, 1000)

    def measure(entrant: Entrant) -> Estimate:
        parts = [score.reward for score in scorer.score(entrant, next(seeds) % SEED_LIMIT)]
        if game.is_stopped():
            raise Stopped
        error = math.hypot(*(part.error for part in parts))
        return Estimate(sum(part.mean for part in parts), error, min(part.freedom for part in parts))

    expected = {entrant: sum(score.reward.mean for score in own) for entrant, own in by_entrant.items()}
    return export_levels(folder, max(expected, key=expected.__getitem__), expected, measure, "mean")


def _stat(values: list[Stat], episodes: int) -> float:
    match values[-1].aggregation:
        case Aggregation.MOST_RECENT:
            return values[-1].value
        case Aggregation.SUM:
            return sum(stat.value for stat in values) / episodes
        case _:
            return sum(stat.value for stat in values) / len(values)


def _result(score: Score, scores: Sequence[Score]) -> dict[str, Any]:
    rivals = [other for other in scores if other.behavior == score.behavior and other is not score]
    alpha = ALPHA / max(1, math.comb(len(rivals) + 1, 2))  # so that the whole table errs once in twenty
    (low, high), steps = score.reward.interval, sum(episode.length - 1 for episode in score.episodes)
    return {
        "model": score.model.label,
        "behavior": score.behavior,
        "run": score.model.run and str(score.model.run),
        "step": score.model.step,
        "episodes": len(score.episodes),
        "mean": score.reward.mean,
        "low": low,
        "high": high,
        "length": fmean(episode.length for episode in score.episodes),
        "action_change": float(sum(episode.change for episode in score.episodes) / steps) if steps else None,
        "stats": score.stats,
        "worse_than": [other.model.label for other in rivals if score.reward.is_below(other.reward, alpha)],
        "lost_episodes": score.lost,
        "complete": score.complete,
    }
