"""The page as Chromium shows it, from a file."""

import html
import json
import math
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from commands.report.made_runs import (
    BOTTLENECK,
    MARKUP,
    REWARD,
    our_run,
    peer_run,
    steady,
    write_config,
    write_events,
    write_log,
)
from fastagents.commands.report import content, finding, page, runs
from fastagents.results.names import file_name

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
BROWSER = next(filter(None, map(shutil.which, NAMES)), None)
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync --allow-file-access-from-files --enable-logging=stderr --dump-dom"
)

pytestmark = pytest.mark.skipif(BROWSER is None, reason="neither Chromium nor Chrome is on PATH")


def odd_run(run):
    rows = steady(1300, extra={f"Losses/{MARKUP}": 1e-30})
    rows[0][2].update({"Once": 3e38, "Never finite": math.nan})
    rows[700][2][REWARD] = math.inf
    write_events(run / file_name(MARKUP), rows)
    write_config(run, {"behaviors": {MARKUP: {MARKUP: MARKUP}}})
    named = {"shares": {MARKUP: 1}, "advice": MARKUP, "device": MARKUP, "nodes": [{"name": MARKUP, "lost": True}]}
    write_log(run, "bottleneck.json", BOTTLENECK | named)
    return run


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    places = [
        finding.Place(peer_run(folder / "peer"), "peer"),
        finding.Place(our_run(folder / "ours"), "ours"),
        finding.Place(odd_run(folder / "odd"), MARKUP),  # no system allows such a folder
    ]
    (folder / "report.html").write_bytes(page.render(content.describe([runs.read_run(place) for place in places])))
    driver = Path(shutil.copy(Path(__file__).with_name("driver.html"), folder))
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [BROWSER, *FLAGS.split(), *as_root, f"--user-data-dir={folder / 'profile'}", driver.as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", timeout=120, check=True)
    assert "CONSOLE" not in done.stderr  # an error, or anything that the page's policy had to block
    return json.loads(html.unescape(re.search(r'<pre id="seen">(.*?)</pre>', done.stdout, re.DOTALL)[1]))


def test_runs_are_compared(seen):
    assert seen["rows"][:2] == [
        ["peer", "mlagents-learn", "10,000", "1 min 40 s", "100", "1.0\u00d7", "9.5"],
        ["ours", "fastagents", "10,000", "20 s", "500", "5.0\u00d7", "9.5"],
    ]
    assert seen["captions"][:2] == ["Reward by steps", "Reward by time"]
    assert "players 60%" in seen["bottlenecks"][1]
    assert BOTTLENECK["advice"] in seen["bottlenecks"][1]


def test_names_stay_text(seen):
    assert (seen["images"], seen["scripts"]) == (0, 2)
    assert seen["title"].startswith("peer, ours, </script><img")
    assert MARKUP in seen["behaviors"]
    assert MARKUP in seen["settings"]
    assert seen["rows"][2][0] == MARKUP
    assert f"{MARKUP} by steps" in seen["captions"]
    assert seen["bottlenecks"][2].count(MARKUP) == 5
    assert f"{MARKUP} (lost)" in seen["bottlenecks"][2]


def test_odd_curves_are_drawn(seen):
    assert (seen["badShapes"], seen["blank"]) == (0, 0)
    assert seen["broken"] == 3  # the infinite reward in both of its plots, and the NaN


def test_the_read_out_follows_the_pointer_and_the_keys(seen):
    assert (seen["hover"], seen["home"]) == (["10", "10"], ["1", "1"])


def test_the_controls_work(seen):
    assert seen["smoothed"] == ["9.01", "9.01"]  # (10 + 9/2 + 8/4 + ...) / (1 + 1/2 + 1/4 + ...)
    assert seen["linesAfterHiding"] == 1
    assert seen["captionsByTime"][:3] == ["Reward by steps", "Reward by time", "Speed (steps/s) by time"]


def test_a_narrow_window_needs_no_sideways_scrolling(seen):
    assert seen["overflow"] == 0
