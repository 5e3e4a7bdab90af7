"""These rules read the learning curve, and how the policy acts."""

import math

import numpy as np

from fastagents.monitoring.diagnosis.case import Case, Verdict, figure, numbered
from fastagents.monitoring.diagnosis.curve import Tally, Trend, pooled

_MANY_UPDATES = 30
_LASTING = 20_000  # steps
_STUCK = 0.9  # the share of decisions at a limit
_NARROW = -0.9  # the entropy of a Gaussian whose deviation has fallen from 1 to 0.1
_FLAT_STEPS, _FLAT_UPDATES = 24_000, 10


def no_progress(case: Case) -> Verdict | None:
    trend = case.stagnation
    if trend is None or trend.steps < case.patience or trend.updates < _MANY_UPDATES:
        return None
    settings = "" if case.is_auto else " If the game is sound, try trainer_type: auto, or run fastagents tune."
    return Verdict(
        f"After {trend.steps:,.0f} steps, the mean reward of {figure(trend.recent.mean)} is no better than the "
        f"{figure(trend.start.mean)} of the start.",
        "Check that the actions move the agent, and that you could play from its observations alone. If rewards are "
        f"rare, start with an easier lesson or reward steps toward the goal.{settings}",
    )


def actions_at_limits(case: Case) -> Verdict | None:
    """Full throttle is often right, so it counts only without progress, or if every action ignores what is seen."""
    shares = case.evidence.at_limits
    if shares is None or case.evidence.steps < _LASTING:
        return None
    stuck = np.flatnonzero(shares.sum(0) > _STUCK)
    is_frozen = shares.shape[1] > 1 and bool((shares.max(0) > 0.98).all())
    has_stalled = (trend := case.stagnation) is not None and trend.steps >= _LASTING
    if not is_frozen and not (has_stalled and 2 * stuck.size >= shares.shape[1]):
        return None
    steps = ["Keep the observations between -1 and 1" if case.is_auto else "Lower learning_rate"]
    steps += [] if case.settings.network_settings.normalize else ["set normalize: true"]
    return Verdict(
        f"In {shares.sum(0)[stuck].mean():.0%} of recent decisions, the agent gives -1 or 1 for continuous "
        f"{numbered(stuck.tolist(), 'action')}, {'whatever it sees' if is_frozen else 'and its reward has not risen'}.",
        f"{', '.join(steps)}, and check that an action of 1 is strong enough in the game.",
    )


def entropy_gone(case: Case) -> Verdict | None:
    """An algorithm with no hyperparameter for its entropy is left out, because it sets its own randomness."""
    evidence, trend, first = case.evidence, case.stagnation, case.evidence.first_entropy
    key = next((key for key in ("beta", "init_entcoef") if hasattr(case.settings.hyperparameters, key)), None)
    if trend is None or key is None or first is None or first < 0.1 or case.settings.network_settings.deterministic:
        return None
    lately = [entropy for step, entropy in evidence.entropies if step >= trend.steps - _LASTING / 2]
    if trend.steps < _LASTING or max(lately) > (0.05 * first if evidence.at_limits is None else _NARROW):
        return None
    return Verdict(
        f"The agent has stopped trying new things before it gained anything: its entropy has fallen from "
        f"{figure(first)} to {figure(lately[-1])}, and its mean reward is still {figure(trend.recent.mean)}.",
        "Check that no penalty makes doing nothing the safest play"
        + ("." if case.is_auto else f". Then start a new run with a higher {key} and a lower learning_rate."),
    )


def collapse(case: Case) -> Verdict | None:
    trend = case.trend
    if trend is None or case.accompanied or (case.evidence.untrained and not case.evidence.has_improved):
        return None
    best, lately = trend.best, _last(trend, max(_LASTING, trend.steps / 8))
    lost = best.mean - max(block.mean for block in lately)
    if lost < 0.7 * _stake(case, trend) or not best.beats(pooled(lately), 6):
        return None
    return Verdict(
        f"The mean reward has fallen from {figure(best.mean)} to {figure(pooled(lately).mean)}, and has stayed low "
        f"for {pooled(lately).steps:,.0f} steps.",
        "The model whose name ends in -best.onnx keeps the good policy. Unless the game has made itself harder, halve "
        "learning_rate, and start a new run whose init_path names a checkpoint from before the fall.",
    )


