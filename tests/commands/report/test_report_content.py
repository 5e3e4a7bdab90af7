"""The figures that reach the page."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

from commands.report.made_runs import (
    BOTTLENECK,
    REWARD,
    SPEED,
    START,
    our_run,
    peer_run,
    steady,
    write_config,
    write_events,
    write_log,
)
from fastagents.commands.report.history import Curve
from fastagents.commands.report.thinning import MOST_POINTS, thin


def titles(plots):
    return [plot["title"] for plot in plots]


def reward_line(content):
    return content["behaviors"][0]["scores"][0]["lines"][0]


def test_both_trainers_are_timed_by_the_clock(results, report):
    our_run(results / "ours")
    peer_run(results / "peer")
    content = report()
    (ball,) = content["behaviors"]
    assert [(run["trainer"], run["finished"]) for run in content["runs"]] == [
        ("fastagents", True),
        ("mlagents-learn", True),
    ]
    assert [(row["speed"], row["seconds"], row["finals"]) for row in ball["rows"]] == [
        (500, 20, [9.5]),
        (100, 100, [9.5]),
    ]
    assert titles(ball["main"]) == ["Speed (steps/s)", "Policy loss"]
    assert [set(line["value"]) for line in ball["main"][0]["lines"]] == [{500}, {100}]


def test_where_the_time_went(results, report):
    our_run(results / "ours")
    peer_run(results / "peer")
    write_log(results / "peer", "bottleneck.json", BOTTLENECK)  # left by an earlier turn of fastagents
    ours, peer = (run["bottleneck"] for run in report()["runs"])
    assert ours["shares"] == pytest.approx(BOTTLENECK["shares"])
    assert ours["advice"] == BOTTLENECK["advice"]
    assert {"4 players", "1 collector", "CPU 50% of 8 cores", "GPU 31% busy, 1,200 MB"} < set(ours["facts"])
    assert peer["shares"] == {"players": 0.5, "collection": 0.1, "learning": 0.4}


def test_the_updates_of_a_threaded_run_of_mlagents_learn_count_as_learning(results, report):
    advance = {"total": 500, "children": {"process_trajectory": {"total": 480}, "_update_policy": {"total": 20}}}
    children = {
        "TrainerController.advance": {"children": {"env_step": {"total": 60}}},
        "trainer_threads": {"children": {"thread_root": {"children": {"trainer_advance": advance}}}},
    }
    timers = {
        "metadata": {"end_time_seconds": str(START + 100)},
        "children": {"TrainerController.start_learning": {"children": children}},
    }
    write_log(peer_run(results / "peer"), "timers.json", timers)
    bottleneck = report()["runs"][0]["bottleneck"]
    assert bottleneck["shares"] == {"players": 0.75, "collection": 0, "learning": 0.25}
    assert "overlap in time" in bottleneck["facts"][-1]


def test_each_machine_of_a_cluster_is_listed(results, report):
    node = {"name": "attic", "players": 8, "lost": False, "steps_per_s": 2500.4, "network_share": 0.25}
    write_log(our_run(results / "run"), "bottleneck.json", BOTTLENECK | {"nodes": [node]})
    assert report()["runs"][0]["bottleneck"]["nodes"] == [
        {"name": "attic", "lost": False, "facts": ["8 players", "2,500 steps/s", "network 25%"]}
    ]


def test_a_resume_drops_the_repeated_steps_and_the_pause(results, report):
    run = peer_run(results / "run")
    again = [(step, 5000 + seconds, {REWARD: -1, SPEED: 1}) for step, seconds in ((9000, 3), (10000, 4), (11000, 5))]
    write_events(run / "Ball", again, opened=5000)
    write_events(run / "Ball", [], opened=9000)
    content = report()
    line, (row,) = reward_line(content), content["behaviors"][0]["rows"]
    assert line["value"] == [1, 2, 3, 4, 5, 6, 7, 8, -1, -1, -1]
    assert line["seconds"][-4:] == [80, 83, 84, 85]
    assert row["resumes"] == [{"step": 8000, "seconds": 80}]
    assert row["speed"] == (7000 + 2000) / (70 + 2)
    (about,) = content["runs"]
    assert (about["trainer"], about["finished"], about["bottleneck"]) == ("fastagents and mlagents-learn", False, None)


def test_a_fresh_start_replaces_events_that_were_left(results, report):
    write_events(results / "run" / "Ball", steady())
    write_events(results / "run" / "Ball", [(1000, 507, {REWARD: 3})], opened=500)
    content = report()
    assert reward_line(content) == {"run": 0, "step": [1000], "seconds": [7], "value": [3], "broken": []}
    (row,) = content["behaviors"][0]["rows"]
    assert (row["speed"], row["resumes"]) == (None, [])


def test_neither_a_clock_set_back_nor_a_burst_of_summaries_bends_the_speed(results, report):
    times = [10, 10.001, 12, -3588, -3586]
    write_events(results / "run" / "Ball", [(100 * i, time, {REWARD: 1}) for i, time in enumerate(times, 1)])
    content = report()
    assert reward_line(content)["seconds"] == [10, 10, 12, 12, 14]
    assert content["behaviors"][0]["main"][0]["lines"][0]["value"] == [100, 150, 100]


@pytest.mark.parametrize("cut", [1, 10, 58])
def test_half_a_record_at_the_end_is_a_run_that_is_still_going(results, report, cut):
    path = write_events(results / "run" / "Ball", steady())
    path.write_bytes(path.read_bytes()[:-cut])
    content = report()
    assert reward_line(content)["value"] == list(range(1, 10))
    assert (content["runs"][0]["finished"], content["runs"][0]["notes"]) == (False, [])


@pytest.mark.parametrize(
    ("damage", "values"),
    [
        (lambda data: data.replace(np.float32(2).tobytes(), np.float32(99).tobytes()), [1, 3]),
        (lambda data: data + bytes(4096), [1, 2, 3]),
    ],
)
def test_damaged_events_are_noted_and_the_rest_is_shown(results, report, capsys, damage, values):
    path = write_events(results / "run" / "Ball", steady(3))
    path.write_bytes(damage(path.read_bytes()))
    content = report()
    assert reward_line(content)["value"] == values
    (note,) = content["runs"][0]["notes"]
    assert "is damaged" in note
    assert f"[WARNING] run: {note}" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["configuration.yaml", "run_logs/timers.json", "run_logs/bottleneck.json"])
@pytest.mark.parametrize("data", [b"", b'{"a": ', b"\xff\x00\x80", b"[1]", b"a: &a {b: *a}", b"a: 2020-99-99"])
def test_a_damaged_document_is_noted(results, report, name, data):
    (our_run(results / "run") / name).write_bytes(data)
    content = report()
    assert content["runs"][0]["notes"] == [f"{Path(name).name} is damaged, and is left out."]
    assert len(reward_line(content)["value"]) == 10


@pytest.mark.parametrize("odd", [None, "text", -1, math.nan, 10**400, [None], {"a": []}])
def test_odd_values_in_the_bottleneck_are_passed_over(results, report, odd):
    document = dict.fromkeys([*BOTTLENECK, "nodes"], odd) | {"shares": {"players": odd, "network": 0.2}}
    write_log(our_run(results / "run"), "bottleneck.json", document)
    assert report()["runs"][0]["bottleneck"]["shares"] == {"players": 0, "network": 1}


def test_nan_and_infinity_become_gaps(results, report):
    values = [1, math.nan, math.inf, 4, -math.inf]
    write_events(results / "run" / "Ball", [(i, i, {REWARD: value}) for i, value in enumerate(values, 1)])
    content = report()
    line = reward_line(content)
    assert (line["value"], line["broken"]) == ([1, None, None, 4, None], [1, 2, 4])
    assert content["behaviors"][0]["rows"][0]["finals"] == [None]


@pytest.mark.parametrize("count", [MOST_POINTS + 1, 200_000])
def test_thinning_keeps_the_ends_the_spikes_and_the_faults(count):
    steps, values = np.arange(count, dtype=float), np.ones(count)
    values[[0, 77, 300, -1]] = -2, 500, np.nan, 3
    line = thin(Curve(steps, steps, values))
    assert len(line["step"]) == len(set(line["step"])) == MOST_POINTS
    assert (line["step"][0], line["value"][0], line["step"][-1], line["value"][-1]) == (0, -2, count - 1, 3)
    assert max(filter(None, line["high"])) == 500
    (broken,) = line["broken"]
    assert line["step"][broken - 1] < 300 <= line["step"][broken]
    assert set(thin(Curve(steps, steps, steps * 3 // count), stepped=True)["value"]) == {0, 1, 2}


def test_each_behavior_leads_with_what_measures_it(results, report):
    lesson = "Environment/Lesson Number/"
    extra = {REWARD: 0, "Environment/Group Cumulative Reward": 1, "Self-play/ELO": 1250}
    write_events(results / "a" / "Team%3A1", steady(extra=extra | {f"{lesson}wall": 2, f"{lesson}fixed": 0}))
    write_config(results / "a", {"behaviors": {"Team:1": {}}})
    for run in "ab":
        write_events(results / run / "Walker", steady())
    team, walker = report()["behaviors"]
    assert (team["name"], titles(team["scores"])) == ("Team:1", ["ELO", "Group reward"])
    assert team["rows"][0]["finals"] == [1250, 1]
    assert titles(team["main"]) == ["Speed (steps/s)", "Lesson: wall"]
    assert titles(team["more"]) == [REWARD, f"{lesson}fixed"]
    assert [row["run"] for row in walker["rows"]] == [0, 1]


def test_only_settings_that_matter_differ(results, report):
    first = {"Ball": {"lr": 0.1, "scale": 20, "memory": None}, "Other": {"lr": 1}}
    second = {"Ball": {"lr": 0.2, "scale": 20.0, "memory": {"size": 8}}}
    for name, behaviors in (("a", first), ("b", second)):
        write_config(our_run(results / name), {"behaviors": behaviors, "checkpoint_settings": {"run_id": name}})
    our_run(results / "c")
    rows = report()["settings"]
    assert [(row["group"], row["name"], row["values"]) for row in rows if row["differs"]] == [
        ("Ball", "lr", ["0.1", "0.2", None]),
        ("Ball", "memory.size", ["not set", "8", None]),
    ]
    assert "run_id" in json.dumps(rows)
