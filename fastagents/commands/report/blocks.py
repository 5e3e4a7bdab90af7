"""The page is a list of sections, and each section is a list of the blocks that this module defines.

`assets/blocks.js` draws every kind of block, so a new section needs Python only. A `run` is an index into the list of
runs, and whatever has one disappears when the reader unticks that run. All strings are shown as plain text.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from fastagents.commands.report.bottleneck import Bottleneck


@dataclass(frozen=True, slots=True)
class Text:
    """A paragraph explains the blocks around it."""

    text: str
    kind: str = field(default="text", init=False)


@dataclass(frozen=True, slots=True)
class Column:
    """A column's `format` says how its numbers read. A "relative" one is divided by that of the first row shown."""

    heading: str
    format: Literal["text", "number", "count", "speed", "duration", "percent", "relative"] = "text"
    note: str = ""  # stands under the heading
    run: int | None = None  # puts the run's name and colour in place of the heading


@dataclass(slots=True)
class Cell:
    """A cell holds a value, with an optional range and note under it. None, NaN and infinity show as a dash."""

    value: str | float | None
    note: str = ""
    range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.value, float) and not math.isfinite(self.value):
            self.value = None
        if self.range and not all(map(math.isfinite, self.range)):
            self.range = None


@dataclass(frozen=True, slots=True)
class Row:
    """A row has one cell for each column. With a `run` or a `group`, the first cell shows that name and colour."""

    cells: Sequence[Cell]
    run: int | None = None
    group: int | None = None  # an index into the list of seed groups
    badges: Sequence[str] = ()
    heading: str = ""  # neighbouring rows with the same heading stand under it


@dataclass(frozen=True, slots=True)
class Table:
    """A table that is too wide for the window is laid out as one card for each row."""

    columns: Sequence[Column]
    rows: Sequence[Row]
    only_differences: bool = False  # leaves out rows in which the columns of the ticked runs agree
    if_empty: str = ""
    kind: str = field(default="table", init=False)


@dataclass(frozen=True, slots=True)
class Finding:
    """A finding says what was noticed and, if there is any, what to try."""

    text: str
    advice: str = ""
    run: int | None = None


@dataclass(frozen=True, slots=True)
class Findings:
    """A list of findings stands out from the rest of the page."""

    items: Sequence[Finding]
    if_empty: str = ""
    kind: str = field(default="findings", init=False)


@dataclass(frozen=True, slots=True)
class Plot:
    """A plot holds the lines of `downsample` and `mean_line`, each with the key `run` or `group` added."""

    title: str
    lines: Sequence[dict[str, Any]]
    stepped: bool = False
    from_zero: bool = False


@dataclass(frozen=True, slots=True)
class Plots:
    """Large plots are drawn twice, by steps and by time. Small ones follow the reader's choice."""

    plots: Sequence[Plot]
    large: bool = False
    kind: str = field(default="plots", init=False)


@dataclass(frozen=True, slots=True)
class TimeShares:
    """Each run gets a card that says where its time went, or why that is not known."""

    cards: Sequence[Bottleneck | str]  # by run
    kind: str = field(default="time_shares", init=False)


@dataclass(frozen=True, slots=True)
class Details:
    """These blocks are folded away until the reader opens them."""

    summary: str
    blocks: Sequence["Block"]
    kind: str = field(default="details", init=False)


Block = Text | Table | Findings | Plots | TimeShares | Details


@dataclass(frozen=True, slots=True)
class Section:
    """A section is left out when it has nothing to show, or when all of its `runs` are unticked."""

    title: str
    blocks: Sequence[Block]
    runs: Sequence[int] | None = None
