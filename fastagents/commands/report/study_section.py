"""Each study of `fastagents tune` that a shown run belongs to gets a section with a table of its trials."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from fastagents.commands.report.blocks import Cell, Column, Finding, Findings, Row, Section, Table, Text
from fastagents.commands.report.run_files import damage_warning, read_document
from fastagents.commands.report.runs import Run
from fastagents.results.names import STUDY_FILE

_LEGEND = (
    "A trial's score comes from one seed. The best trials were trained again on fresh seeds and then played, and that "
    "mean picks the winner."
)


def study_sections(runs: Sequence[Run]) -> list[Section]:
    folders = dict.fromkeys(run.path.parent for run in runs)
    return [_section(folder, [i for i, run in enumerate(runs) if run.path.parent == folder]) for folder in folders]


def _section(folder: Path, runs: list[int]) -> Section:
    """The section is empty, and so left out, if the folder holds no study."""
    title, warnings = f"Tuning study {folder.name}", list[str]()
    if document := read_document(folder / STUDY_FILE, warnings):
        try:
            return Section(title, [_table(document["trials"], document["winner"]), Text(_LEGEND)], runs)
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
            warnings.append(damage_warning(STUDY_FILE.name))
    return Section(title, [Findings([Finding(text) for text in warnings])], runs)


def _table(trials: list[dict[str, Any]], winner: int | None) -> Table:
    names = list(trials[0]["values"])
    columns = [Column("Trial"), Column("Fresh seeds", "number", "mean return"), Column("Score", "number", "one seed")]
    ranked = []
    for trial in trials:
        scores = [float(score) for score in trial["final_scores"] if score is not None]
        failures = len(trial["final_scores"]) - len(scores)
        spread = (min(scores), max(scores)) if len(scores) > 1 else None
        final = Cell(fmean(scores) if scores else None, f"{failures} failed" if failures else "", spread)
        score = Cell(None if trial["score"] is None else float(trial["score"]))
        marks = {"winner": trial["number"] == winner, "your config": trial["own"]}
        marks[str(trial["state"])] = trial["state"] != "complete"
        cells = [Cell(str(trial["number"])), final, score, *(Cell(str(trial["values"][name])) for name in names)]
        rank = marks["winner"], bool(scores), final.value or 0, score.value is not None, score.value or 0
        ranked.append((rank, Row(cells, badges=[mark for mark, applies in marks.items() if applies])))
    rows = [row for _, row in sorted(ranked, key=lambda pair: pair[0], reverse=True)]
    return Table([*columns, *map(Column, names)], rows)
