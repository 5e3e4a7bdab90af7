"""Bars at the foot of a terminal, with the log lines scrolling above them."""

import logging
import os
import sys
from collections.abc import Sequence
from datetime import timedelta
from statistics import fmean

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from fastagents.config.hints import counted
from fastagents.config.node import shorten
from fastagents.monitoring.progress import BehaviorProgress, Progress

_BAR, _LEVELS = ("█", "░"), "▁▂▃▄▅▆▇█"
_PLAIN_BAR, _PLAIN_LEVELS = ("#", "."), "_.-=+*#"
_LONGEST_NAME = 24
_SPARKS = 24
_STATES = {
    "starting": "Starting.",
    "waiting": "Waiting for a player.",
    "saving": "Saving. Please wait.",
    "finished": "Finished.",
    "stopped": "Stopped.",
    "failed": "Failed.",
}


class Display(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console
        self._plain = not _has_blocks(console.encoding)
        self._live = Live(console=console, auto_refresh=False, redirect_stdout=False)
        self._live.start()

    def show(self, progress: Progress) -> None:
        try:
            self._live.update(render(progress, self._console.width, plain=self._plain), refresh=True)
        except OSError:  # the terminal has closed, and the run must still be saved
            self._console.quiet = True

    def emit(self, record: logging.LogRecord) -> None:
        style = "red" if record.levelno >= logging.ERROR else "yellow" if record.levelno >= logging.WARNING else ""
        try:
            self._console.print(Text(self.format(record), style), soft_wrap=True)
        except OSError:
            self._console.quiet = True

    def close(self) -> None:
        try:
            self._live.stop()
        except OSError:
            self._console.quiet = True
        super().close()


def render(progress: Progress, width: int, *, plain: bool) -> RenderableType:
    names = [Text(shorten(behavior.name, _LONGEST_NAME), "bold") for behavior in progress.behaviors]
    indent = max((name.cell_len for name in names), default=0) + 2
    lines = [Text()]
    for name, behavior in zip(names, progress.behaviors, strict=True):
        name.align("left", indent)
        lines += [name + _bar(behavior, width - indent, plain), Text(" " * indent) + _scores(behavior, plain)]
    for lesson in progress.lessons:
        where = f"lesson {lesson.number + 1} of {lesson.count}"
        lines.append(Text(f"{shorten(lesson.parameter)}: {where}, {shorten(lesson.name)}"))
    lines.append(Text(_footer(progress), "dim"))
    for line in lines:
        line.truncate(width - 1, overflow="crop")  # a line that wraps would be left behind at each refresh
    return Group(*lines)


def sparkline(values: Sequence[float], levels: str) -> str:
    count = min(_SPARKS, len(values))
    means = [fmean(values[len(values) * n // count : len(values) * (n + 1) // count]) for n in range(count)]
    low, high = min(means, default=0.0), max(means, default=0.0)
    return "".join(levels[round((mean - low) / (high - low or 1) * (len(levels) - 1))] for mean in means)


def _bar(behavior: BehaviorProgress, width: int, plain: bool) -> Text:
    share = min(1.0, behavior.step / behavior.max_steps) if behavior.max_steps else 1.0
    total = f"{behavior.max_steps:,}"
    left = "" if behavior.seconds_left is None else f"  {timedelta(seconds=round(behavior.seconds_left))} left"
    cells = max(5, min(40, width - 2 * len(total) - 28))
    done = int(share * cells)
    full, empty = _PLAIN_BAR if plain else _BAR
    figures = f" {int(100 * share):3d}%  {behavior.step:,} of {total}{left}"
    return Text.assemble((full * done, "green"), (empty * (cells - done), "dim"), figures)


def _scores(behavior: BehaviorProgress, plain: bool) -> Text:
    text = Text(f"{behavior.steps_per_s:,.0f} steps/s")
    if behavior.elo is not None:
        text.append(f"  ELO {behavior.elo:.0f}")
    if behavior.reward is not None:
        text.append(f"  reward {behavior.reward:.3f} ")
        text.append(
            sparkline([point.reward for point in behavior.history], _PLAIN_LEVELS if plain else _LEVELS), "cyan"
        )
    return text


def _footer(progress: Progress) -> str:
    if progress.state != "training":
        return _STATES[progress.state]
    limit = f" Bottleneck: {progress.limit}." if progress.limit else ""
    return f"{counted(progress.players, 'player')}.{limit} Ctrl+C saves and stops."


def _has_blocks(encoding: str) -> bool:
    """Returns whether block characters can be shown. Windows' old console takes them, but its fonts lack most."""
    if sys.platform == "win32" and not {"WT_SESSION", "TERM_PROGRAM"} & os.environ.keys():
        return False
    try:
        "".join((*_BAR, _LEVELS)).encode(encoding)
    except (UnicodeError, LookupError):
        return False
    return True
