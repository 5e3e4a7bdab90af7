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
    blocks,
    column,
    differing_settings,
    our_run,
    peer_run,
    reward_lines,
    speed_lines,
    steady,
    warnings,
    write_config,
    write_events,
    write_log,
)
from fastagents.commands.report.downsampling import MOST_POINTS, downsample
from fastagents.commands.report.history import Curve


def titles(plots):
    return [plot["title"] for plot in plots]


def reward_line(content):
    return reward_lines(content)[0]


def time_cards(content):
    return blocks(content, "Where the time went")[0]["cards"]


def badges(content):
    return [row["badges"] for row in blocks(content, "Ball")[0]["rows"]]


def test_both_trainers_are_timed_by_the_clock(results, report):
    our_run(results / "ours")
    peer_run(results / "peer")
    content = report()
    assert (column(content, "Trainer"), badges(content)) == (["fastagents", "mlagents-learn"], [[], []])
    assert (column(content, "Steps a second"), column(content, "Time")) == ([500, 100], [20, 100])
    assert column(content, "Time", part="note") == ["without start-up"] * 2
    assert column(content, "Reward", "last summary") == [10, 10]
    assert column(content, "Reward", "mean of last tenth") == [9.5, 9.5]
    assert titles(blocks(content, "Ball")[2]["plots"]) == ["Speed (steps/s)", "Policy loss"]
    assert [set(line["value"]) for line in speed_lines(content)] == [{510}, {100}]


def test_time_counts_the_start_up_of_every_start_and_each_seed_is_named(results, report):
    write_events(results / "run" / "Ball", steady(3), seed=7, startup_s=4)
    write_events(results / "run" / "Ball", [(4000, 902, {REWARD: 1})], opened=900, seed=0, startup_s=5)
    content = report()
    assert reward_line(content)["seconds"] == [6, 8, 10, 17]
    assert (column(content, "Time"), column(content, "Time", part="note")) == ([17], [""])
    assert column(content, "Seed") == ["7, then 0"]


@pytest.mark.parametrize(("seed", "shown"), [(-1, "not recorded"), (0, "0")])
def test_start_and_seed_of_mlagents_learn_come_from_its_other_files(results, report, seed, shown):
    run = peer_run(results / "peer")
    write_config(run, {"env_settings": {"seed": seed}})
    times = {"start_time_seconds": str(START - 8), "end_time_seconds": str(START + 100)}
    write_log(run, "timers.json", {"metadata": times})
    content = report()
    assert (column(content, "Time"), column(content, "Time", part="note")) == ([107.5], [""])
    assert column(content, "Seed") == [shown]
    write_events(run / "Ball", [(11000, 5002, {REWARD: 1})], opened=5000)  # timers.json is of the start before
    assert column(report(), "Time", part="note") == ["without start-up"]


def test_the_closing_speed_is_used_only_where_it_is_that_of_one_behavior(results, report):
    run = our_run(results / "run")
    write_log(run, "bottleneck.json", BOTTLENECK | {"steps_per_s": 490.0})
    assert column(report(), "Steps a second") == [490]
    our_run(run, behavior="Other")
    write_log(run, "bottleneck.json", BOTTLENECK | {"steps_per_s": 980.0})
    assert column(report(), "Steps a second") == [500]


def test_where_the_time_went(results, report):
    our_run(results / "ours")
    peer_run(results / "peer")
    write_log(results / "peer", "bottleneck.json", BOTTLENECK)  # left by an earlier turn of fastagents
    ours, peer = time_cards(report())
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
    bottleneck = time_cards(report())[0]
    assert bottleneck["shares"] == {"players": 0.75, "collection": 0, "learning": 0.25}
    assert "overlap in time" in bottleneck["facts"][-1]


def test_each_machine_of_a_cluster_is_listed(results, report):
    node = {"name": "attic", "players": 8, "lost": False, "steps_per_s": 2500.4, "network_share": 0.25}
    write_log(our_run(results / "run"), "bottleneck.json", BOTTLENECK | {"nodes": [node]})
    assert time_cards(report())[0]["nodes"] == [
        {"name": "attic", "lost": False, "facts": ["8 players", "2,500 steps/s", "network 25%"]}
    ]


