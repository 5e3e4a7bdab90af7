"""A behavior's trainer and its files: where its first weights come from, and where its last go."""

import logging
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from fastagents.collection.messages import Weights
from fastagents.config.obstacles import demo_paths
from fastagents.results.checkpoints import Checkpoint
from fastagents.results.exporting import policy_spec_of
from fastagents.results.fit import misfit
from fastagents.results.folder import CHECKPOINT
from fastagents.results.names import model_path
from fastagents.results.recovery import Found, last_checkpoint
from fastagents.results.saving import CheckpointFiles
from fastagents.results.takeover import keep_run
from fastagents.system.files import remove, warning_if_unwritten, write_atomically
from fastagents.training.best import Best, Record
from fastagents.training.context import RunContext
from fastagents.training.placement import CPU
from fastagents_comms.agents import Brain
from fastagents_comms.demos import load_demonstrations
from fastagents_comms.errors import UserError
from fastagents_comms.specs import Version
from fastagents_trainers.algorithms.base import state
from fastagents_trainers.algorithms.base.guard import Guard
from fastagents_trainers.algorithms.base.trainer import Report, Setup, Trainer
from fastagents_trainers.algorithms.off_policy.files import FILE_NAME as REPLAY_BUFFER
from fastagents_trainers.algorithms.policy_spec import PolicySpec
from fastagents_trainers.algorithms.registry import trainer_class
from fastagents_trainers.devices.locking import using
from fastagents_trainers.export import package_notice
from fastagents_trainers.settings import TrainerSettings

logger = logging.getLogger(__name__)

_UNDONE_IN_A_ROW = 5  # end the run
_WARN_EVERY = 100  # undone updates, after the first few
_NAN_ADVICE = "Look for huge rewards or observations, set normalize: true or lower learning_rate"


