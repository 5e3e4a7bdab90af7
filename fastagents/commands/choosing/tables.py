"""Lays results out as plain text, which reads the same in a terminal and in the log of a CI job."""

from collections.abc import Sequence
from typing import Any

Document = dict[str, Any]


def render(document: Document) -> str:
    if not (results := document["results"]):
        return "\nNothing was measured."
    parts = _tournament(results, document["win_table"]) if document["kind"] == "tournament" else _evaluation(results)
    if levels := document.get("levels"):
        parts.append(_levels(levels))
    if not document["complete"]:
        parts.append("It was stopped early.")
    return "\n" + "\n\n".join(parts)


def _evaluation(results: list[Document]) -> list[str]:
    numbers = {result["model"]: str(number) for number, result in reversed(list(enumerate(results, 1)))}
    compares = len({result["behavior"] for result in results}) < len(results)
    rows = [["#", "Model", "Behavior", "Episodes", "Return", "95% interval", "Length", "Action change", "Worse than"]]
    for number, one in enumerate(results, 1):
        figures = _figure(one["mean"]), _range(one, "{:.3f}"), f"{one['length']:.1f}", _figure(one["action_change"])
        worse = ", ".join(f"#{numbers[label]}" for label in one["worse_than"]) or "none"
        rows.append([str(number), one["model"], one["behavior"], str(one["episodes"]), *figures, worse])
    parts = [_table([row if compares else row[:-1] for row in rows], texts=3)]
    if compares:
        parts.append("Only the differences under 'Worse than' are real. The others may be chance: raise --episodes.")
    if unfinished := [f"#{number}" for number, one in enumerate(results, 1) if not one["complete"]]:
        parts.append(f"Not all episodes of {', '.join(unfinished)} were played to the end, which favours short ones.")
    if keys := sorted({key for result in results for key in result["stats"]}):
        heading = ["The game's statistics", *(f"#{number}" for number in range(1, len(results) + 1))]
        parts.append(_table([heading, *([key, *(_figure(one["stats"].get(key)) for one in results)] for key in keys)]))
    return parts


def _tournament(results: list[Document], wins: list[list[float | None]]) -> list[str]:
    numbers = [str(number) for number in range(1, len(results) + 1)]
    rows = [["#", "Model", "Step", "Rating", "95% interval", "Games"]]
    for number, one in zip(numbers, results, strict=True):
        step = "-" if one["step"] is None else f"{one['step']:,}"
        rows.append([number, one["model"], step, f"{one['rating']:.0f}", _range(one, "{:.0f}"), str(one["games"])])
    against = [
        [number, *("." if score is None else f"{100 * score:.0f}" for score in row)]
        for number, row in zip(numbers, wins, strict=True)
    ]
    return [
        _table(rows, texts=2),
        "Each row's wins against each column, in percent, with a draw as half. A dot means that they never met.",
        _table([["#", *numbers], *against]),
    ]


def _levels(levels: list[Document]) -> str:
    is_rate = "win_rate" in levels[0]
    key, heading, form = ("win_rate", "Wins against hard", "{:.0%}") if is_rate else ("mean", "Return", "{:.3f}")
    rows = [["Level", "File", "Made from", "Weakened by", heading, "95% interval"]]
    for one in levels:
        amount = f"{one['weakening']:.0%}" if one["weakening"] else "-"
        rows.append([one["level"], one["file"], one["model"], amount, form.format(one[key]), _range(one, form)])
    return _table(rows, texts=3)


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _range(result: Document, form: str) -> str:
    return "-" if result["low"] is None else f"{form.format(result['low'])} to {form.format(result['high'])}"


def _table(rows: Sequence[Sequence[str]], texts: int = 1) -> str:
    """The first `texts` columns are set to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(widths[at]) if at < texts else cell.rjust(widths[at]) for at, cell in enumerate(row))
        for row in rows
    )