def test_a_resume_drops_the_repeated_steps_and_the_pause(results, report):
    run = peer_run(results / "run")
    again = [(step, 5000 + seconds, {REWARD: -1, SPEED: 1}) for step, seconds in ((9000, 3), (10000, 4), (11000, 5))]
    write_events(run / "Ball", again, opened=5000)
    write_events(run / "Ball", [], opened=9000)
    content = report()
    line = reward_line(content)
    assert line["value"] == [1, 2, 3, 4, 5, 6, 7, 8, -1, -1, -1]
    assert line["seconds"][-4:] == [80, 83, 84, 85]
    assert line["resumes"] == [{"step": 8000, "seconds": 80}]
    assert column(content, "Steps a second") == [(7000 + 2000) / (70 + 2)]
    assert column(content, "Trainer") == ["fastagents and mlagents-learn"]
    assert (badges(content), time_cards(content)) == (
        [["resumed", "unfinished"]],
        ["This is recorded when a run ends."],
    )


def test_a_fresh_start_replaces_events_that_were_left(results, report):
    write_events(results / "run" / "Ball", steady())
    write_events(results / "run" / "Ball", [(1000, 507, {REWARD: 3})], opened=500)
    content = report()
    assert reward_line(content) == {"run": 0, "resumes": [], "step": [1000], "seconds": [7], "value": [3], "broken": []}
    assert column(content, "Steps a second") == [None]


def test_neither_a_clock_set_back_nor_a_burst_of_summaries_bends_the_speed(results, report):
    times = [10, 10.001, 12, -3588, -3586]
    write_events(results / "run" / "Ball", [(100 * i, time, {REWARD: 1}) for i, time in enumerate(times, 1)])
    content = report()
    assert reward_line(content)["seconds"] == [10, 10, 12, 12, 14]
    assert speed_lines(content)[0]["value"] == [100, 150, 100]


@pytest.mark.parametrize("cut", [1, 10, 58])
def test_half_a_record_at_the_end_is_a_run_that_is_still_going(results, report, cut):
    path = write_events(results / "run" / "Ball", steady())
    path.write_bytes(path.read_bytes()[:-cut])
    content = report()
    assert reward_line(content)["value"] == list(range(1, 10))
    assert (badges(content), warnings(content)) == ([["unfinished"]], [])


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
    ((_, note),) = warnings(content)
    assert "is damaged" in note
    assert f"[WARNING] run: {note}" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["configuration.yaml", "run_logs/timers.json", "run_logs/bottleneck.json"])
@pytest.mark.parametrize("data", [b"", b'{"a": ', b"\xff\x00\x80", b"[1]", b"a: &a {b: *a}", b"a: 2020-99-99"])
def test_a_damaged_document_is_noted(results, report, name, data):
    (our_run(results / "run") / name).write_bytes(data)
    content = report()
    assert warnings(content) == [(0, f"{Path(name).name} is damaged, and is left out.")]
    assert len(reward_line(content)["value"]) == 10


def test_findings_are_shown_with_their_run_and_odd_ones_are_noted(results, report):
    finding = {"kind": "same_reward", "behavior": "Ball", "step": 40000, "evidence": "Seen.", "advice": "Try."}
    write_log(our_run(results / "a"), "diagnosis.json", {"findings": [None]})
    write_log(our_run(results / "b"), "diagnosis.json", {"findings": [finding]})
    content = report()
    assert blocks(content, "Diagnosis")[0]["items"] == [
        {"text": "Ball at step 40,000: Seen.", "advice": "Try.", "run": 1}
    ]
    assert warnings(content) == [(0, "diagnosis.json is damaged, and is left out.")]


@pytest.mark.parametrize("odd", [None, "text", -1, math.nan, 10**400, [None], {"a": []}])
def test_odd_values_in_the_bottleneck_are_passed_over(results, report, odd):
    document = dict.fromkeys([*BOTTLENECK, "nodes"], odd) | {"shares": {"players": odd, "network": 0.2}}
    write_log(our_run(results / "run"), "bottleneck.json", document)
    assert time_cards(report())[0]["shares"] == {"players": 0, "network": 1}


