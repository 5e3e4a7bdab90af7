"""A run's folder: where things go, and whether a run may start there."""

import logging
from pathlib import Path

import yaml

from fastagents.config import RunOptions, to_document
from fastagents.results.files import file_name, write_atomically
from fastagents_comms.errors import UserError
from fastagents_trainers.settings import TrainerSettings

logger = logging.getLogger(__name__)

CHECKPOINT = "checkpoint.pt"


class RunFolder:
    def __init__(self, options: RunOptions) -> None:
        self._options = options
        self._rules = options.checkpoint_settings
        self.path = Path(self._rules.results_dir, self._rules.run_id)
        self.logs = self.path / "run_logs"

    def behavior(self, name: str) -> Path:
        return self.path / file_name(name)

    def check(self) -> None:
        """Raises if the run may not start. Changes nothing."""
        try:
            self._check()
        except OSError as error:
            raise UserError(
                f"Cannot read {error.filename}: {error.strerror}. Check its name and permissions."
            ) from None

    def _check(self) -> None:
        rules = self._rules
        if rules.resume and not self._holds_a_run():
            raise UserError(f"There is no run to resume in {self.path}. Check --run-id, or leave out --resume.")
        if self._holds_a_run() and not (rules.resume or rules.force):
            raise UserError(
                f"The run id '{rules.run_id}' already has results in {self.path}. "
                "Continue it with --resume, choose another --run-id, or overwrite it with --force."
            )
        if (source := self._source()) and not source.is_dir():
            raise UserError(f"There is no run to initialize from in {source}. Check --initialize-from.")
        for name, settings in self._options.behaviors.items():
            if not (rules.resume and (self.behavior(name) / CHECKPOINT).is_file()):
                self.initial_weights(name, settings)

    def create(self) -> None:
        try:
            self.logs.mkdir(parents=True, exist_ok=True)
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot create {self.logs}: {error}. Change --results-dir or --run-id.") from None

    def initial_weights(self, name: str, settings: TrainerSettings) -> Path | None:
        """The checkpoint that `init_path` or `--initialize-from` names for a behavior, if either does."""
        source = self._source()
        if settings.init_path:
            path = Path(settings.init_path)
            if source and path.name == settings.init_path:
                path = source / file_name(name) / path
        elif source:
            path = source / file_name(name) / CHECKPOINT
            if not path.is_file() and name not in self._options.behaviors:
                logger.warning("%s has no checkpoint of behavior %s, which starts from scratch.", source, name)
                return None
        else:
            return None
        if not path.is_file():
            setting = "init_path" if settings.init_path else "--initialize-from and the behavior's name"
            raise UserError(f"Behavior {name} cannot be initialized: there is no file {path}. Check {setting}.")
        return path

    def clear_events(self, name: str) -> None:
        """What `--force` deletes. Checkpoints of the earlier run stay until one of the same name replaces them."""
        for events in self.behavior(name).glob("events.out*"):
            try:
                events.unlink()
            except OSError as error:
                logger.warning("Cannot delete %s (%s), so TensorBoard shows the old run too.", events, error.strerror)

    def write_configuration(self, options: RunOptions) -> None:
        text = yaml.safe_dump(to_document(options), sort_keys=False)
        write_atomically(self.path / "configuration.yaml", text.encode())

    def _source(self) -> Path | None:
        source = self._rules.initialize_from
        return Path(self._rules.results_dir, source) if source else None

    def _holds_a_run(self) -> bool:
        """A start that never met a behavior leaves only players' logs, which do not count."""
        return any(path.is_file() and not path.match("run_logs/Player-*.log") for path in self.path.rglob("*"))
