"""Where a behavior's first weights come from: its own run, another run, or chance."""

import logging
from typing import Any

from fastagents.config.options import CheckpointSettings
from fastagents.results.checkpoints import Checkpoint
from fastagents.results.compatibility import mismatch
from fastagents.results.exporting import policy_spec_of
from fastagents.results.folder import CHECKPOINT, RunFolder
from fastagents.results.recovery import FoundCheckpoint, last_checkpoint
from fastagents.results.status import Status
from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms.base import state
from fastagents_trainers.algorithms.base.trainer import Trainer
from fastagents_trainers.algorithms.policy_spec import PolicySpec
from fastagents_trainers.networks import Actor
from fastagents_trainers.settings import TrainerSettings

logger = logging.getLogger(__name__)


def load_for_training(
    spec: PolicySpec, trainer: Trainer[Any], start: CheckpointSettings, folder: RunFolder, status: Status
) -> FoundCheckpoint | None:
    """Fills the trainer, and returns the checkpoint if it is resumed."""
    name, own = spec.behavior, folder.behavior(spec.behavior) / CHECKPOINT
    found, is_resumed = _find(name, trainer.setup.settings, start, folder, status)
    if found is None:
        if start.resume and own.is_file():
            logger.warning("%s is of the run that --force replaced, so %s starts from scratch.", own, name)
        elif start.resume:
            logger.warning("There is no %s to resume, so %s starts from scratch.", own, name)
        elif own.is_file():
            logger.warning("The earlier run's numbered checkpoints stay in %s until you delete them.", own.parent)
        return None
    if changes := _mismatch(spec, trainer.modules(), found):
        if is_resumed:
            raise UserError(
                f"Cannot resume {name}, because since {found.path} was saved, {changes}. Undo that, or start a "
                "new --run-id with --initialize-from, which keeps the layers that fit."
            )
        logger.warning("Since %s was saved, %s. Only the layers that fit are kept.", found.path, changes)
    for key in state.load(trainer.modules(), found.checkpoint.modules):
        logger.warning("Failed to load for module %s. Initializing what %s lacks.", key, found.path)
    trainer.load_extra_state(found.checkpoint.extras.get("trainer", {}))
    if is_resumed:
        logger.info("Resuming training from step %d.", found.checkpoint.step)
        return found
    logger.info("Starting training from step 0 and saving to %s.", own.parent)
    return None


def load_for_inference(
    spec: PolicySpec,
    actor: Actor,
    settings: TrainerSettings,
    start: CheckpointSettings,
    folder: RunFolder,
    status: Status,
) -> Checkpoint | None:
    """Fills the actor, and returns the checkpoint if it is resumed. Raises unless all of the policy fits."""
    name = spec.behavior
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


def _mismatch(spec: PolicySpec, modules: state.Modules, found: FoundCheckpoint) -> str | None:
    before = policy_spec_of(found) if "blueprint" in found.checkpoint.extras else None
    return mismatch(modules, spec, found.checkpoint, before)
