"""Chooses starting settings for the behaviors of a survey, and writes them as commented YAML."""

import math
import re
from collections.abc import Iterator, Sequence

import yaml

from fastagents.commands.doctor.survey import SeenBehavior, Survey
from fastagents.commands.doctor.wording import describe_behavior
from fastagents.config.schema import SHIPPED
from fastagents_trainers.algorithms.auto.settings import AutoHyperparameters
from fastagents_trainers.settings.encoders import image_encoder

_COMMENT_COLUMN = 38
_LONGEST_KEY = 1000  # YAML wants a "?" before longer ones
_TEAM_CHANGE = 100_000
_SWAPS_PER_TURN = 10
_MEMORY, _MEMORY_NOTE = "# memory: {sequence_length: 32}", "if the agent must remember what it no longer sees"


def starting_config(survey: Survey) -> str:
    behaviors = list(survey.behaviors.values())
    lines = [
        f"# yaml-language-server: $schema={SHIPPED.absolute().as_uri()}",
        "# A starting point from fastagents init. 'fastagents check' on this file shows every other key.",
        "behaviors:",
    ]
    for seen in behaviors:
        lines += [f"  # {line}" for line in describe_behavior(seen)]
        lines += [f"  {_key(seen.name)}:", *_settings(seen, _opponents(seen, behaviors)), ""]
    return "\n".join(lines)


def _settings(seen: SeenBehavior, opponents: float) -> Iterator[str]:
    """Groups and opponents get the settings of an on-policy trainer written out, and any other game gets auto."""
    is_on_policy = opponents or seen.largest_group
    yield from _on_policy(seen, opponents) if is_on_policy else _auto()
    yield _line(2, "reward_signals:")
    yield _line(3, "extrinsic:")
    further = "" if is_on_policy else f"; auto may raise 0.99 to {AutoHyperparameters.final_gamma}"
    yield _line(4, "gamma: 0.99", f"looks about 1 / (1 - gamma) decisions ahead{further}")
    if is_on_policy and not seen.rewarded:  # auto explores by itself
        yield _line(3, "# curiosity: {strength: 0.02}", "random play found no reward; this rewards exploring")
    if opponents:
        yield from _self_play(seen, opponents)


def _auto() -> Iterator[str]:
    yield _line(2, "trainer_type: auto", "needs the fewest steps; use ppo if mlagents-learn must read this file")
    yield _line(2, "max_steps: 500000", "decisions of all agents; Ctrl+C also saves")
    yield _line(2, "summary_freq: 5000", "steps between reports")
    yield _line(2, "network_settings:")
    yield _line(3, "hidden_units: 128", "more for harder tasks")
    yield _line(3, _MEMORY, _MEMORY_NOTE)


def _on_policy(seen: SeenBehavior, opponents: float) -> Iterator[str]:
    sensors, actions = seen.spec.observation_specs, seen.spec.action_spec
    numbers = sum(sensor.shape[0] for sensor in sensors if len(sensor.shape) == 1)
    is_large = numbers > 100 or actions.continuous_size > 8
    batch_size = (256 if actions.continuous_size else 128) * (4 if is_large or opponents else 1)
    # With many agents, a smaller buffer would hold only a few steps of each.
    batches = min(max(16, math.ceil(32 * seen.agents / batch_size)), 64)

    if seen.largest_group:
        yield _line(2, "trainer_type: poca", "these agents are in groups, whose rewards only poca learns from")
    else:
        yield _line(2, "trainer_type: ppo", "it learns from fresh games only, which suits opponents that change")
    yield _line(2, "max_steps: 5000000", "decisions of all agents; Ctrl+C also saves")
    yield _line(2, "summary_freq: 20000", "steps between reports")
    yield _line(2, "time_horizon: 64", "steps before the rest of an episode's reward is estimated")
    yield _line(2, "hyperparameters:")
    kind = "continuous actions need more than discrete ones" if actions.continuous_size else "few, for discrete actions"
    yield _line(3, f"batch_size: {batch_size}", f"steps in each gradient step: {kind}")
    yield _line(3, f"buffer_size: {batches * batch_size}", "steps gathered for each update; raise it for steadier ones")
    yield _line(3, "learning_rate: 3.0e-4", "lower it if the reward collapses")
    if opponents:
        yield _line(3, "learning_rate_schedule: constant", "the opponent keeps changing, so learning must go on")
    else:
        yield _line(3, "learning_rate_schedule: linear", "falls to zero at max_steps, or constant")
    yield _line(3, "beta: 5.0e-3", "raise it if Policy/Entropy drops before the reward rises")
    yield from _network(seen, is_large)


def _network(seen: SeenBehavior, is_large: bool) -> Iterator[str]:
    sensors = seen.spec.observation_specs
    yield _line(2, "network_settings:")
    peaks = [seen.peaks[index] for index, sensor in enumerate(sensors) if len(sensor.shape) == 1 and sensor.shape[0]]
    if peaks and max(peaks) > 1:
        yield _line(3, "normalize: true", f"observations reached {max(peaks):.3g}, outside -1 to 1")
    elif peaks:
        yield _line(3, "normalize: false", "observations stayed within -1 to 1; true if they may grow")
    has_lists = any(len(sensor.shape) == 2 for sensor in sensors)
    note = "variable-length lists go through attention first, with no setting" if has_lists else "more for harder tasks"
    yield _line(3, f"hidden_units: {256 if is_large else 128}", note)
    yield _line(3, f"num_layers: {3 if is_large else 2}")
    if sides := [side for sensor in sensors if len(sensor.shape) == 3 for side in sensor.shape[1:]]:
        encoder, reason = image_encoder(sides)
        yield _line(3, f"vis_encode_type: {encoder}", reason)
    yield _line(3, _MEMORY, _MEMORY_NOTE)


def _self_play(seen: SeenBehavior, opponents: float) -> Iterator[str]:
    own = seen.agents / len(seen.teams)
    swap_steps = max(1, round(_TEAM_CHANGE / _SWAPS_PER_TURN * opponents / max(own, 1)))
    yield _line(2, "# The game has several Team Ids. If they do not play against each other, remove this section.")
    yield _line(2, "self_play:", "end each game with a reward above 0 for a win, and below 0 for a loss")
    yield _line(3, "save_steps: 20000", "steps between the copies that become opponents")
    yield _line(3, "window: 10", "copies kept")
    yield _line(3, f"team_change: {_TEAM_CHANGE}", "steps until the other team learns")
    yield _line(3, f"swap_steps: {swap_steps}", "the opponents' steps between changes of opponent")


def _opponents(seen: SeenBehavior, behaviors: Sequence[SeenBehavior]) -> float:
    """Counts the agents that one of its teams plays against: its other teams, or else other one-team behaviors."""
    if len(seen.teams) > 1:
        return seen.agents * (1 - 1 / len(seen.teams))
    return sum(other.agents for other in behaviors if len(other.teams) == 1 and other.teams.keys() != seen.teams.keys())


def _line(depth: int, text: str, comment: str = "") -> str:
    line = "  " * depth + text
    return f"{line:<{_COMMENT_COLUMN}}  # {comment}" if comment else line


def _key(name: str) -> str:
    if not (re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) and yaml.safe_load(name) == name):
        name = yaml.safe_dump(name, default_style='"', allow_unicode=name.isprintable(), width=math.inf).rstrip("\n")
    return name if len(name) <= _LONGEST_KEY else f"? {name}\n  "
