"""Starts a trainer from another run's checkpoint, whatever has changed since, and says what was kept."""

import copy
import logging
from collections.abc import Mapping
from typing import Any

from torch.optim import Adam

from fastagents.results.compatibility import mismatch, network_changes
from fastagents.results.exporting import policy_spec_of
from fastagents.results.mlagents_game import mlagents_game
from fastagents.results.recovery import FoundCheckpoint
from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms.base import state
from fastagents_trainers.algorithms.base.trainer import Trainer
from fastagents_trainers.algorithms.policy_spec import PolicySpec
from fastagents_trainers.algorithms.transfer.axes import NEW, Axis
from fastagents_trainers.algorithms.transfer.matching import GameChanges
from fastagents_trainers.algorithms.transfer.networks import carry_modules, carry_policy
from fastagents_trainers.settings.hints import Hint, parse_hints

logger = logging.getLogger(__name__)

_SIGNALS = {
    "Module:Curiosity": "curiosity",
    "Module:GAIL": "gail",
    "Module:RND-pred": "rnd",
    "Module:RND-target": "rnd",
}
_ADAMS = ("optimizer", "adam")
_UNLISTED = ("Policy", "Optimizer:target_network")  # a target is a copy of another network


def part_name(key: str) -> str:
    """Returns what a user calls the part of a trainer that a checkpoint holds under this key."""
    if key in _SIGNALS:
        return f"the reward signal {_SIGNALS[key]}"
    return "the policy" if key == "Policy" else "the optimiser" if key.endswith(_ADAMS) else "the critic"


def inherit(spec: PolicySpec, trainer: Trainer[Any], found: FoundCheckpoint, hints: str | None) -> dict[str, Any]:
    """Fills the trainer. Returns the extras that a new run takes from the checkpoint: the opponents of self-play."""
    checkpoint, modules = found.checkpoint, trainer.modules()
    before = policy_spec_of(found) if "blueprint" in checkpoint.extras else None
    try:
        game = before.spec if before else mlagents_game(found.path, checkpoint, spec.spec)
        changes = GameChanges(game, spec.spec, _hints_for(spec, hints))
    except UserError as error:
        raise UserError(f"Cannot start {spec.behavior} from {found.path}: {error}") from None
    grown, broken = network_changes(modules, spec, checkpoint, before)
    if broken and "auto" in (spec.trainer_type, before and before.trainer_type):
        raise UserError(
            f"Cannot start {spec.behavior} from {found.path}, because the bot would be lost: {'; '.join(broken)}. Put "
            "the old values in the config, or train from scratch. trainer_type auto has defaults of its own for "
            "network_settings, and --auto always takes those."
        )
    extra_state = checkpoint.extras.get("trainer", {})
    old_signals, signals = list(extra_state.get("signals", trainer.signals)), list(trainer.signals)
    is_same = not (changes or grown or broken or mismatch(modules, spec, checkpoint, before)) and old_signals == signals
    if is_same and not state.load(modules, checkpoint.weights()):
        trainer.load_extra_state(extra_state)
        return _opponents(trainer, checkpoint.extras, changes)

    for module in modules.values():  # the attempt above may have loaded moments that belong to other weights
        if isinstance(module, Adam):
            module.state.clear()
    order = Axis(tuple(old_signals.index(name) if name in old_signals else NEW for name in signals), len(old_signals))
    whole = carry_modules(modules, checkpoint.weights(), changes, order)
    trainer.load_extra_state(_without_moments(extra_state, whole))
    extras = _opponents(trainer, checkpoint.extras, changes)

    afresh = list(dict.fromkeys(part_name(key) for key in whole if key not in _UNLISTED and not whole[key]))
    kept = [name for key in whole if key not in _UNLISTED and (name := part_name(key)) not in afresh]
    kept += [f"{len(extras['self_play']['pool'])} opponents"] if extras else []
    lost = changes.lost + (broken or ([] if whole["Policy"] else ["some layers of the policy no longer fit"]))
    policy = "the layers of the policy that fit" if broken or not whole["Policy"] else "the policy"
    lines = {
        "Kept": [", ".join(dict.fromkeys([policy, *kept])), *changes.kept],
        "Added": changes.added + grown,
        "Lost": lost,
        "Starts afresh": afresh,
    }
    logger.log(
        logging.WARNING if lost else logging.INFO,
        "%s has changed since that checkpoint, and %s.%s",
        spec.behavior,
        "may play worse until it has learnt again" if lost else "starts out playing as it did",
        "".join(f"\n  {title}: {'; '.join(clauses)}." for title, clauses in lines.items() if clauses),
    )
    return extras


def _hints_for(spec: PolicySpec, text: str | None) -> dict[str, Hint]:
    """Returns the hints that are for every behavior, and those that name this one before a slash."""
    own, sensors = f"{spec.behavior}/", [sensor.name for sensor in spec.spec.observation_specs]
    return {
        name.removeprefix(own): hint
        for name, hint in parse_hints(text or "").items()
        if name.startswith(own) or "/" not in name or any(sensor.endswith(name) for sensor in sensors)
    }


def _without_moments(extra_state: Mapping[str, Any], whole: Mapping[str, bool]) -> dict[str, Any]:
    """Leaves out the Adams of reward signals and cloning, and all of a signal that starts afresh."""
    afresh = {name for key, name in _SIGNALS.items() if not whole.get(key)}
    return {
        key: _without_moments(value, whole) if isinstance(value, Mapping) else value
        for key, value in extra_state.items()
        if key != "optimizer" and key not in afresh
    }


def _opponents(trainer: Trainer[Any], extras: Mapping[str, Any], changes: GameChanges) -> dict[str, Any]:
    """Carries over the pool of past selves. Their ratings keep their distance from the bot's, which starts anew."""
    settings, saved = trainer.setup.settings.self_play, extras.get("self_play")
    if not (settings and saved):
        return {}
    pool = []
    for member in saved["pool"]:
        actor = copy.deepcopy(trainer.actor).cpu()
        carry_policy(actor, member["weights"], changes)
        pool.append({"weights": actor.state_dict(), "elo": member["elo"] - saved["elo"] + settings.initial_elo})
    start = {"elo": settings.initial_elo, "last_save": 0, "last_team_change": 0, "learning_team": None}
    return {"self_play": saved | start | {"pool": pool, "ladder": []}}
