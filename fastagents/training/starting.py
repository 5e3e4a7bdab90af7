"""Where a behavior's first weights come from: its own run, another run, or chance."""

import logging
from typing import Any

from fastagents.config.options import CheckpointSettings, RunOptions
from fastagents.results.checkpoints import Checkpoint
from fastagents.results.compatibility import mismatch, network_changes
from fastagents.results.exporting import policy_spec_of
from fastagents.results.folder import CHECKPOINT, RunFolder
from fastagents.results.recovery import FoundCheckpoint, last_checkpoint
from fastagents.results.status import Status
from fastagents.training.carrying_on import how_to_carry_on
from fastagents.training.inheriting import inherit, part_name
from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms.base import state
from fastagents_trainers.algorithms.base.trainer import Trainer
from fastagents_trainers.algorithms.policy_spec import PolicySpec
from fastagents_trainers.export import steady
from fastagents_trainers.networks import Actor
from fastagents_trainers.settings import TrainerSettings

logger = logging.getLogger(__name__)


def load_for_training(
    spec: PolicySpec, trainer: Trainer[Any], options: RunOptions, folder: RunFolder, status: Status
) -> tuple[FoundCheckpoint | None, dict[str, Any]]:
    """Fills the trainer. Returns the checkpoint if it is resumed, and the extras that the run starts with."""
    name, own, start = spec.behavior, folder.behavior(spec.behavior) / CHECKPOINT, options.checkpoint_settings
    found, is_resumed = _find(name, trainer.setup.settings, start, folder, status)
    trainer.smoothness = _smoothness(name, options.fastagents.smoothness, found if is_resumed else None)
    if options.fastagents.changes and (found is None or is_resumed):
        logger.warning("--changes has no effect on %s, which does not start from another run.", name)
    if found is None:
        if start.resume and own.is_file():
            logger.warning("%s is of the run that --force replaced, so %s starts from scratch.", own, name)
        elif start.resume:
            logger.warning("There is no %s to resume, so %s starts from scratch.", own, name)
        elif own.is_file():
            logger.warning("The earlier run's numbered checkpoints stay in %s until you delete them.", own.parent)
        return None, {}
    if not is_resumed:
        extras = inherit(spec, trainer, found, options.fastagents.changes)
        logger.info("Starting training from step 0 and saving to %s.", own.parent)
        return None, extras
    if changes := _mismatch(spec, trainer.modules(), found):
        _, broken = network_changes(trainer.modules(), spec, found.checkpoint, _described(found))
        kept = "only the layers that still fit" if broken else "the bot"
        raise UserError(
            f"Cannot resume {name}, because since {found.path} was saved, {changes}. Undo that, or to keep {kept}, "
            f"{how_to_carry_on(options)}"
        )
    for part in dict.fromkeys(map(part_name, state.load(trainer.modules(), found.checkpoint.weights()))):
        logger.warning("%s lacks some or all of %s, and what it lacks starts afresh.", found.path, part)
    trainer.load_extra_state(found.checkpoint.extras.get("trainer", {}))
    logger.info("Resuming training from step %d.", found.checkpoint.step)
    return found, found.checkpoint.extras


def load_for_inference(
    spec: PolicySpec,
    actor: Actor,
    settings: TrainerSettings,
    options: RunOptions,
    folder: RunFolder,
    status: Status,
) -> Checkpoint | None:
    """Fills the actor, and returns the checkpoint if it is resumed. Raises unless all of the policy fits."""
    name, start = spec.behavior, options.checkpoint_settings
    found, is_resumed = _find(name, settings, start, folder, status)
    if found is None:
        if start.resume or start.initialize_from:
            raise UserError(
                f"The run '{start.initialize_from or start.run_id}' has no checkpoint of {name}, which would "
                "play with random weights. Check the run id and the agents' Behavior Name."
            )
        logger.warning("%s acts with random weights. Add --resume or --initialize-from to load some.", name)
        return None
    if changes := _mismatch(spec, {"Policy": actor}, found):
        raise UserError(
            f"{name} cannot play with {found.path}, because since it was saved, {changes}. Use the build and "
            "the config that it was trained with."
        )
    state.load({"Policy": actor}, found.checkpoint.modules)
    steady(actor, smoothness := _smoothness(name, None, found))
    if options.fastagents.smoothness not in (None, smoothness):
        logger.warning("--smoothness has no effect on %s, which plays as it was trained. Leave out --inference.", name)
    if is_resumed:
        logger.info("Resuming training from step %d.", found.checkpoint.step)
    return found.checkpoint if is_resumed else None


def _find(
    name: str, settings: TrainerSettings, start: CheckpointSettings, folder: RunFolder, status: Status
) -> tuple[FoundCheckpoint | None, bool]:
    """Also returns whether it is the run's own. That beats `init_path`, which a saved configuration.yaml names."""
    if start.resume and (found := last_checkpoint(folder.behavior(name), status)):
        logger.info("Resuming from %s.", folder.behavior(name))
        found.announce_fallback()
        return found, True
    if source := folder.initial_weights(name, settings):
        logger.info("Initializing from %s.", source)
        return FoundCheckpoint(source, Checkpoint.read(source), []), False
    return None, False


def _smoothness(name: str, asked: float | None, found: FoundCheckpoint | None) -> float:
    """A checkpoint's smoothness holds unless another is given, because configuration.yaml cannot record it."""
    saved = policy_spec_of(found).smoothness if found and "blueprint" in found.checkpoint.extras else 0.0
    if asked is None and saved:
        logger.info("%s keeps the smoothness of %g that it was trained with.", name, saved)
    return saved if asked is None else asked


def _mismatch(spec: PolicySpec, modules: state.Modules, found: FoundCheckpoint) -> str | None:
    return mismatch(modules, spec, found.checkpoint, _described(found))


def _described(found: FoundCheckpoint) -> PolicySpec | None:
    return policy_spec_of(found) if "blueprint" in found.checkpoint.extras else None
