"""This module makes a section of each evaluation and tournament that `--save` has kept for the runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fastagents.commands.report.blocks import Block, Cell, Column, Finding, Findings, Row, Section, Table, Text
from fastagents.commands.report.run_files import damage_warning, read_document
from fastagents.commands.report.runs import Run
from fastagents.evaluation.saved import FOLDER

Document = dict[str, Any]


def evaluation_sections(runs: Sequence[Run]) -> list[Section]:
    """Returns the newest first."""
    paths = [run.path.resolve() for run in runs]
    files = {file for path in paths for file in (path.parent / FOLDER).glob("*.json")}
    sections: dict[str, Section] = {}  # by file name, because runs in two folders have a copy each
    warnings: list[str] = []
    for file in sorted(files, key=lambda file: file.name, reverse=True):
        try:
            if document := read_document(file, warnings):
                about = [file.parents[1] / name for name in document["runs"]]
                if shown := [index for index, path in enumerate(paths) if path in about]:
                    sections[file.name] = _section(document, shown, file.parents[1])
        except (KeyError, TypeError, ValueError, AttributeError):
            warnings.append(damage_warning(file.name))
    damaged = [Section("Saved evaluations", [Findings(list(map(Finding, warnings)))])] if warnings else []
    return [*sections.values(), *damaged]


def _section(document: Document, runs: list[int], folder: Path) -> Section:
    conditions = [f"Seed {document['seed']}", "deterministic" if document["deterministic"] else "sampled actions"]
    conditions += [f"{name} ({value})" for name, value in document["parameters"].items()]
    text = (
        f"{', '.join(conditions)}. Ranges are 95% intervals.{'' if document['complete'] else ' It was stopped early.'}"
    )
    results = document["results"]
    names = [f"#{number} {_shortened(one['model'], folder)}" for number, one in enumerate(results, 1)]
    is_tournament = document["kind"] == "tournament"
    blocks = _ratings(results, names, document["win_table"]) if is_tournament else _returns(results, names)
    if levels := document.get("levels"):
        blocks.append(_levels(levels, folder, is_tournament=is_tournament))
    title = f"{'Tournament' if is_tournament else 'Evaluation'} of {document['made']}"
    return Section(title, [Text(text), *blocks], runs)


def _returns(results: list[Document], names: list[str]) -> list[Block]:
    numbers = {one["model"]: f"#{number}" for number, one in reversed(list(enumerate(results, 1)))}
    stats = sorted({key for one in results for key in one["stats"]})
    columns = [Column("Model"), Column("Behavior"), Column("Return", "number"), Column("Clearly worse than")]
    columns += [Column("Episodes", "count"), *(Column(key, "number") for key in ("Length", "Action change", *stats))]
    rows = []
    for name, one in zip(names, results, strict=True):
        worse = ", ".join(numbers[label] for label in one["worse_than"])
        figures = one["episodes"], one["length"], one["action_change"], *map(one["stats"].get, stats)
        cells = [Cell(name), Cell(str(one["behavior"])), _ranged(one, "mean"), Cell(worse or None)]
        rows.append(Row([*cells, *map(_number, figures)]))
    return [Table(columns, rows)]


def _ratings(results: list[Document], names: list[str], wins: list[list[float | None]]) -> list[Block]:
    columns = [Column("Model"), Column("Step", "count"), Column("Rating", "count"), Column("Games", "count")]
    rows = [
        Row([Cell(name), _number(one["step"]), _ranged(one, "rating"), _number(one["games"])])
        for name, one in zip(names, results, strict=True)
    ]
    numbers = [f"#{number}" for number in range(1, len(names) + 1)]
    against = [Row([Cell(number), *map(_number, row)]) for number, row in zip(numbers, wins, strict=True)]
    return [
        Table(columns, rows),
        Text(
            "Each row's share of the wins against each column, with a draw as half. A dash means that they never met."
        ),
        Table([Column("Model"), *(Column(number, "percent") for number in numbers)], against),
    ]


def _levels(levels: list[Document], folder: Path, *, is_tournament: bool) -> Table:
    figure = Column("Wins against hard", "percent") if is_tournament else Column("Return", "number")
    rows = []
    for one in levels:
        cells = Cell(str(one["level"])), Cell(str(one["file"])), Cell(_shortened(one["model"], folder))
        rows.append(Row([*cells, _number(one["weakening"]), _ranged(one, "win_rate" if is_tournament else "mean")]))
    return Table([Column("Level"), Column("File"), Column("Made from"), Column("Weakened by", "percent"), figure], rows)


def _shortened(label: str, folder: Path) -> str:
    return label.replace("\\", "/").replace(f"{folder.as_posix()}/", "")


def _number(value: Any) -> Cell:
    return Cell(None if value is None else float(value))


def _ranged(result: Document, key: str) -> Cell:
    ends = None if result["low"] is None else (float(result["low"]), float(result["high"]))
    return Cell(float(result[key]), range=ends)
