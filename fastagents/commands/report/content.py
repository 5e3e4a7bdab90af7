"""This module lists the page's sections. To add one, build it from `blocks.py` and put it into `build_content`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from fastagents import __version__
from fastagents.commands.report.behavior_section import behavior_section
from fastagents.commands.report.blocks import (
    Block,
    Cell,
    Column,
    Details,
    Finding,
    Findings,
    Row,
    Section,
    Table,
    TimeShares,
)
from fastagents.commands.report.evaluations import evaluation_sections
from fastagents.commands.report.runs import Run
from fastagents.commands.report.seed_groups import SeedGroup, group_by_seed
from fastagents.commands.report.settings import SettingRow, compare
from fastagents.commands.report.study_section import study_sections


@dataclass(frozen=True, slots=True)
class Content:
    """The page's script receives this as JSON."""

    made: str
    runs: list[str]  # their labels
    groups: list[SeedGroup]
    sections: list[Section]


def build_content(runs: Sequence[Run]) -> Content:
    groups = group_by_seed(runs)
    behaviors = dict.fromkeys(name for run in runs for name in run.behaviors)
    sections = [
        _warnings_section(runs),
        *study_sections(runs),
        _diagnosis_section(runs),
        *(behavior_section(name, runs, groups) for name in behaviors),
        *evaluation_sections(runs),
        _time_section(runs),
        _settings_section(runs),
    ]
    made = f"Made by fastagents {__version__} on {datetime.now():%Y-%m-%d at %H:%M}"
    return Content(made, [run.label for run in runs], groups, sections)


def _warnings_section(runs: Sequence[Run]) -> Section:
    warnings = [Finding(text, run=index) for index, run in enumerate(runs) for text in run.warnings]
    return Section("Warnings", [Findings(warnings)])


def _diagnosis_section(runs: Sequence[Run]) -> Section:
    findings = [Finding(text, advice, index) for index, run in enumerate(runs) for text, advice in run.findings]
    return Section("Diagnosis", [Findings(findings)])


def _time_section(runs: Sequence[Run]) -> Section:
    cards = [
        run.bottleneck or ("This run has no record of it." if run.finished else "This is recorded when a run ends.")
        for run in runs
    ]
    return Section("Where the time went", [TimeShares(cards)], runs=list(range(len(runs))))


def _settings_section(runs: Sequence[Run]) -> Section:
    settings = compare([run.settings for run in runs])
    known = [index for index, run in enumerate(runs) if run.settings]
    columns = [Column("Setting"), *(Column(run.label, run=index) for index, run in enumerate(runs))]
    blocks: list[Block] = [Details("All settings", [Table(columns, [_setting_row(row) for row in settings])])]
    if len(known) < 2:
        return Section("Settings", blocks, runs=known)
    differing = [_setting_row(row) for row in settings if row.differs]
    table = Table(columns, differing, only_differences=True, if_empty="None.")
    return Section("Settings that differ", [table, *blocks], runs=known)


def _setting_row(row: SettingRow) -> Row:
    return Row([Cell(row.name), *map(Cell, row.values)], heading=row.section)