class Checkpointer:
    def __init__(self, brain: Brain, settings: TrainerSettings, package: Version, run: RunContext) -> None:
        self._name = brain.behavior
        self._policy_spec = PolicySpec(
            self._name, settings.trainer_type, brain.spec, settings.network_settings, package
        )
        self._run = run
        self._folder = run.folder.behavior(self._name)
        self._files = CheckpointFiles(self._name, self._folder, run.status, settings.keep_checkpoints, run.folder.room)
        self._undone = self._undone_in_a_row = 0
        self._best_on_disk: Record | None = None
        self.exported: Path | None = None  # the model for Unity, once this run has written it

        layout = run.options.fastagents.image_layout
        paths = set(demo_paths(settings).values())
        demos = {path: load_demonstrations(path, brain.spec, package, layout) for path in paths}
        setup = Setup(brain.spec, brain.byte_images, settings, CPU, demos)
        self._device = run.placement.learner(self._name, setup)
        with using(self._device):
            self.trainer: Trainer[Any] = trainer_class(settings.trainer_type)(replace(setup, device=self._device))
            found = self._load(settings)
            self.first_step = found.checkpoint.step if found else 0
            self.resumed_extras = found.checkpoint.extras if found else {}
            self.best = Best("ELO" if settings.self_play else "reward", self.resumed_extras.get("best"))
            if self._task_has_changed():
                self.best.outdate()
            self.replaces_a_run = found is None and (
                not run.options.checkpoint_settings.resume or run.status.is_of_earlier_run(self._folder / CHECKPOINT)
            )
            self.has_checkpoint = found is not None and not found.is_fallback  # whether checkpoint.pt is this run's
            if not run.inference:
                self.trainer.start(self.first_step, self._folder if found and self._buffer_is_own() else None)
                keep_run(run.folder.path)
                if found:
                    found.set_damaged_aside()
                    self._files.adopt(self.first_step)
            self._guard = Guard(self.trainer)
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
        """However it ends, the trainer is left with finite numbers."""
        try:
            report = self.trainer.update(work, step)
        finally:
            stands = self._guard.keep_or_undo()
        if stands:
            self._undone_in_a_row = 0
            return report
        self._undone += 1
        self._undone_in_a_row += 1
        if self._undone_in_a_row >= _UNDONE_IN_A_ROW:
            raise UserError(
                f"{_UNDONE_IN_A_ROW} updates of {self._name} in a row made its weights NaN or infinite, so the run "
                f"stops with the last good model. {_NAN_ADVICE}, and use --resume."
            )
        if self._undone < _UNDONE_IN_A_ROW or self._undone % _WARN_EVERY == 0:
            logger.warning(
                "An update of %s at step %d made its weights NaN or infinite, and was undone (%d so far). %s.",
                *(self._name, step, self._undone, _NAN_ADVICE),
            )
        return {}

    def save(self, step: int, extras: dict[str, Any], reward: float | None, *, final: bool) -> None:
        with using(self._device):
            model = self.trainer.unity_model(self._policy_spec.package)
            self._write_best(final=final)
            self._files.save(self._checkpoint(step, extras), model, reward, final=final)
            if final:
                self.exported = model_path(self._folder)
            self.trainer.save_data(self._folder)

    def autosave(self, step: int, extras: dict[str, Any]) -> None:
        """Leaves out the replay buffer, which can take minutes to write."""
        with using(self._device):
            self._files.autosave(self._checkpoint(step, extras))
            self._write_best(final=False)

    def _checkpoint(self, step: int, extras: dict[str, Any]) -> Checkpoint:
        ours = {
            "blueprint": self._policy_spec.to_plain(),
            "trainer": state.on_cpu(self.trainer.extra_state()),
            "lessons": self._run.curricula.lesson_numbers(),
            "parameters": self._parameters(),
            "configured": list(self._run.options.behaviors),
            "best": self.best.state(),
            "saved_at": time.time(),
        }
        return Checkpoint(step, state.save(self.trainer.modules()), ours | extras)

    def _parameters(self) -> dict[str, str]:
        """The value of each environment parameter in its present lesson."""
        curricula, numbers = self._run.options.environment_parameters or {}, self._run.curricula.lesson_numbers()
        return {name: str(parameter.curriculum[numbers[name]].value) for name, parameter in curricula.items()}

    def _task_has_changed(self) -> bool:
        """Whether the run is resumed with other lessons or parameters than it was saved with."""
        now = {"lessons": self._run.curricula.lesson_numbers(), "parameters": self._parameters()}
        return any(self.resumed_extras.get(key, value) != value for key, value in now.items())

    def _buffer_is_own(self) -> bool:
        path = self._folder / REPLAY_BUFFER
        if is_earlier := self._run.status.is_of_earlier_run(path):
            logger.info("%s is of the run that --force replaced, so it is not used.", path)
        return not is_earlier

    def _write_best(self, *, final: bool) -> None:
        path, record = model_path(self._folder, best=True), self.best.record
        if record is None:
            if self.replaces_a_run:
                remove(path)  # that of a run which --force has replaced
        elif record is not self._best_on_disk:
            write = partial(write_atomically, path, self.trainer.unity_model(self._policy_spec.package, record.weights))
            with warning_if_unwritten():
                if final:
                    self._run.folder.room.make_for(write)
                else:
                    write()
                self._best_on_disk = record
                logger.info(
                    "Best so far: %s, with %s %.3f at step %d.", path, record.measure, record.score, record.step
                )

    def _load(self, settings: TrainerSettings) -> Found | None:
        """Returns the checkpoint that is resumed. It beats `init_path`, which a saved configuration.yaml names."""
        own = self._folder / CHECKPOINT
        start = self._run.options.checkpoint_settings
        resume = start.resume
        if resume and (found := last_checkpoint(self._folder, self._run.status)):
            self._resume(found)
            return found
        if source := self._run.folder.initial_weights(self._name, settings):
            logger.info("Initializing from %s.", source)
            self._initialize(Found(source, Checkpoint.read(source), []))
        elif self._run.inference and (resume or start.initialize_from):
            raise UserError(
                f"The run '{start.initialize_from or start.run_id}' has no checkpoint of {self._name}, which would "
                "play with random weights. Check the run id and the agents' Behavior Name."
            )
        elif resume and own.is_file():
            logger.warning("%s is of the run that --force replaced, so %s starts from scratch.", own, self._name)
        elif resume:
            logger.warning("There is no %s to resume, so %s starts from scratch.", own, self._name)
        elif self._run.inference:
            logger.warning("%s acts with random weights. Add --resume or --initialize-from to load some.", self._name)
        elif own.is_file():
            logger.warning("The earlier run's numbered checkpoints stay in %s until you delete them.", self._folder)
        return None

    def _resume(self, found: Found) -> None:
        logger.info("Resuming from %s.", self._folder)
        found.announce_fallback()
        if changes := self._misfit(found):
            raise UserError(
                f"Cannot resume {self._name}, because since {found.path} was saved, {changes}. Undo that, or start a "
                "new --run-id with --initialize-from, which keeps the layers that fit."
            )
        self._take(found)
        logger.info("Resuming training from step %d.", found.checkpoint.step)

    def _initialize(self, found: Found) -> None:
        if changes := self._misfit(found):
            logger.warning("Since %s was saved, %s. Only the layers that fit are kept.", found.path, changes)
        self._take(found)
        if not self._run.inference:
            logger.info("Starting training from step 0 and saving to %s.", self._folder)

    def _misfit(self, found: Found) -> str | None:
        """What has changed since the checkpoint. Inference needs only the policy, and raises unless all of it fits."""
        modules = {"Policy": self.trainer.actor} if self._run.inference else self.trainer.modules()
        before = policy_spec_of(found) if "blueprint" in found.checkpoint.extras else None
        changes = misfit(modules, self._policy_spec, found.checkpoint, before)
        if changes and self._run.inference:
            raise UserError(
                f"{self._name} cannot play with {found.path}, because since it was saved, {changes}. Use the build and "
                "the config that it was trained with."
            )
        return changes

    def _take(self, found: Found) -> None:
        incomplete = state.load(self.trainer.modules(), found.checkpoint.modules)
        for key in () if self._run.inference else incomplete:
            logger.warning("Failed to load for module %s. Initializing what %s lacks.", key, found.path)
        self.trainer.load_extra_state(found.checkpoint.extras.get("trainer", {}))
