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
    seeded_run,
    steady,
    write_config,
    write_events,
    write_log,
)
from fastagents.commands.report import content, discovery, page, runs
from fastagents.commands.report.blocks import Cell, Column, Finding, Findings, Row, Section, Table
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


def content_of_runs(paths):
    """Takes the labels from the keys, because no system allows a folder named MARKUP."""
    return content.build_content([runs.read_run(discovery.RunLocation(path, label)) for label, path in paths.items()])


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    three = {"peer": peer_run(folder / "peer"), "ours": our_run(folder / "ours"), MARKUP: odd_run(folder / "odd")}
    made = content_of_runs(three)
    columns = [Column("Player"), Column("Wins", "percent"), Column(MARKUP, "number")]
    table = Table(columns, [Row([Cell(MARKUP), Cell(0.75, range=(0.7, 0.8)), Cell(math.nan)])])
    made.sections.append(Section("Added", [table, Findings([Finding(MARKUP, "Try this.", run=1)])]))
    (folder / "report.html").write_bytes(page.render(made))
    many = {f"ppo-{i}": seeded_run(folder / f"ppo-{i}", i, [0, i]) for i in range(1, 14)}
    many["fast"] = seeded_run(folder / "fast", 1, [5, 50], lr=0.5)
    (folder / "seeds.html").write_bytes(page.render(content_of_runs(many)))
    driver = Path(shutil.copy(Path(__file__).with_name("driver.html"), folder))
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [BROWSER, *FLAGS.split(), *as_root, f"--user-data-dir={folder / 'profile'}", driver.as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", timeout=120, check=True)
    assert "CONSOLE" not in done.stderr  # an error, or anything that the page's policy had to block
    return json.loads(html.unescape(re.search(r'<pre id="seen">(.*?)</pre>', done.stdout, re.DOTALL)[1]))


def test_runs_are_compared(seen):
    assert seen["rows"][:2] == [
        ["peer", "mlagents-learn", "not recorded", "10,000", "1 min 40 s", "100", "1.0\u00d7", "10", "9.5"],
        ["ours", "fastagents", "not recorded", "10,000", "20.0 s", "500", "5.0\u00d7", "10", "9.5"],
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


def test_an_unticked_run_leaves_the_whole_page(seen):
    assert "peer" not in seen["textAfterHiding"]
    assert seen["rowsAfterHiding"][0][6] == "1.0\u00d7"  # speeds are relative to the first run that is left
    assert seen["detailsStayOpen"]


def test_a_narrow_window_cuts_nothing_off(seen):
    assert (seen["overflow"], seen["cellsCutOff"]) == (0, 0)
    assert "Steps a second" in seen["narrowRow"]
    assert "Steps a second" not in seen["wideRow"]


def test_a_read_out_says_when_it_is_a_mean(seen):
    assert "mean of 2 summaries" in seen["longReadout"]
    assert "mean of 13 seeds (1 to 13)" in seen["groupReadout"]


def test_seeds_are_one_line_until_the_reader_parts_them(seen):
    assert seen["grouped"] == {"lines": 2, "bands": 1, "rows": 15, "settings": ["lr", "seed"]}
    assert seen["groupAlone"] == {"lines": 1, "bands": 1, "rows": 14, "settings": ["seed"]}
    assert seen["ungrouped"] == {"lines": 14, "bands": 0, "rows": 14, "settings": ["lr", "seed"]}


def test_the_read_out_of_many_runs_stays_in_the_window(seen):
    assert seen["manyReadouts"] == [{"inside": True, "runs": 14}] * 2
    assert seen["lowReadout"]["inside"]
    assert f"{14 - seen['lowReadout']['runs']} more" in seen["lowReadoutText"]


def test_the_header_does_not_cover_a_focused_plot(seen):
    assert seen["gapUnderHeader"] >= 0


def test_a_table_and_findings_can_be_added_from_python(seen):
    assert seen["added"] == [MARKUP, "75%", "\u2013", f"ours: {MARKUP}Try this."]
