"""Everything that the report knows of one run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastagents.commands.report.bottleneck import Bottleneck, from_peer_timers, from_report
from fastagents.commands.report.documents import damage_note, mapping_at, read_document
from fastagents.commands.report.events import read_events
from fastagents.commands.report.finding import Place, behavior_folders, event_files
from fastagents.commands.report.history import History, join
from fastagents.commands.report.settings import Settings, flatten
from fastagents.results.names import file_name

OURS, PEER = "fastagents", "mlagents-learn"
_SLACK_S = 2  # timers.json rounds its end down to a second


@dataclass(frozen=True, slots=True)
class Run:
    label: str
    trainer: str
    finished: bool  # if not, it is still training or was killed
    behaviors: dict[str, History]
    bottleneck: Bottleneck | None
    settings: Settings
    notes: list[str]  # whole sentences about what could not be used


def read_run(place: Place) -> Run:
    notes: list[str] = []
    config = read_document(place.path / "configuration.yaml", notes)
    names = {file_name(name): name for name in mapping_at(config, "behaviors") if _is_text(name)}
    behaviors = {
        names.get(folder.name, folder.name): history
        for folder in behavior_folders(place.path)
        if (history := _read_behavior(folder, notes))
    }
    if not behaviors:
        notes.append("It has no summaries to plot.")

    timers = read_document(place.path / "run_logs" / "timers.json", notes)
    about = mapping_at(timers, "metadata")
    finished = _ended_after(about, max((history.last_wall_time for history in behaviors.values()), default=0))
    ended_by = (OURS if "fastagents_version" in about else PEER) if finished else None
    # Without a new end, timers.json and bottleneck.json are those of an earlier start, or of a run that was replaced.
    if ended_by == PEER:
        bottleneck = from_peer_timers(timers)
    elif ended_by == OURS or not about:
        bottleneck = _read_bottleneck(place.path / "run_logs" / "bottleneck.json", notes)
    else:
        bottleneck = None
    trainer = _trainer(behaviors, ended_by)
    return Run(place.label, trainer, finished or bool(bottleneck), behaviors, bottleneck, _flat(config, notes), notes)


def _read_behavior(folder: Path, notes: list[str]) -> History | None:
    files = []
    for path in event_files(folder):
        try:
            files.append(read_events(path))
        except OSError as error:
            notes.append(f"{folder.name}/{path.name} cannot be read ({error.strerror}), and is left out.")
        else:
            if files[-1].damaged:
                notes.append(f"{folder.name}/{path.name} is damaged, so some of its points may be missing.")
    return join(files)


def _read_bottleneck(path: Path, notes: list[str]) -> Bottleneck | None:
    document = read_document(path, notes)
    if document and not mapping_at(document, "shares"):
        notes.append(damage_note(path.name))
    return from_report(document)


def _flat(config: dict[Any, Any], notes: list[str]) -> Settings:
    try:
        return flatten(config)
    except ValueError:
        notes.append(damage_note("configuration.yaml"))
        return {}


def _is_text(name: object) -> bool:
    """YAML can spell half a surrogate pair, which no file name holds."""
    return isinstance(name, str) and name.encode(errors="replace").decode() == name


def _ended_after(about: dict[Any, Any], wall_time: float) -> bool:
    try:
        return float(about["end_time_seconds"]) + _SLACK_S >= wall_time
    except (KeyError, TypeError, ValueError, OverflowError):
        return False


def _trainer(behaviors: dict[str, History], ended_by: str | None) -> str:
    """Only a run that has ended names its trainer, and it may have changed hands before."""
    logged = {logged for history in behaviors.values() for logged in history.logged_speed}
    if len(logged) > 1:
        return f"{OURS} and {PEER}"
    return ended_by or ((OURS if True in logged else PEER) if logged else "")
