"""These rules find faults in what the game sends: its rewards, its episodes and its observations."""

import numpy as np

from fastagents.monitoring.diagnosis.case import Case, Verdict, figure, numbered
from fastagents.monitoring.diagnosis.curve import ENOUGH
from fastagents.monitoring.diagnosis.evidence import Evidence, SensorWatch

_SAME_EPISODES, _SAME_STEPS = 200, 40_000
_LONGEST_EPISODE = 6000  # decisions; ML-Agents' examples have a Max Step of at most 5,000
_WATCHED_STEPS = 12_000
_LARGE_OBSERVATION = 50.0
_LARGE_REWARDS = 10  # fewer may be a glitch
_TINY_RETURN = 1e-3


def same_reward(case: Case) -> Verdict | None:
    evidence, total = case.evidence, case.evidence.curve.total
    steps = case.patience if case.explores else _SAME_STEPS
    if not case.strength or not case.returns_are_equal or total.episodes < _SAME_EPISODES or evidence.steps < steps:
        return None
    timed_out = not total.rewarded_ends + total.unrewarded_ends
    if not evidence.untrained and not (timed_out and total.mean < 0):
        return None  # a trained agent may well earn the most in every episode
    if not timed_out and not _has_seen_long_episodes(evidence):
        return None
    trend = evidence.trend
    if total.mean and not timed_out and (trend is None or abs(trend.recent.length / trend.start.length - 1) > 0.1):
        return None  # with one reward at the end, skill shows in how soon it comes
    ending = ", and each ran until Max Step" if timed_out else ""
    return Verdict(
        f"All {total.episodes:,.0f} episodes have earned {figure(total.mean)}{ending}, so the agent cannot tell good "
        "play from bad.",
        "Play an episode yourself with Heuristic, and check that reaching the goal calls AddReward: look at the "
        "trigger's collider, tag and Rigidbody. If it does, random play never gets there: start closer to the goal, "
        "or reward steps toward it.",
    )


def no_episode_ends(case: Case) -> Verdict | None:
    evidence = case.evidence
    if evidence.any_episode_ended or (age := evidence.steps / evidence.agents) < _LONGEST_EPISODE:
        return None
    return Verdict(
        f"No episode has ended, although each agent has made about {age:,.0f} decisions.",
        "Set Max Step on the Agent, or call EndEpisode when it succeeds or fails. Until then there is no mean reward "
        "and no best model, and an agent that is stuck stays stuck.",
    )


def constant_observation(case: Case) -> Verdict | None:
    evidence = case.evidence
    if evidence.steps < _WATCHED_STEPS or evidence.curve.total.episodes < ENOUGH or not case.in_last_lessons:
        return None
    if not _has_seen_long_episodes(evidence):
        return None
    found = []
    for number, sensor in enumerate(evidence.sensors):
        constant = sensor.constant
        if constant.size and constant.size == sensor.first.size:
            found.append(f"all of {_name(sensor, number)}")
        elif not case.has_curriculum and not case.opposed:  # a value may tell the lesson, or the team that learns
            if evidence.steps < case.patience:  # a flag such as "has the key" is first set once the agent has learnt
                constant = constant[~np.isin(sensor.first[constant], (-1, 0, 1))]
            if constant.size:
                always = ", ".join(map(figure, dict.fromkeys(sensor.first[constant[:8]].tolist())))
                found.append(f"{numbered(constant.tolist(), 'value')} of {_name(sensor, number)}, always {always}")
    if not found:
        return None
    return Verdict(
        f"In {evidence.steps:,} steps, these observations have never changed: {'; '.join(found)}.",
        "If they should, check that they are read at each decision, that Space Size matches the calls of "
        "AddObservation, that rays have their tags and layers, and that a camera renders. If not, they tell the agent "
        "nothing, and can be left out.",
    )


def observation_scale(case: Case) -> Verdict | None:
    if case.settings.network_settings.normalize:
        return None
    found = []
    for number, sensor in enumerate(case.evidence.sensors):
        if (large := np.flatnonzero((sizes := sensor.sizes) > _LARGE_OBSERVATION)).size:
            found.append(f"{numbered(large.tolist(), 'value')} of {_name(sensor, number)}, about {figure(sizes.max())}")
    if not found:
        return None
    return Verdict(
        f"The network expects sizes of about 1, but these observations are far larger: {'; '.join(found)}.",
        "Set normalize: true under network_settings and start a new run, or divide each by its largest value in "
        "CollectObservations.",
    )


def reward_scale(case: Case) -> Verdict | None:
    evidence, strength = case.evidence, case.strength
    if case.settings.trainer_type == "auto" or not strength:  # auto's critics work in units of their own
        return None
    largest = evidence.largest_reward
    if evidence.large_rewards >= _LARGE_REWARDS and largest * strength > 100:
        seen = f"Single steps earn rewards of sizes up to {figure(largest)}"
    elif (
        evidence.steps >= _WATCHED_STEPS
        and evidence.curve.total.episodes >= _SAME_EPISODES
        and _has_seen_long_episodes(evidence)
        and not case.returns_are_equal
        and max(largest, evidence.highest_return, -evidence.lowest_return) * strength < _TINY_RETURN
    ):
        largest = max(largest, evidence.highest_return, -evidence.lowest_return)
        seen = f"No step and no episode has earned more than {figure(largest)} in size"
    else:
        return None
    factor = np.format_float_positional(1 / largest, precision=1, fractional=False, trim="-")
    return Verdict(
        f"{seen}, but the trainer's settings suit sizes of about 1.",
        f"Set strength: {factor} under reward_signals.extrinsic, or multiply every reward in the game by that.",
    )


def _has_seen_long_episodes(evidence: Evidence) -> bool:
    """With many agents, hundreds of quick failures end before the first success. A stuck agent is not waited for."""
    return evidence.curve.start is not None or evidence.steps / evidence.agents >= _LONGEST_EPISODE


def _name(sensor: SensorWatch, number: int) -> str:
    return sensor.spec.name or f"sensor {number}"  # packages before 1.9 send no names