def test_nan_and_infinity_become_gaps(results, report):
    values = [1, math.nan, math.inf, 4, -math.inf]
    write_events(results / "run" / "Ball", [(i, i, {REWARD: value}) for i, value in enumerate(values, 1)])
    content = report()
    line = reward_line(content)
    assert (line["value"], line["broken"]) == ([1, None, None, 4, None], [1, 2, 4])
    assert column(content, "Reward", "last summary") == column(content, "Reward", "mean of last tenth") == [None]


@pytest.mark.parametrize("count", [MOST_POINTS + 1, 200_000])
def test_downsampling_keeps_the_ends_the_spikes_and_the_faults(count):
    steps, values = np.arange(count, dtype=float), np.ones(count)
    values[[0, 77, 300, -1]] = -2, 500, np.nan, 3
    line = downsample(Curve(steps, steps, values))
    assert len(line["step"]) == len(set(line["step"])) == MOST_POINTS
    assert (line["step"][0], line["value"][0], line["step"][-1], line["value"][-1]) == (0, -2, count - 1, 3)
    assert max(filter(None, line["high"])) == 500
    assert sum(line["summaries"]) == count - 1
    (broken,) = line["broken"]
    assert line["step"][broken - 1] < 300 <= line["step"][broken]
    assert set(downsample(Curve(steps, steps, steps * 3 // count), stepped=True)["value"]) == {0, 1, 2}


def test_each_behavior_leads_with_what_measures_it(results, report):
    lesson = "Environment/Lesson Number/"
    extra = {REWARD: 0, "Environment/Group Cumulative Reward": 1, "Self-play/ELO": 1250}
    write_events(results / "a" / "Team%3A1", steady(extra=extra | {f"{lesson}wall": 2, f"{lesson}fixed": 0}))
    write_config(results / "a", {"behaviors": {"Team:1": {}}})
    for run in "ab":
        write_events(results / run / "Walker", steady())
    content = report()
    table, scores, main, other = blocks(content, "Team:1")
    assert titles(scores["plots"]) == ["ELO", "Group reward"]
    assert [cell["value"] for cell in table["rows"][0]["cells"][-3:]] == [1250, 1, 1]
    assert titles(main["plots"]) == ["Speed (steps/s)", "Lesson: wall"]
    assert titles(other["blocks"][0]["plots"]) == [REWARD, f"{lesson}fixed"]
    assert [row["run"] for row in blocks(content, "Walker")[0]["rows"]] == [0, 1]


def test_only_settings_that_matter_differ(results, report):
    first = {"Ball": {"lr": 0.1, "scale": 20, "memory": None}, "Other": {"lr": 1}}
    second = {"Ball": {"lr": 0.2, "scale": 20.0, "memory": {"size": 8}}}
    for name, behaviors in (("a", first), ("b", second)):
        write_config(our_run(results / name), {"behaviors": behaviors, "checkpoint_settings": {"run_id": name}})
    our_run(results / "c")
    content = report()
    assert differing_settings(content) == [
        ("behaviors", "names", "Ball, Other", "Ball", None),
        ("Ball", "lr", "0.1", "0.2", None),
        ("Ball", "memory.size", "not set", "8", None),
    ]
    assert "run_id" in json.dumps(blocks(content, "Settings that differ")[1])


def test_a_renamed_behavior_differs_and_is_still_compared(results, report):
    for name, behavior, rate in (("a", "Ball", 0.1), ("b", "Sphere", 0.2)):
        behaviors = {behavior: {"lr": rate, "epochs": 3}, "Wall": {"lr": 1}}
        write_config(our_run(results / name, behavior), {"behaviors": behaviors})
    assert differing_settings(report()) == [
        ("behaviors", "names", "Ball, Wall", "Sphere, Wall"),
        ("Ball / Sphere", "lr", "0.1", "0.2"),
    ]
