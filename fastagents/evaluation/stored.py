"""Turns the weights in checkpoints into models for Unity. It is the only part of evaluation that loads torch."""

from pathlib import Path
from typing import Any

from fastagents.evaluation.models import Model
from fastagents.results.checkpoints import Checkpoint, DamagedError
from fastagents.results.exporting import policy_spec_of
from fastagents.results.names import file_name
from fastagents.results.recovery import FoundCheckpoint, last_checkpoint
from fastagents.results.status import Status
from fastagents_trainers.export import unity_model


def checkpoint_model(path: Path, run: Path | None) -> Model:
    return _policy(FoundCheckpoint(path, Checkpoint.read(path), []), run)


def last_model(folder: Path, status: Status) -> Model | None:
    if (found := last_checkpoint(folder, status)) is None:
        return None
    found.announce_fallback()
    return _policy(found, folder.parent)


def stored_models(folder: Path, status: Status) -> tuple[int | None, list[Model]]:
    """Returns the step of the best model, and self-play's ladder and opponents, from the last checkpoint."""
    if (found := last_checkpoint(folder, status)) is None:
        return None, []
    extras, models = found.checkpoint.extras, []
    saved = extras.get("self_play", {})
    for number, member in enumerate([*saved.get("ladder", []), *saved.get("pool", [])], 1):
        step = member.get("step")
        label = f"{folder} (opponent {number})" if step is None else f"{folder} (opponent of step {step})"
        # A shared critic has other heads once the reward signals change.
        weights = {key: member["weights"].get(key, own) for key, own in found.checkpoint.modules["Policy"].items()}
        models.append(_model(found, weights, label, step, folder.parent))
    return (extras.get("best") or {}).get("step"), models


def _policy(found: FoundCheckpoint, run: Path | None) -> Model:
    return _model(found, found.checkpoint.modules["Policy"], str(found.path), found.checkpoint.step, run)


def _model(found: FoundCheckpoint, weights: dict[str, Any], label: str, step: int | None, run: Path | None) -> Model:
    spec = policy_spec_of(found)
    try:
        actor = spec.actor(weights)
    except ValueError:
        raise DamagedError(found.path, "holds weights that do not fit its network") from None
    return Model(label, unity_model(actor, spec.package), file_name(spec.behavior), step, run)
