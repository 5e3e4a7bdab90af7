"""Works out what the user probably meant by a key or name that does not exist."""

from collections.abc import Collection
from difflib import get_close_matches
from functools import cache

from fastagents.config import options
from fastagents.config.fields import fields_of
from fastagents.config.node import shorten
from fastagents_trainers import settings
from fastagents_trainers.algorithms.registry import ALGORITHMS

_REPLACED = {
    "trainer": "It is now called trainer_type.",
    "use_recurrent": "Memory is switched on by a 'memory:' section under network_settings.",
    "curriculum": "It belongs under environment_parameters.<name>.",
    "parameter_randomization": "Samplers belong under environment_parameters.",
}
_MOST_LISTED = 20


def nearest(word: str, known: Collection[str]) -> str | None:
    by_folded = {name[:80].lower(): name for name in known}
    matches = get_close_matches(word[:80].lower(), by_folded, n=1, cutoff=0.7)
    return by_folded[matches[0]] if matches else None


def counted(number: int, noun: str, plural: str = "s") -> str:
    return f"{number:,} {noun}{'' if number == 1 else plural}"


def listing(names: Collection[str]) -> str:
    shown = ", ".join(shorten(name) for name in list(names)[:_MOST_LISTED])
    return shown if len(names) <= _MOST_LISTED else f"{shown} and {len(names) - _MOST_LISTED} more"


def did_you_mean(word: str, known: Collection[str]) -> str:
    """Suggests the nearest known word in a sentence with a leading space, or returns ""."""
    match = nearest(word, known)
    return f" Did you mean {shorten(match)}?" if match else ""


def choices(word: str, known: Collection[str]) -> str:
    return f"Use one of: {listing(known)}.{did_you_mean(word, known)}"


def advice_for_key(key: str, known: Collection[str]) -> str:
    if key in _REPLACED:
        return _REPLACED[key]
    if key in _places():
        return f"It belongs {' or '.join(_places()[key])}: move it or fix its indentation."
    if match := nearest(key, known):
        return f"Did you mean {match}?"
    if match := nearest(key, _places()):
        return f"Did you mean {match}, which belongs {' or '.join(_places()[match])}?"
    return f"The keys here are: {listing(known)}."


@cache
def _places() -> dict[str, list[str]]:
    """Maps each key of the whole format to the places where it is valid."""
    sections: list[tuple[str, type]] = [
        ("at the top level", options.RunOptions),
        ("directly under behaviors.<name>", settings.TrainerSettings),
        *(("under hyperparameters", algorithm.hyperparameters) for algorithm in ALGORITHMS.values()),
        ("under network_settings", settings.NetworkSettings),
        ("under network_settings.memory", settings.MemorySettings),
        *(("under reward_signals.<signal>", signal) for signal in settings.REWARD_SIGNALS.values()),
        ("under self_play", settings.SelfPlaySettings),
        ("under behavioral_cloning", settings.CloningSettings),
        ("under env_settings", options.EnvSettings),
        ("under engine_settings", options.EngineSettings),
        ("under checkpoint_settings", options.CheckpointSettings),
        ("under torch_settings", options.TorchSettings),
        ("under fastagents", options.OwnSettings),
        ("in a lesson", options.Lesson),
        ("under completion_criteria", options.CompletionCriteria),
        *(("under sampler_parameters", sampler) for sampler in options.SAMPLERS.values()),
    ]
    places = {signal: ["under reward_signals"] for signal in settings.REWARD_SIGNALS}
    for place, cls in sections:
        for key, field in fields_of(cls).items():
            if not field.marked(options.NoKey) and place not in places.setdefault(key, []):
                places[key].append(place)
    return places
