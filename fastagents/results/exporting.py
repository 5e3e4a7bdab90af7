"""Models for Unity from checkpoints, without a game."""

import logging
from pathlib import Path

from fastagents.results.checkpoints import Checkpoint, DamagedError
from fastagents.results.mlagents_models import LeftoverError, mlagents_policy_spec
from fastagents.results.names import model_path, run_path
from fastagents.results.recovery import FoundCheckpoint, behavior_folders, last_checkpoint
from fastagents.results.status import Status
from fastagents.system.files import write_atomically
from fastagents_comms.errors import UserError
from fastagents_comms.specs import Version
from fastagents_trainers.algorithms.policy_spec import PolicySpec
from fastagents_trainers.export import has_buffer_sensor, package_notice, unity_model

logger = logging.getLogger(__name__)


def export(source: str, results_dir: str, behavior: str | None, package: Version | None, output: Path | None) -> None:
    """Exports from `source`: a run id, or the path of a run, of one behavior's folder or of a checkpoint."""
    try:
        path = _locate(source, results_dir)
        one_file = path.is_file()
        if one_file:
            chosen, failures = [FoundCheckpoint(path, Checkpoint.read(path), [])], list[UserError]()
        else:
            chosen, failures = _last_checkpoints(path, behavior)
    except OSError as error:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}. Check its name and permissions.") from None
    if one_file and behavior not in (None, _name(chosen[0])):
        raise UserError(f"{path} is a checkpoint of {_name(chosen[0])}, not of {behavior}. Leave out --behavior.")
    exportable = []
    for found in chosen:
        try:
            exportable.append((found, policy_spec_of(found)))
        except UserError as error:
            failures.append(error)
    to_file = output is not None and output.suffix == ".onnx"
    faults = [error for error in failures if not isinstance(error, LeftoverError)]
    if to_file and (count := len(exportable) + len(faults)) > 1:
        raise UserError(f"{path} has {count} behaviors. Pick one with --behavior, or give --output a folder.")
    for found, policy_spec in exportable:
        latest = path.with_suffix(".onnx") if one_file else model_path(found.path.parent)
        if "blueprint" not in found.checkpoint.extras:  # what mlagents-learn wrote is never replaced
            latest = latest.with_name(f"{latest.stem}-exported.onnx")
        if output and to_file:
            _write(found, policy_spec, output, None, package)
        else:
            folder = output or latest.parent
            best = None if one_file else folder / model_path(found.path.parent, best=True).name
            _write(found, policy_spec, folder / latest.name, best, package)
    errors = faults if exportable else faults or failures
    for leftover in (error for error in failures if error not in errors):
        logger.warning("%s", leftover)
    if errors:
        raise UserError("\n".join(map(str, errors)))


def write_models(found: FoundCheckpoint, latest: Path, best: Path) -> None:
    """Exports the checkpoint's policy and, if it holds one, its best policy."""
    _write(found, policy_spec_of(found), latest, best, None)


def _write(found: FoundCheckpoint, spec: PolicySpec, latest: Path, best: Path | None, package: Version | None) -> None:
    checkpoint = found.checkpoint
    models = {latest: (checkpoint.step, checkpoint.modules["Policy"])}
    if best and (record := checkpoint.extras.get("best")):
        models[best] = record["step"], record["weights"]
    for path, (step, weights) in models.items():
        try:
            actor = spec.actor(weights)
        except ValueError:
            raise DamagedError(found.path, "holds weights that do not fit its network") from None
        write_atomically(path, unity_model(actor, package or spec.package))
        logger.info("Exported %s, of step %d.", path, step)
    if notice := package_notice(actor, package or spec.package):
        logger.warning("%s", notice)
    if package is None and "blueprint" not in checkpoint.extras and has_buffer_sensor(actor):
        logger.warning(
            "%s has a buffer sensor, and is written for com.unity.ml-agents 3.0 or later. If your project has an "
            "earlier version, export again with it as --package: mlagents-learn does not record which one it met.",
            latest,
        )


def policy_spec_of(found: FoundCheckpoint) -> PolicySpec:
    if "blueprint" not in found.checkpoint.extras:
        return mlagents_policy_spec(found.path, found.checkpoint)
    try:
        return PolicySpec.from_plain(found.checkpoint.extras["blueprint"])
    except (KeyError, TypeError, ValueError):
        raise DamagedError(found.path) from None


def _locate(source: str, results_dir: str) -> Path:
    run = run_path(results_dir, source)
    for path in (run, Path(source)):
        if path.exists():
            return path.resolve() if path.name in ("", "..") else path
    raise UserError(f"There is no run or checkpoint at {run} or {source}. Check the name and --results-dir.")


def _last_checkpoints(path: Path, behavior: str | None) -> tuple[list[FoundCheckpoint], list[UserError]]:
    """Returns each behavior's last checkpoint, and the errors of unreadable ones, which do not hold back the rest."""
    folders = behavior_folders(path)
    status = Status((path if folders else path.parent) / "run_logs", resume=True)
    found, failures = [], []
    for folder in folders or [path]:
        try:
            if last := last_checkpoint(folder, status):
                found.append(last)
        except UserError as error:
            failures.append(error)
    chosen = [one for one in found if behavior in (None, _name(one))]
    if failures and not chosen:
        return [], failures
    if not found:
        raise UserError(f"{path} holds no checkpoint. Give a run id, the folder of one run, or a .pt file.")
    if not chosen:
        raise UserError(f"{path} has no behavior {behavior}. Give --behavior one of: {', '.join(map(_name, found))}.")
    for one in chosen:
        one.announce_fallback()
    return chosen, [] if behavior else failures


def _name(found: FoundCheckpoint) -> str:
    return (
        policy_spec_of(found).behavior if "blueprint" in found.checkpoint.extras else found.path.absolute().parent.name
    )
