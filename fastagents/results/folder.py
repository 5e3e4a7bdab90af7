"""A run's folder: where things go, and whether a run may start there."""

import contextlib
import errno
import logging
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import yaml

from fastagents.config import RunOptions, to_document
from fastagents.config.starting import DEMO_RUN_ID
from fastagents.results.disk_space import DiskSpace
from fastagents.results.lock import LOCK, sole_writer
from fastagents.results.names import BehaviorFolders, run_path
from fastagents.results.status import Status
from fastagents.system.files import remove, remove_drafts, warning_if_unwritten, write_atomically
from fastagents_comms.errors import UserError
from fastagents_trainers.settings import TrainerSettings

logger = logging.getLogger(__name__)

CHECKPOINT = "checkpoint.pt"
AUTOSAVE = "autosave.pt"
DIAGNOSIS = "diagnosis.json"  # these three are in run_logs
PROGRESS = "progress.json"
STOP = "stop"
_FORCING = "forcing"  # in run_logs, from the start of a run with --force until it has a checkpoint
CONFIGURATION = "configuration.yaml"
_DEMO_HEADING = b"# A run of --demo. The next --demo overwrites it.\n"  # any other run writes the file without it
_INFERENCE = "inference"  # in run_logs
_PLAYER_LOGS = ("Player-*.log", f"{_INFERENCE}/Player-*.log")
_NOT_RESULTS = (*(f"run_logs/{name}" for name in (*_PLAYER_LOGS, LOCK, _FORCING, PROGRESS, STOP)), "*.tmp")


