"""The bars, as a terminal emulator shows them."""

import contextlib
import io
import os
import subprocess
import sys

import pyte
import pytest
from rich.console import Console

from fastagents.monitoring.display import Display, sparkline
from fastagents.monitoring.history import History
from fastagents.monitoring.progress import BehaviorProgress, LessonProgress, Point, Progress
from fastagents.results.stats import GROUP_REWARD, REWARD, Series, Summary
from fastagents_comms.side_channels import Aggregation
from harness import PATIENCE_S, free_ports, posix_only

RISING = tuple(Point(step, step / 10) for step in range(8))
RUNNING = Progress(
    "training",
    players=4,
    limit="learning",
    lessons=(LessonProgress("mass", 1, "Heavy", 3),),
    behaviors=(
        BehaviorProgress("Walker", 250_000, 1_000_000, 2500.0, 300.0, 0.7, None, RISING),
        BehaviorProgress("Striker", 0, 0, 10.0, None, None, 1234.4),
    ),
)


def emulated(text, width):
    screen = pyte.Screen(width, 200)
    pyte.Stream(screen).feed(text)
    return screen


def lines_of(screen):
    return [line.rstrip() for line in screen.display if line.strip()]


def shown(*states, width=80, encoding="utf-8"):
    """Fails on a character that the encoding lacks."""
    file = io.TextIOWrapper(io.BytesIO(), encoding, newline="\r\n")
    with contextlib.closing(Display(Console(file=file, force_terminal=True, width=width, _environ={}))) as display:
        for state in states:
            display.show(state)
    return lines_of(emulated(file.buffer.getvalue().decode(encoding), width))


@pytest.fixture(autouse=True)
def modern_terminal(monkeypatch):
    monkeypatch.setenv("WT_SESSION", "1")


def test_each_behavior_has_its_bar_time_speed_and_score():
    assert shown(Progress(), RUNNING) == [
        "Walker   ██████░░░░░░░░░░░░░░░░░░░  25%  250,000 of 1,000,000  0:05:00 left",
        "         2,500 steps/s  reward 0.700 ▁▂▃▄▅▆▇█",
        "Striker  ████████████████████████████████████████ 100%  0 of 0",
        "         10 steps/s  ELO 1234",
        "mass: lesson 2 of 3, Heavy",
        "4 players. Bottleneck: learning. Ctrl+C saves and stops.",
    ]


@pytest.mark.parametrize("encoding", ["cp437", "cp1252", "cp932", "ascii"])
def test_a_code_page_without_the_blocks_gets_ascii(encoding):
    lines = shown(RUNNING, encoding=encoding)
    assert lines[0].startswith("Walker   ######....")
    assert lines[1].endswith("_.-==+*#")


def test_a_narrow_terminal_keeps_no_lines_of_earlier_pictures():
    assert len(shown(RUNNING, RUNNING, RUNNING, width=20)) == 6


def test_a_name_is_neither_markup_nor_an_escape_sequence():
    [line, *_] = shown(Progress(behaviors=(BehaviorProgress("[/b]\x1b[2J\n", 0, 1),)))
    assert line.startswith(r"[/b]\x1b[2J\n  ")


def test_a_sparkline_averages_a_long_history_and_takes_a_flat_one():
    assert sparkline([0.0] * 100 + [1.0] * 100, "lh") == "l" * 12 + "h" * 12
    assert sparkline([5.0], "lh") == "l"


def test_a_history_stays_short_and_even_and_ends_with_the_latest_reward():
    history = History()
    for step in range(1002):
        series = {tag: Series(Aggregation.AVERAGE, [step]) for tag in (REWARD, GROUP_REWARD)}
        history.write(Summary("A", step, 0.0, True, series, []))
        assert history.points[-1] == Point(step, 2 * step)
    assert [point.step for point in history.points] == [*range(0, 1001, 8), 1001]


@posix_only
def test_in_a_terminal_the_log_scrolls_above_the_bars_and_the_cursor_comes_back(tmp_path):
    config = tmp_path / "short.yaml"
    config.write_text("behaviors: {Roller: {max_steps: 3000, summary_freq: 1000}}")
    command = [sys.executable, "-c", "import sys; from fastagents.cli import learn; sys.exit(learn())"]
    ours, theirs = os.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "140", "LINES": "200", "PYTHONIOENCODING": "utf-8"}
    arguments = [config, "--demo", "--base-port", str(free_ports())]
    with subprocess.Popen([*command, *arguments], cwd=tmp_path, stdout=theirs, env=environment) as process:
        os.close(theirs)
        output = b""
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):  # Linux's end of file
            while chunk := terminal.read(65536):
                output += chunk
        assert process.wait(PATIENCE_S) == 0

    screen = emulated(output.decode(), 140)
    *log, bar, scores, footer = lines_of(screen)
    assert sum(line.startswith("[INFO] Roller. Step: ") for line in log) == 3
    assert not [line for line in log if "█" in line or "Starting." in line or "runs at" in line]
    assert bar.startswith("Roller  ████") and " 100% " in bar
    assert "steps/s  reward " in scores
    assert footer == "Finished."
    assert not screen.cursor.hidden
