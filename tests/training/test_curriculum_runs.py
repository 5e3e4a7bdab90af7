"""Lessons that change while the scene Prize is learnt. It has 16 agents, and each decision is an episode."""

import re
import shutil
from statistics import fmean

import pytest

from harness import Bench, behavior


def lesson(name, value, **criteria):
    return {"name": name, "value": value} | (
        {"completion_criteria": {"behavior": "Prize", **criteria}} if criteria else {}
    )


def config(max_steps):
    prize = [
        lesson("small", 1, threshold=0.7, min_lesson_length=200),
        lesson("large", 5, threshold=9),
        lesson("end", 9),
    ]
    wall = [lesson("low", 0, measure="progress", threshold=0.8, require_reset=True), lesson("high", 4)]
    return {
        "behaviors": {"Prize": behavior(max_steps=max_steps)},
        "environment_parameters": {"prize": {"curriculum": prize}, "wall": {"curriculum": wall}},
    }


def arrival(run, name, value):
    """The player's step at which a parameter first had this value."""
    return next(e["step"] for e in run.account("parameter") if (e["name"], e["value"]) == (name, value))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("curricula")).learn(config(4000), scene="Prize")


def test_a_reward_lesson_ends_when_the_recent_returns_pass_the_threshold(run):
    returns = run.returns()
    passed = next(end for end in range(200, len(returns), 16) if fmean(returns[end - 200 : end]) > 0.75)
    switch = 16 * (arrival(run, "prize", 5) - 2)
    assert fmean(returns[switch - 200 : switch]) > 0.65
    assert switch < passed + 100
    assert set(returns[:switch]) == {0, 1}
    assert set(returns[switch + 48 :]) == {0, 5}


def test_a_progress_lesson_ends_at_its_share_of_max_steps_and_only_it_resets(run):
    step = arrival(run, "wall", 4)
    assert 3200 < 16 * step < 3300
    assert [entry["step"] for entry in run.account("reset")] == [step]


def test_console_and_tensorboard_follow_the_lessons(run):
    info = run.logged("INFO")
    assert "Parameter 'prize' is in lesson 'small' and has value 'Float: value=1'." in info
    assert "Parameter 'wall' is in lesson 'high' and has value 'Float: value=4'." in info
    prize, wall = ([text for text in info if text.startswith(f"Curriculum '{name}'")] for name in ("prize", "wall"))
    assert len(prize) == len(wall) == len(run.summaries())
    assert re.fullmatch(r"Curriculum 'prize': lesson 'small' \(1 of 3\), reward 0\.\d{3}, threshold 0\.7\.", prize[0])
    assert re.fullmatch(r"Curriculum 'wall': lesson 'low' \(1 of 2\), progress 0\.1[23]\d, threshold 0\.8\.", wall[0])
    assert wall[-1] == "Curriculum 'wall': lesson 'high' (2 of 2)."
    assert list(run.scalars("Prize")["Environment/Lesson Number/wall"].values()) == [0] * 6 + [1] * 2


@pytest.mark.parametrize(
    ("flags", "run_id", "max_steps", "values"),
    [(["--resume"], "run", 4100, [5, 4]), (["--initialize-from", "run"], "next", 100, [1, 0])],
    ids=["resume", "initialize-from"],
)
def test_only_resume_restores_the_lessons(run, bench, flags, run_id, max_steps, values):
    shutil.copytree(run.folder, bench.results / "run")
    later = bench.learn(config(max_steps), *flags, scene="Prize", run_id=run_id)
    assert [entry["value"] for entry in later.account("parameter") if entry["step"] == 0] == values