class RunFolder:
    def __init__(self, options: RunOptions) -> None:
        self._options = options
        self._settings = options.checkpoint_settings
        self.path = run_path(self._settings.results_dir, self._settings.run_id)
        self.logs = self.path / "run_logs"
        # A starting player replaces the log of its number, which may be that of a player in training.
        self.player_logs = self.logs / _INFERENCE if self._settings.inference else self.logs
        self.disk_space = DiskSpace()
        self._behaviors = BehaviorFolders(self.path)
        named = self._settings.run_id != DEMO_RUN_ID or ("checkpoint_settings", "run_id") in options.typed
        self._is_unnamed_demo = options.fastagents.demo and not named

    def behavior(self, name: str) -> Path:
        return self._behaviors[name]

    def check(self) -> None:
        """Raises if the run may not start, and changes nothing."""
        try:
            self._check()
        except OSError as error:
            raise UserError(
                f"Cannot read {error.filename}: {error.strerror}. Check its name and permissions."
            ) from None

    def _check(self) -> None:
        start = self._settings
        if start.resume and not (self.logs.is_dir() or self._holds_a_run()):
            raise UserError(f"There is no run to resume in {self.path}. Check --run-id, or leave out --resume.")
        if self._holds_a_run() and (advice := self._overwrite_advice()):
            raise UserError(f"The run id '{start.run_id}' already has results in {self.path}. {advice}")
        if (source := self._source()) and not source.is_dir():
            raise UserError(f"There is no run to initialize from in {source}. Check --initialize-from.")
        for name, settings in self._options.behaviors.items():
            if not (start.resume and (self.behavior(name) / CHECKPOINT).is_file()):
                self.initial_weights(name, settings)

    def _overwrite_advice(self) -> str | None:
        """Returns the advice to give if this run may not start in a folder that holds results, or None if it may."""
        start = self._settings
        if start.inference:
            listed = [*self._options.behaviors.values(), self._options.default_settings]
            has_weights = start.resume or start.initialize_from or any(one and one.init_path for one in listed)
            return None if has_weights or start.force else "Add --resume to watch its model play."
        if start.force and not start.resume:
            return None
        if self._is_unnamed_demo:
            configuration = self.path / CONFIGURATION
            if configuration.is_file() and configuration.read_bytes().startswith(_DEMO_HEADING):
                return None
            return "They may be your own, so --demo leaves them alone. Choose a --run-id for the demo."
        if start.resume:
            return None
        return "Continue it with --resume, choose another --run-id, or overwrite it with --force."

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Checks and creates the folder, and keeps other runs out of it. A run that only infers needs no lock."""
        self.check()
        self.create()
        with contextlib.ExitStack() as stack:
            if not self._settings.inference:
                self._check_writable()
                stack.enter_context(sole_writer(self.logs))
                self.check()  # another run may have come and gone meanwhile
                self._remove_drafts()
                self._note_forcing(stack)
            yield

    def disown_earlier_run(self, status: Status) -> None:
        """Marks existing checkpoints as a replaced run's. A run that is not resumed calls it before writing a file."""
        if not self._settings.resume and (checkpoints := list(self.path.glob("*/*.pt"))):
            status.disown(checkpoints)
            with warning_if_unwritten():
                status.save()

    def note_first_checkpoints(self) -> None:
        remove(self.logs / _FORCING)

    def create(self) -> None:
        try:
            self.logs.mkdir(parents=True, exist_ok=True)
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot create {self.logs}: {error}. Change --results-dir or --run-id.") from None
        with contextlib.suppress(OSError):  # a run in a read-only folder can still be watched
            self.player_logs.mkdir(exist_ok=True)

    def initial_weights(self, name: str, settings: TrainerSettings) -> Path | None:
        """Returns the checkpoint that `init_path` or `--initialize-from` names for a behavior, if either does."""
        source = self._source()
        if settings.init_path:
            path = Path(settings.init_path)
            if source and path.name == settings.init_path:
                path = BehaviorFolders(source)[name] / path
        elif source:
            path = BehaviorFolders(source)[name] / CHECKPOINT
            if not path.is_file() and name not in self._options.behaviors:
                if not self._settings.inference:
                    logger.warning("%s has no checkpoint of behavior %s, which starts from scratch.", source, name)
                return None
        else:
            return None
        if not path.is_file():
            setting = "init_path" if settings.init_path else "--initialize-from and the behavior's name"
            raise UserError(f"Behavior {name} cannot be initialized: there is no file {path}. Check {setting}.")
        return path

    def clear_events(self, name: str) -> None:
        """Deletes a behavior's TensorBoard events, for `--force`. The earlier run's numbered checkpoints stay."""
        for events in self.behavior(name).glob("events.out*"):
            try:
                events.unlink()
            except OSError as error:
                logger.warning("Cannot delete %s (%s), so TensorBoard shows the old run too.", events, error.strerror)

    def write_configuration(self, options: RunOptions) -> None:
        """Writes `force: false`, or the file would overwrite this run when it is used as a config."""
        options = replace(options, checkpoint_settings=replace(options.checkpoint_settings, force=False))
        heading = _DEMO_HEADING if self._is_unnamed_demo else b""
        text = yaml.safe_dump(to_document(options), sort_keys=False)
        with warning_if_unwritten():
            write_atomically(self.path / CONFIGURATION, heading + text.encode())

    def _check_writable(self) -> None:
        """Raises now if no save could succeed later."""
        behaviors = sorted({path.parent for path in self.path.glob("*/*.pt")})
        for folder in (self.path, self.logs, *behaviors):
            probe = folder / f"probe-{os.getpid()}.tmp"
            try:
                probe.write_bytes(b"\0")
            except OSError as error:
                raise _unwritable(folder, error.strerror) from None
            finally:
                remove(probe)
        if sys.platform == "win32":  # only there does a file's own read-only mark keep it from being replaced
            for path in (*self.path.glob("*.onnx"), *self.path.glob(f"*/{CHECKPOINT}"), *self.logs.glob("*.json")):
                if path.name != PROGRESS and not os.access(path, os.W_OK):
                    raise _unwritable(path, os.strerror(errno.EACCES))

    def _remove_drafts(self) -> None:
        for folder in (self.path, *self.path.iterdir()):
            is_nested_run = folder != self.path and os.path.isdir(folder / "run_logs")
            if os.path.isdir(folder) and not is_nested_run:
                remove_drafts(folder)

    def _note_forcing(self, stack: contextlib.ExitStack) -> None:
        """Marks a forced run as not yet saved, or warns a resume of that mark, which only a kill leaves behind."""
        mark = self.logs / _FORCING
        if self._settings.resume:
            if mark.exists():
                logger.warning(
                    "A run with --force was killed before its first checkpoint, so what is resumed from %s may be the "
                    "run that it was to replace. Use --force again to start afresh.",
                    self.path,
                )
        elif self._holds_a_run():
            with contextlib.suppress(OSError):
                mark.touch(exist_ok=False)
                stack.callback(remove, mark)

    def _source(self) -> Path | None:
        source = self._settings.initialize_from
        return run_path(self._settings.results_dir, source) if source else None

    def _holds_a_run(self) -> bool:
        """Returns whether the folder holds results. The files of a start that never met a behavior do not count."""
        return any(path.is_file() and not any(map(path.match, _NOT_RESULTS)) for path in self.path.rglob("*"))


def _unwritable(path: Path, cause: str | None) -> UserError:
    return UserError(
        f"Cannot write to {path}: {cause}. Nothing that the run learns could be saved. Make it writable or free space, "
        "or copy the run to another --results-dir."
    )
