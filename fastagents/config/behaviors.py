"""Resolves one behavior's section, or `default_settings`, to trainer settings."""

from dataclasses import replace
from typing import Any

from fastagents.config.document import to_plain
from fastagents.config.hints import choices
from fastagents.config.node import Node
from fastagents.config.sections import build, check_keys, keys_of
from fastagents_trainers.algorithms.registry import ALGORITHMS, default_settings, switched
from fastagents_trainers.settings import (
    REWARD_SIGNALS,
    Hyperparameters,
    NetworkSettings,
    RewardSignalSettings,
    TrainerSettings,
)

# Left empty, these are switched off. Any other empty section changes nothing.
_SWITCHES = ("memory", "self_play", "behavioral_cloning")


def read_behavior(section: Node, defaults: TrainerSettings | None = None) -> TrainerSettings:
    if section.value is None:
        raise section.error("the behavior has no settings. Indent them under its name, or write {} for the defaults.")
    entries = section.entries()
    if "framework" in entries:
        entries.pop("framework").warn("this key is deprecated and has no effect. Remove it.")
    section = section.holding(entries)
    check_keys(section, keys_of(TrainerSettings))
    if defaults is not None:
        if (own := section.at("trainer_type").text.lower()) in ALGORITHMS and ALGORITHMS[own].adapt:
            defaults = switched(defaults, own)  # it chooses for itself what the defaults chose for another algorithm
        elif own in ALGORITHMS and ALGORITHMS[defaults.trainer_type].adapt:  # as a run records what auto has chosen
            defaults = replace(defaults, trainer_type=own, hyperparameters=ALGORITHMS[own].hyperparameters())
        section = _merge(_inherit(to_plain(defaults), section), section)
    trainer_type = _trainer_type(section)
    if (network := ALGORITHMS[trainer_type].network) != NetworkSettings():
        section = _merge(_inherit({"network_settings": to_plain(network)}, section), section)
    hyperparameters = _hyperparameters(section.at("hyperparameters"), trainer_type)
    settings = build(
        TrainerSettings,
        section.holding({"hyperparameters": section.at("hyperparameters")} | section.entries()),
        trainer_type=lambda _: trainer_type,
        hyperparameters=lambda _: hyperparameters,
        reward_signals=_reward_signals,
    )
    _check_together(settings, section)
    if settings.even_checkpoints:
        settings = replace(settings, checkpoint_interval=_even_interval(settings, section))
    return settings


def _inherit(value: Any, place: Node) -> Node:
    if isinstance(value, dict):
        entries = {key: _inherit(item, place.child(key)) for key, item in value.items()}
        return replace(place, value=entries, inherited=True)
    return replace(place, value=value, text=str(value), inherited=True)


def _merge(base: Node, own: Node) -> Node:
    """Lays a section over the defaults. These are resolved first, so a key that follows another keeps its value."""
    if not isinstance(base.value, dict):
        return own
    if own.value is None:
        return own if own.path[-1] in _SWITCHES else base
    entries = base.entries()
    for key, node in own.entries().items():
        entries[key] = _merge(entries[key], node) if key in entries else node
    return own.holding(entries)


def _trainer_type(section: Node) -> str:
    if "trainer_type" not in section.entries():
        if section.at("hyperparameters").entries():
            raise section.error("hyperparameters are given, but not whose they are. Add 'trainer_type: ppo', say.")
        return TrainerSettings.trainer_type
    node = section.at("trainer_type")
    name = node.text.lower()
    if name not in ALGORITHMS:
        raise node.error(
            f"{node.shown} is not a trainer type of fastagents, and trainer plugins of ML-Agents are not supported. "
            + choices(name, ALGORITHMS)
        )
    return name


def _hyperparameters(section: Node, trainer_type: str) -> Hyperparameters:
    cls = ALGORITHMS[trainer_type].hyperparameters
    for key, node in section.entries().items():
        if key in keys_of(cls):
            continue
        if owners := [name for name, algorithm in ALGORITHMS.items() if key in keys_of(algorithm.hyperparameters)]:
            fix = (
                "It comes from default_settings: remove that section, or give it the same trainer_type."
                if node.inherited
                else f"Remove the whole hyperparameters section, which {trainer_type} does not need."
                if ALGORITHMS[trainer_type].adapt
                else "Remove it, or change trainer_type."
            )
            raise node.error(f"this is a hyperparameter of {' and '.join(owners)}, not of {trainer_type}. {fix}")
    return build(cls, section)


def _reward_signals(section: Node) -> dict[str, RewardSignalSettings]:
    if section.value is None:
        return default_settings().reward_signals
    check_keys(section, REWARD_SIGNALS)
    if not section.entries():
        raise section.error("training needs a reward signal. Add 'extrinsic:', or remove the section.")
    return {name: _reward_signal(REWARD_SIGNALS[name], node) for name, node in section.entries().items()}


def _reward_signal(cls: type[RewardSignalSettings], section: Node) -> RewardSignalSettings:
    signal = build(cls, section)
    if signal.gamma > 1:
        section.at("gamma").warn(f"{signal.gamma} makes returns grow without bound. Use at most 1, usually 0.99.")
    if signal.network_settings.memory is not None:
        section.at("network_settings", "memory").warn("reward signals have no memory, so it is ignored. Remove it.")
    size = getattr(signal, "encoding_size", None)
    if size is None:
        return signal
    if section.at("network_settings").value is not None:
        section.at("encoding_size").warn("this key is deprecated, and network_settings overrides it. Remove it.")
        return signal
    section.at("encoding_size").warn("this key is deprecated. Write network_settings.hidden_units instead.")
    return replace(signal, network_settings=replace(signal.network_settings, hidden_units=size))


def _check_together(settings: TrainerSettings, section: Node) -> None:
    batch_size, buffer_size = settings.hyperparameters.batch_size, settings.hyperparameters.buffer_size
    if batch_size > buffer_size:
        section.at("hyperparameters").warn(
            f"batch_size {batch_size} is larger than buffer_size {buffer_size}, so the buffer cannot fill a batch. "
            "Make buffer_size a multiple of batch_size."
        )
    if not settings.reward_signals.keys() & {"extrinsic", "gail"} and settings.behavioral_cloning is None:
        section.at("reward_signals").warn("the game's own rewards are not used. Add 'extrinsic:' if they should be.")
    memory = settings.network_settings.memory
    if memory is None:
        return
    if memory.memory_size % 2:
        raise section.at("network_settings", "memory", "memory_size").error(
            f"{memory.memory_size} is odd, and an LSTM splits its memory in two. Use {memory.memory_size + 1}."
        )
    if memory.sequence_length > batch_size:
        raise section.at("network_settings", "memory", "sequence_length").error(
            f"a sequence of {memory.sequence_length} does not fit in batch_size {batch_size}. "
            "Shorten it, or raise batch_size."
        )


def _even_interval(settings: TrainerSettings, section: Node) -> int:
    if not 0 < settings.keep_checkpoints <= settings.max_steps:
        raise section.at("even_checkpoints").error(
            f"{settings.keep_checkpoints} checkpoints cannot be spread over {settings.max_steps} steps. "
            "Set keep_checkpoints between 1 and max_steps, or switch this off."
        )
    return settings.max_steps // settings.keep_checkpoints
