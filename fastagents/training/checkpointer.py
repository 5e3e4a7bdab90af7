"""Loads a behavior's trainer from its files, and writes its checkpoints and models."""

import logging
import time
from dataclasses import replace
from functools import partial
from typing import Any

from fastagents.config import RunOptions
from fastagents.results.checkpoints import Checkpoint
from fastagents.results.folder import CHECKPOINT, RunFolder
from fastagents.results.mlagents_backup import keep_run
from fastagents.results.names import model_path
from fastagents.results.saving import CheckpointFiles
from fastagents.results.status import Status
from fastagents.system.files import remove, warning_if_unwritten, write_atomically
from fastagents.training.best import Best, Record
from fastagents.training.curriculum import Curricula
from fastagents.training.starting import load_for_training
from fastagents_trainers.algorithms.base import state
from fastagents_trainers.algorithms.base.trainer import Trainer
from fastagents_trainers.algorithms.off_policy.files import FILE_NAME as REPLAY_BUFFER
from fastagents_trainers.algorithms.policy_spec import PolicySpec
from fastagents_trainers.devices.locking import using

logger = logging.getLogger(__name__)


class Checkpointer:
    def __init__(
        self,
        spec: PolicySpec,
        trainer: Trainer[Any],
        options: RunOptions,
        folder: RunFolder,
        status: Status,
        curricula: Curricula,
    ) -> None:
        """Gives the trainer its first weights, and starts it."""
        settings, start = trainer.setup.settings, options.checkpoint_settings
        self._trainer = trainer
        self._device = trainer.setup.device
        self._options = options
        self._status = status
        self._curricula = curricula
        self._disk_space = folder.disk_space
        self._folder = folder.behavior(spec.behavior)
        self._files = CheckpointFiles(spec.behavior, self._folder, status, settings.keep_checkpoints, folder.disk_space)
        self._best_on_disk: Record | None = None
        self.model_path = model_path(self._folder)

        found, self.first_extras = load_for_training(spec, trainer, options, folder, status)
        self._policy_spec = replace(spec, smoothness=trainer.smoothness)
        self.first_step = found.checkpoint.step if found else 0
        self.best = Best("ELO" if settings.self_play else "reward", self.first_extras.get("best"))
        if self._task_has_changed():
            self.best.outdate()
        self.replaces_a_run = not found and (not start.resume or status.is_of_earlier_run(self._folder / CHECKPOINT))
        self.has_checkpoint = found is not None and not found.is_fallback  # whether checkpoint.pt is this run's
        trainer.start(self.first_step, self._folder if found and self._buffer_is_own() else None)
        keep_run(folder.path)
        if found:
            found.set_damaged_aside()
            self._files.adopt(self.first_step)

    def save(self, step: int, extras: dict[str, Any], reward: float | None, *, final: bool) -> None:
        with using(self._device):
            model = self._trainer.unity_model(self._policy_spec.package)
            self._write_best(final=final)
            self._files.save(self._checkpoint(step, extras), model, reward, final=final)
            self._trainer.save_data(self._folder)

    def autosave(self, step: int, extras: dict[str, Any]) -> None:
        """Leaves out the replay buffer, which can take minutes to write."""
        with using(self._device):
            self._files.autosave(self._checkpoint(step, extras))
            self._write_best(final=False)

    def _checkpoint(self, step: int, extras: dict[str, Any]) -> Checkpoint:
        ours = {
            "blueprint": self._policy_spec.to_plain(),
            "trainer": state.on_cpu(self._trainer.extra_state()),
            "missed_steps": state.missed_steps(self._trainer.modules()),
            "lessons": self._curricula.lesson_numbers(),
            "parameters": self._curricula.values(),
            "configured": list(self._options.behaviors),
            "best": self.best.state(),
            "saved_at": time.time(),
        }
        return Checkpoint(step, state.save(self._trainer.modules()), ours | extras)

    def _task_has_changed(self) -> bool:
        """Says whether the run is resumed with other lessons, parameters or smoothness than it was saved with."""
        now = {"lessons": self._curricula.lesson_numbers(), "parameters": self._curricula.values()}
        is_as_smooth = self.first_extras.get("blueprint", {}).get("smoothness", 0) == self._trainer.smoothness
        return not is_as_smooth or any(self.first_extras.get(key, value) != value for key, value in now.items())

    def _buffer_is_own(self) -> bool:
        path = self._folder / REPLAY_BUFFER
        if is_earlier := self._status.is_of_earlier_run(path):
            logger.info("%s is of the run that --force replaced, so it is not used.", path)
        return not is_earlier

    def _write_best(self, *, final: bool) -> None:
        path, record = model_path(self._folder, best=True), self.best.record
        if record is None:
            if self.replaces_a_run:
                remove(path)  # that of a run which --force has replaced
        elif record is not self._best_on_disk:
            write = partial(
                write_atomically, path, self._trainer.unity_model(self._policy_spec.package, record.weights)
            )
            with warning_if_unwritten():
                if final:
                    self._disk_space.make_space_for(write)
                else:
                    write()
                self._best_on_disk = record
                logger.info(
                    "Best so far: %s, from step %d. The run's %s was then %.3f, which earlier weights helped to earn. "
                    "To score the model itself, use `fastagents %s`.",
                    path,
                    record.step,
                    "smoothed reward" if record.measure == "reward" else "ELO",
                    record.score,
                    "evaluate" if record.measure == "reward" else "tournament",
                )
