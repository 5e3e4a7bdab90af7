"""How the edits of a config are worded."""

import pytest

from fastagents.config import load, parse_flags
from fastagents.config.changes import command_for
from fastagents.config.differences import differences
from fastagents.training.carrying_on import how_to_carry_on
from fastagents_comms.errors import UserError


def lessons(threshold):
    criteria = {"behavior": "B", "threshold": threshold}
    return {"curriculum": [{"name": "a", "value": 1, "completion_criteria": criteria}, {"name": "b", "value": 2}]}


def uniform(**parameters):
    return {"sampler_type": "uniform", "sampler_parameters": parameters}


@pytest.mark.parametrize(
    ("before", "now", "lines"),
    [
        (1, 1.0, []),
        (uniform(seed=4), uniform(), []),
        (1, uniform(), ["x was 1 and is now Uniform sampler: min=0.0, max=1.0"]),
        (1, lessons(1), ["x was 1 and is now a curriculum"]),
        (lessons(1), lessons(2), ["x.lesson 0.completion_criteria.threshold was 1 and is now 2"]),
    ],
)
def test_parameters_are_compared_as_they_were_written(before, now, lines):
    configs = ({"behaviors": {"B": {}}, "environment_parameters": {"x": value}} for value in (before, now))
    old, new = (load(command_for(config, {})).options.environment_parameters for config in configs)
    assert [one.describe() for one in differences(old, new)] == lines


def test_the_command_that_carries_on_keeps_the_flags_and_takes_a_free_run_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "results" / "bot-3").mkdir(parents=True)
    flags = ["--run-id", "bot-2", "--resume", "--sync", "--no-graphics", "--seed", "-1"]
    text = how_to_carry_on(load(parse_flags(flags)).options)
    assert text.replace('"', "").endswith(
        "\n    fastagents-learn --seed=-1 --no-graphics --sync --run-id bot-4 --initialize-from bot-2"
    )
    text = how_to_carry_on(load(command_for(None, {"run_id": "bot", "resume": True})).options)
    assert text == "train with run_id='bot-2' and initialize_from='bot', and without resume."


def test_changes_that_cannot_be_read_are_refused_before_the_game_starts():
    with pytest.raises(UserError, match=r"--changes.*'Rays 3' cannot be read"):
        load(parse_flags(["--changes", "Rays 3"]))
