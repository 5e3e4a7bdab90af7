"""Runs that differ only in their seed are grouped, and shown as a mean with a band."""

import math

import pytest

from commands.report.made_runs import (
    column,
    differing_settings,
    our_run,
    peer_run,
    reward_lines,
    seeded_run,
    write_config,
)
from fastagents.commands.report.downsampling import MOST_POINTS
from fastagents.commands.report.seed_groups import mean_line


def group_line(content, axis):
    (line,) = (line for line in reward_lines(content) if "group" in line and axis in line)
    return line


def test_a_group_has_the_mean_and_range_of_its_runs(results, report):
    seeded_run(results / "ppo-10", 11, [0, 2, 4])
    seeded_run(results / "fast", 11, [9, 9, 9], lr=0.5)
    seeded_run(results / "ppo-11", 22, [2, 6, 8], every_s=4)
    content = report("ppo-10", "fast", "ppo-11")
    assert content["groups"] == [{"label": "ppo-*", "runs": [0, 2]}]
    by_step = group_line(content, "step")
    assert (by_step["value"], by_step["low"], by_step["high"]) == ([1, 4, 6], [0, 2, 4], [2, 6, 8])
    by_time = group_line(content, "seconds")  # the runs have summaries at 5, 7 and 9 s, and at 7, 11 and 15 s
    assert by_time["seconds"] == [5, 7, 9, 11, 15]
    assert (by_time["value"], by_time["runs"]) == ([0, 2, 4, 6, 8], [1, 2, 2, 1, 1])
    assert column(content, "Seed") == ["mean of 2", "11", "22", "11"]
    assert column(content, "Reward", "last summary") == [6, 4, 8, 9]
    assert column(content, "Reward", "last summary", part="range")[0] == [4, 8]
    assert ("env_settings", "seed", "11", "11", "22") in differing_settings(content)


def test_a_run_does_not_count_where_it_has_ended_or_is_not_finite(results, report):
    seeded_run(results / "first", 1, [1, math.nan, 1, 1])
    seeded_run(results / "second", 2, [3, 3, 3])
    content = report()
    line = group_line(content, "step")
    assert (line["value"], line["runs"], line["broken"]) == ([2, 3, 2, 1], [2, 1, 2, 1], [1])
    assert content["groups"][0]["label"] == "first and second"


@pytest.mark.parametrize(
    ("make", "seed", "rate", "groups"),
    [(our_run, 2, 0.1, 1), (our_run, 1, 0.1, 0), (our_run, 2, 0.2, 0), (peer_run, 2, 0.1, 0)],
    ids=["other seed", "same seed", "other setting", "other trainer"],
)
def test_only_runs_that_differ_in_nothing_but_the_seed_are_grouped(results, report, make, seed, rate, groups):
    write_config(our_run(results / "a"), {"behaviors": {"Ball": {"lr": 0.1}}, "env_settings": {"seed": 1}})
    write_config(make(results / "b"), {"behaviors": {"Ball": {"lr": rate}}, "env_settings": {"seed": seed}})
    assert len(report()["groups"]) == groups


def test_runs_without_a_configuration_are_not_grouped(results, report):
    our_run(results / "a")
    our_run(results / "b")
    assert report()["groups"] == []


def test_the_seeds_that_mlagents_learn_draws_for_samplers_do_not_part_a_group(results, report):
    for seed in (17, 4242):
        sampler = {"sampler_parameters": {"seed": seed, "value": 1}}
        config = {"env_settings": {"seed": -1, "num_envs": 1}, "environment_parameters": {"mass": sampler}}
        write_config(peer_run(results / f"run{seed}"), config)
    assert report()["groups"] == [{"label": "run*", "runs": [0, 1]}]


def test_a_lesson_holds_until_the_next_and_a_long_mean_is_downsampled():
    lines = [{"step": list(range(first, 2000, 4)), "value": [0] * 250 + [1] * 250, "broken": []} for first in (0, 2)]
    line = mean_line(lines, "step", stepped=True)
    assert (len(line["step"]), line["step"][0], line["step"][-1]) == (MOST_POINTS, 0, 1998)
    assert {0, 1} <= set(line["value"]) <= {0, 0.5, 1}
