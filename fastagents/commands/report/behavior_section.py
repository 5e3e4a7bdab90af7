"""Each behavior gets a section with a table of its runs and plots of its statistics."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from fastagents.commands.report.blocks import Block, Cell, Column, Details, Plot, Plots, Row, Section, Table, Text
from fastagents.commands.report.downsampling import downsample
from fastagents.commands.report.history import History
from fastagents.commands.report.runs import Run, seeds_text
from fastagents.commands.report.seed_groups import SeedGroup, mean_line
from fastagents.monitoring.speedometer import SPEED
from fastagents.results.stats import ELO, GROUP_REWARD, REWARD

_LESSON = "Environment/Lesson Number/"
_SCORES = {ELO: "ELO", GROUP_REWARD: "Group reward", REWARD: "Reward"}  # in the order of how much each tells
_FINAL_SHARE = 0.1


def behavior_section(name: str, runs: Sequence[Run], groups: Sequence[SeedGroup]) -> Section:
    histories = {index: run.behaviors[name] for index, run in enumerate(runs) if name in run.behaviors}
    members = {index: group.runs for index, group in enumerate(groups) if group.runs[0] in histories}
    tags = sorted({tag for history in histories.values() for tag in history.curves})
    zero = {
        tag for tag in tags if not any(one.curves[tag].value.any() for one in histories.values() if tag in one.curves)
    }
    scores = [tag for tag in _SCORES if tag in tags]
    scores = [tag for tag in scores if tag not in zero] or scores[-1:]  # a game may give only one kind of reward
    # An environment parameter without a curriculum stays in lesson 0.
    lessons = [tag for tag in tags if tag.startswith(_LESSON) and tag not in zero]
    main = [tag for tag in tags if tag == SPEED] + [tag for tag in tags if tag.startswith("Losses/")] + lessons
    other = [tag for tag in tags if tag not in scores and tag not in main]

    blocks: list[Block] = [
        _summary_table(runs, histories, members, scores),
        Plots([_plot(tag, _SCORES[tag], histories, members) for tag in scores], large=True)
        if scores
        else Text("No episode has ended, so there is no reward to plot."),
        Plots([_plot(tag, _title(tag), histories, members) for tag in main]),
    ]
    if other:
        plots = Plots([_plot(tag, tag, histories, members) for tag in other])
        blocks.append(Details(f"Other statistics ({len(other)})", [plots]))
    return Section(name, blocks, runs=list(histories))


def _summary_table(
    runs: Sequence[Run], histories: dict[int, History], members: dict[int, list[int]], scores: list[str]
) -> Table:
    """Returns a row for each run. The runs of a seed group stand together, under a row of their means."""
    figures = {
        Column("Steps", "count"): [Cell(history.steps) for history in histories.values()],
        Column("Time", "duration", "with start-up"): [
            Cell(history.seconds, "" if history.includes_startup else "without start-up")
            for history in histories.values()
        ],
        Column("Steps a second", "speed", "mean, after start-up"): [
            Cell(history.steps_per_s) for history in histories.values()
        ],
    }
    if len(histories) > 1:
        figures[Column("Relative speed", "relative")] = [Cell(history.steps_per_s) for history in histories.values()]
    for tag in scores:
        figures[Column(_SCORES[tag], "number", "last summary")] = [_last(one, tag) for one in histories.values()]
        if tag != ELO:  # which is a running figure already
            column = Column(_SCORES[tag], "number", "mean of last tenth")
            figures[column] = [_final_mean(one, tag) for one in histories.values()]
    cells = dict(zip(histories, zip(*figures.values(), strict=True), strict=True))

    rows: dict[int, list[Row]] = {}
    for index, history in histories.items():
        run = runs[index]
        about = [Cell(run.label), Cell(run.trainer), Cell(seeds_text(history.seeds))]
        rows[index] = [Row([*about, *cells[index]], run=index, badges=_badges(run, history))]
    for group, indices in members.items():
        about = [Cell(None), Cell(runs[indices[0]].trainer), Cell(f"mean of {len(indices)}")]
        means = map(_mean_cell, zip(*(cells[index] for index in indices), strict=True))
        rows[indices[0]][:0] = [Row([*about, *means], group=group)]
        rows[indices[0]] += [rows.pop(index)[0] for index in indices[1:]]
    columns = [Column("Run"), Column("Trainer"), Column("Seed"), *figures]
    return Table(columns, [row for listed in rows.values() for row in listed])


def _badges(run: Run, history: History) -> list[str]:
    count = len(history.resumes)
    resumed = [f"resumed {count} times" if count > 1 else "resumed"] if count else []
    return resumed if run.finished else [*resumed, "unfinished"]


def _last(history: History, tag: str) -> Cell:
    return Cell(float(history.curves[tag].value[-1]) if tag in history.curves else None)


def _final_mean(history: History, tag: str) -> Cell:
    """Averages over the end of the run, because one summary's reward is noisy."""
    if (curve := history.curves.get(tag)) is None:
        return Cell(None)
    values = curve.value[curve.step >= curve.step[-1] * (1 - _FINAL_SHARE)]
    values = values[np.isfinite(values)]
    return Cell(float(values.mean()) if values.size else None)


def _mean_cell(cells: Sequence[Cell]) -> Cell:
    values = [cell.value for cell in cells if isinstance(cell.value, int | float)]
    if not values:
        return Cell(None)
    notes = {cell.note for cell in cells}
    note = max(notes) if len(notes) == 1 else f"some {max(notes)}"
    if len(values) < len(cells):
        note = f"of {len(values)} only"
    return Cell(fmean(values), note, (min(values), max(values)) if len(set(values)) > 1 else None)


def _title(tag: str) -> str:
    if tag == SPEED:
        return "Speed (steps/s)"
    if tag.startswith(_LESSON):
        return f"Lesson: {tag.removeprefix(_LESSON)}"
    return tag.removeprefix("Losses/").replace(" Loss", " loss")


def _plot(tag: str, title: str, histories: dict[int, History], members: dict[int, list[int]]) -> Plot:
    stepped = tag.startswith(_LESSON)
    by_run: dict[int, dict[str, Any]] = {
        index: {"run": index, "resumes": [{"step": step, "seconds": seconds} for step, seconds in history.resumes]}
        | downsample(history.curves[tag], stepped=stepped)
        for index, history in histories.items()
        if tag in history.curves
    }
    lines = list(by_run.values())
    for group, indices in members.items():
        if own := [by_run[index] for index in indices if index in by_run]:
            about = {"group": group, "resumes": [resume for line in own for resume in line["resumes"]]}
            lines += [
                about | mean_line(own, "step", stepped=stepped),
                about | mean_line(own, "seconds", stepped=stepped),
            ]
    return Plot(title, lines, stepped=stepped, from_zero=stepped or tag == SPEED)
