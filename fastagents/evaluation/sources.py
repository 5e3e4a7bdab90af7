"""Finds the models behind what the user names: a run, a checkpoint or an ONNX file."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fastagents.evaluation.models import Entrant, Model
from fastagents.results.folder import AUTOSAVE
from fastagents.results.names import file_name, model_path, run_path
from fastagents.results.status import Status
from fastagents_comms.errors import UserError

CONFIGURATION = "configuration.yaml"
_STEM = re.compile(r"(?P<numbered>(?P<name>.*?)(-(?P<step>[0-9]+))?)(-best|-exported|-easy|-medium|-hard)?", re.DOTALL)


def find_entrants(sources: Sequence[str], results_dir: str, *, history: bool) -> list[Entrant]:
    """A run enters its latest and best models, and with `history` also its checkpoints and stored opponents."""
    entrants: dict[str, Entrant] = {}
    try:
        for source in sources:
            path = _locate(source, results_dir)
            found = _of_run(path, history=history) if path.is_dir() else [Entrant((read_file(path),))]
            entrants |= {entrant.label: entrant for entrant in found}
    except OSError as error:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}. Check its name and permissions.") from None
    return list(entrants.values())


def read_file(path: Path) -> Model:
    run = next((folder for folder in path.absolute().parents[:2] if (folder / CONFIGURATION).is_file()), None)
    if path.suffix.lower() == ".pt":
        from fastagents.evaluation.stored import checkpoint_model

        return checkpoint_model(path, run)
    stem = _STEM.fullmatch(path.stem)
    assert stem is not None
    if run and path.with_suffix("").is_dir():  # the behavior's own name may end in a number
        return Model.read(path, path.stem, None, run)
    return Model.read(path, stem["name"], int(stem["step"]) if stem["step"] else None, run, stem["numbered"])


def _locate(source: str, results_dir: str) -> Path:
    run = run_path(results_dir, source)
    for path in (Path(source), run) if Path(source).is_file() else (run, Path(source)):
        if source and path.exists():
            return path.resolve() if path.name in ("", "..") else path
    raise UserError(f"There is no run or model at {run} or {source}. Check the name and --results-dir.")


def _of_run(run: Path, *, history: bool) -> list[Entrant]:
    folders = _behavior_folders(run)
    status = Status((folders[0].parent if folders else run) / "run_logs", resume=True)
    latest = {folder: model for folder in folders if (model := _latest(folder, status))}
    if not latest:
        raise UserError(f"{run} is not a run with a saved model. Give a run, an .onnx file or a .pt file.")
    best = {
        folder: Model.read(path, folder.name, None, folder.parent)
        for folder in latest
        if (path := model_path(folder, best=True)).is_file()
    }
    if not history:
        return [Entrant(tuple(models.values())) for models in ([latest, latest | best] if best else [latest])]
    stages = [_history(folder, status, model, best.get(folder)) for folder, model in latest.items()]
    count = max(map(len, stages))  # behaviors save at steps of their own, so they are paired by their order
    return [
        Entrant(tuple(own[round(index * (len(own) - 1) / max(count - 1, 1))] for own in stages))
        for index in range(count)
    ]


def _behavior_folders(path: Path) -> list[Path]:
    """The path is that of a run or of one behavior in it. Its owner may have deleted the checkpoints."""
    inside = [folder for folder in path.iterdir() if folder.is_dir()]
    folders = sorted(folder for folder in inside if any(folder.glob("*.pt")) or model_path(folder).is_file())
    if not folders and (path / CONFIGURATION).is_file():
        return sorted(file.with_suffix("") for file in path.glob("*.onnx") if not file.stem.endswith("-best"))
    return folders or ([path] if any(path.glob("*.pt")) else [])


def _latest(folder: Path, status: Status) -> Model | None:
    """A run that is going on, or was killed, has later weights than those of the model beside its folder."""
    name = next((name for name in status.names() if file_name(name) == folder.name), folder.name)
    step = max((entry["steps"] for entry in status.get(name, "checkpoints", [])), default=None)
    final = status.get(name, "final_checkpoint") or {}
    paths = [folder / f"{folder.name}-{step}.onnx"]
    if (step is not None and final.get("steps") == step) or not any(folder.glob("*.pt")):
        paths.insert(0, model_path(folder))
    if not (folder / AUTOSAVE).is_file():
        for path in filter(Path.is_file, paths):
            return Model.read(path, folder.name, step, folder.parent)

    from fastagents.evaluation.stored import last_model

    return last_model(folder, status)


def _history(folder: Path, status: Status, latest: Model, best: Model | None) -> list[Model]:
    """Returns each of a behavior's policies once, the earliest first."""
    from fastagents.evaluation.stored import stored_models

    numbered = re.compile(rf"{re.escape(folder.name)}-([0-9]+)")
    models = [latest] + [
        Model.read(path, folder.name, int(found[1]), folder.parent)
        for path in folder.glob("*.onnx")
        if (found := numbered.fullmatch(path.stem))
        and int(found[1]) != latest.step
        and not status.is_of_earlier_run(path.with_suffix(".pt"))
    ]
    best_step, opponents = stored_models(folder, status)
    models += [replace(best, step=best_step)] if best else []
    distinct: dict[bytes, Model] = {}
    for model in [*models, *opponents]:
        distinct.setdefault(model.data, model)
    return sorted(distinct.values(), key=lambda model: (model is latest, model.step or 0))
