"""A behavior's trainer and its files: where its first weights come from, and where its last go."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor

from fastagents.collection.messages import Weights
from fastagents.results.checkpoints import Checkpoint, CheckpointFiles
from fastagents.results.folder import CHECKPOINT
from fastagents.results.takeover import keep_run
from fastagents.training.context import RunContext
from fastagents.training.placement import CPU
from fastagents_comms.agents import Brain
from fastagents_comms.demos import load_demonstrations
from fastagents_comms.errors import UserError
from fastagents_comms.specs import Version
from fastagents_trainers import state
from fastagents_trainers.export import package_notice
from fastagents_trainers.gpu.turns import using
from fastagents_trainers.registry import trainer_class
from fastagents_trainers.settings import GAILSettings, TrainerSettings
from fastagents_trainers.trainer import Report, Setup, Trainer

logger = logging.getLogger(__name__)

_DIFFERENCES_SHOWN = 3


class Model:
    def __init__(self, brain: Brain, settings: TrainerSettings, package: Version, run: RunContext) -> None:
        self._name = brain.behavior
        self._package = package
        self._run = run
        self._folder = run.folder.behavior(self._name)
        self._files = CheckpointFiles(self._name, self._folder, run.status, settings.keep_checkpoints)
        self._spoilt = False
        self.first_step = 0
        self.resumed_extras: dict[str, Any] = {}

        layout = run.options.fastagents.image_layout
        demos = {path: load_demonstrations(path, brain.spec, package, layout) for path in _demo_paths(settings)}
        setup = Setup(brain.spec, brain.byte_images, settings, CPU, demos)
        self._device = run.placement.learner(self._name, setup)
        self._resumed_from: Path | None = None
        with using(self._device):
            self.trainer: Trainer[Any] = trainer_class(settings.trainer_type)(replace(setup, device=self._device))
            self._load(settings)
            if not run.inference:
                self.trainer.start(self.first_step, self._resumed_from)
                keep_run(run.folder.path)
            self.trainer.unity_model(package)  # so that export cannot fail hours from now
            self._served = run.placement.is_served(self._name, self.trainer)
            if self._served:
                run.acting.serve(self._name, self.trainer.actor)
        if notice := package_notice(self.trainer.actor, package):
            logger.warning("%s", notice)

    def acting_model(self, weights: Mapping[str, Tensor] | None = None) -> bytes | Weights:
        """What collectors act with: the policy as it is, or an earlier copy, which may be asked for in an update."""
        if self._served:
            return self._run.acting.weights(self._name, self.trainer.weights() if weights is None else weights)
        with using(self._device if weights is None else CPU):
            return self.trainer.acting_model(weights)

    def update(self, work: Any, step: int) -> Report:
        with using(self._device):
            return self._checked_update(work, step)

    def _checked_update(self, work: Any, step: int) -> Report:
        try:
            return self.trainer.update(work, step)
        finally:
            if not state.is_finite(self.trainer.modules()):
                self._spoilt = True
                raise UserError(
                    f"An update of {self._name} made its weights NaN or infinite, so they are not saved. Look for huge "
                    "rewards or observations, set normalize: true or lower learning_rate, and use --resume."
                )

    def save(self, step: int, extras: dict[str, Any], reward: float | None, *, final: bool) -> None:
        if self._spoilt:
            return
        with using(self._device):
            extras = {"trainer": state.on_cpu(self.trainer.extra_state()), **extras}
            checkpoint = Checkpoint(step, state.save(self.trainer.modules()), extras)
            self._files.save(checkpoint, self.trainer.unity_model(self._package), reward, final=final)
            self.trainer.save_data(self._folder)

    def _load(self, settings: TrainerSettings) -> None:
        """A checkpoint to resume beats `init_path`, which a saved configuration.yaml still names."""
        own = self._folder / CHECKPOINT
        resume = self._run.options.checkpoint_settings.resume
        if resume and own.is_file():
            self._resume(own)
        elif source := self._run.folder.initial_weights(self._name, settings):
            logger.info("Initializing from %s.", source)
            self._take(Checkpoint.read(source), source)
            logger.info("Starting training from step 0 and saving to %s.", self._folder)
        elif resume:
            logger.warning("There is no %s to resume, so %s starts from scratch.", own, self._name)
        elif self._run.inference:
            logger.warning("%s acts with random weights. Add --resume or --initialize-from to load some.", self._name)
        elif own.is_file():
            logger.warning("The earlier run's numbered checkpoints stay in %s until you delete them.", self._folder)

    def _resume(self, path: Path) -> None:
        logger.info("Resuming from %s.", self._folder)
        checkpoint = Checkpoint.read(path)
        if found := state.differences(self.trainer.modules(), checkpoint.modules):
            raise UserError(
                f"Cannot resume {self._name}: its network_settings, observations or actions differ from {path} "
                f"({'; '.join(found[:_DIFFERENCES_SHOWN])}). Put them back, or start a new --run-id with "
                "--initialize-from, which keeps the layers that fit."
            )
        self._take(checkpoint, path)
        self.first_step, self.resumed_extras = checkpoint.step, checkpoint.extras
        self._resumed_from = self._folder
        logger.info("Resuming training from step %d.", checkpoint.step)

    def _take(self, checkpoint: Checkpoint, path: Path) -> None:
        for key in state.load(self.trainer.modules(), checkpoint.modules):
            logger.warning("Failed to load for module %s. Initializing what %s lacks.", key, path)
        self.trainer.load_extra_state(checkpoint.extras.get("trainer", {}))


def _demo_paths(settings: TrainerSettings) -> set[str]:
    users = [s for s in settings.reward_signals.values() if isinstance(s, GAILSettings)]
    return {user.demo_path for user in (*users, settings.behavioral_cloning) if user}
