"""The page gives the time, speed and seed that the console gave."""

import re

import pytest

from commands.report.made_runs import column, speed_lines
from harness import behavior

SELF_PLAY = {"save_steps": 500, "team_change": 1000, "swap_steps": 200}


def numbers(pattern, console):
    return [float(found.replace(",", "")) for found in re.findall(pattern, console)]


@pytest.mark.parametrize(("scene", "settings"), [("Pick", {}), ("Duel", {"self_play": SELF_PLAY})])
def test_the_page_agrees_with_the_console(bench, report, scene, settings):
    run = bench.learn({"behaviors": {scene: behavior(**settings)}}, "--seed", -1, scene=scene)
    content = report(run.folder)
    (seed,) = re.findall(r"Seed: (\d+)\.", run.console)
    assert column(content, "Seed", behavior=scene) == [seed]

    # The two are stamped one after the other, and a busy machine may pause in between. Start-up takes longer.
    elapsed = numbers(r"Time Elapsed: ([\d.]+) s", run.console)
    assert column(content, "Time", behavior=scene) == pytest.approx(elapsed[-1:], abs=0.25)
    (line,) = speed_lines(content, scene)
    assert line["seconds"] == pytest.approx(elapsed, abs=0.25)
    assert line["value"] == pytest.approx(numbers(r"runs at ([\d,]+) steps/s", run.console), abs=0.6)
    closing = numbers(r"([\d,]+) steps/s\. The time went to", run.console)
    assert column(content, "Steps a second", behavior=scene) == pytest.approx(closing, abs=0.5)

    # The closing speed counts the steps of the `Step:` lines, and not those of self-play's opponents too. The run
    # took them in no less time than lies between its first and last summary.
    assert closing[0] * (elapsed[-1] - elapsed[0]) < 1.1 * run.step(scene)