def early_exit(case: Case) -> Verdict | None:
    """A game whose goal merely ends the step penalty looks the same, so the ending must be a known failure."""
    trend = case.trend
    if trend is None or not case.evidence.untrained or trend.steps < _LASTING:
        return None
    start, lately = trend.start, pooled(_last(trend, _LASTING / 2))
    fails_sooner = lately.length < 0.6 * start.length and lately.unrewarded_ends >= 0.95 * lately.episodes
    if not fails_sooner or lately.mean <= start.mean:
        return None
    per_step = (start.returns - start.last_rewards) / (start.lengths - start.episodes)
    is_punished = lately.last_rewards / lately.episodes < 2 * per_step
    if per_step >= 0 or not (is_punished or case.evidence.curve.total.rewarded_ends):
        return None
    return Verdict(
        f"The agent fails early to escape a step penalty of about {figure(per_step)}: episodes have shrunk from "
        f"{figure(start.length)} to {figure(lately.length)} decisions, and "
        f"{lately.unrewarded_ends / lately.episodes:.0%} end without a reward.",
        "Make failing cost more than the step penalties of a whole episode: lower the penalty to 1 / Max Step, and "
        "give -1 or less for a failure.",
    )


def lesson_out_of_reach(case: Case) -> Verdict | None:
    trend = case.evidence.trend
    if not case.lessons or trend is None or case.opposed or trend.steps < case.patience or not _is_flat(case, trend):
        return None
    for parameter, name, criteria in case.lessons:
        own, top = trend.recent.own_returns / trend.recent.episodes, case.evidence.highest_own_return
        luck = 3 * math.sqrt(trend.recent.variance / max(criteria.min_lesson_length, 1))
        if min(own + luck, top) <= criteria.threshold:
            group = " Group rewards do not count toward it." if not math.isclose(own, trend.recent.mean) else ""
            return Verdict(
                f"The lesson '{name}' of '{parameter}' ends at a reward of {criteria.threshold:g}, but the mean has "
                f"levelled off at {figure(own)}, and the best episode earned {figure(top)}.{group}",
                f"Lower the threshold to below {figure(own)} or use measure: progress, and go on with --resume.",
            )
    return None


def plateau(case: Case) -> Verdict | None:
    trend, evidence = case.trend, case.evidence
    if trend is None or not case.in_last_lessons or (evidence.untrained and not evidence.has_improved):
        return None
    if not _is_flat(case, trend) or trend.best.mean - trend.recent.mean > 0.1 * _stake(case, trend):
        return None
    lately = pooled(_flat_part(trend))
    return Verdict(
        f"The mean reward has stayed at about {figure(lately.mean)} for {lately.steps:,.0f} steps.",
        "If the bot is good enough, stop here: --stop-at-plateau does that for you. If not, more steps are unlikely "
        "to help as much as better observations or rewards, or fastagents tune.",
    )


def _last(trend: Trend, steps: float) -> list[Tally]:
    """Returns the fewest last blocks that span so many steps."""
    spans = np.cumsum([block.steps for block in reversed(trend.blocks)])
    return trend.blocks[-1 - min(int(np.searchsorted(spans, steps)), len(spans) - 1) :]


def _stake(case: Case, trend: Trend) -> float:
    """Returns the amount of reward against which a change is large or small: what was gained, if that is known."""
    gain = trend.best.mean - trend.start.mean
    if case.evidence.untrained and case.evidence.has_improved:
        return gain
    return max(gain, abs(trend.best.mean), math.sqrt(trend.best.variance))


def _flat_part(trend: Trend) -> list[Tally]:
    return _last(trend, max(_FLAT_STEPS, 0.4 * trend.steps))


def _is_flat(case: Case, trend: Trend) -> bool:
    """Says whether the last two fifths gained next to nothing, with so little noise that a gain would have shown."""
    blocks = _flat_part(trend)
    whole, half = pooled(blocks), len(blocks) // 2
    if not half or whole.steps > 0.6 * trend.steps or whole.updates < _FLAT_UPDATES:
        return False
    earlier, later, stake = pooled(blocks[:half]), pooled(blocks[half:]), _stake(case, trend)
    gain, lengths_agree = later.mean - earlier.mean, abs(later.length / earlier.length - 1) < 0.1
    return lengths_agree and gain <= 0.01 * stake and gain + 2 * later.error(earlier) <= 0.04 * stake
