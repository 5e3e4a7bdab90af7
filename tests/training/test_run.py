"""One ordinary run, seen from the console, the results folder and the player."""

import json
import re
from statistics import fmean

import numpy as np
import onnxruntime
import pytest
import yaml

from fastagents import cli
from harness import Bench, behavior, files_under

CONFIG = {
    "behaviors": {"Prize": behavior(max_steps=3000, checkpoint_interval=700, keep_checkpoints=3)},
    "engine_settings": {"width": 320, "height": 200, "quality_level": 1, "time_scale": 3},
    "environment_parameters": {
        "prize": 2.0,
        "mass": {"sampler_type": "uniform", "sampler_parameters": {"min_value": 1, "max_value": 2}},
        "wind": {"sampler_type": "gaussian", "sampler_parameters": {"mean": 3, "st_dev": 0.5, "seed": 99}},
        "size": {"sampler_type": "multirangeuniform", "sampler_parameters": {"intervals": [[1, 2], [4, 5]]}},
    },
}
FLAGS = ("--seed", 7, "--time-scale", 8, "--capture-frame-rate", 30, "--num-areas", 2)
STEPS = list(range(500, 3001, 500))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("results")).learn(CONFIG, *FLAGS, scene="Prize", player=["--agents", 8])


def test_console_has_the_lines_that_scripts_wait_for(run):
    info, model = run.logged("INFO"), run.folder / "Prize" / f"Prize-{run.step('Prize')}.onnx"
    assert "Connected to Unity environment with package version 4.0.1 and communication version 1.5.0" in info
    assert "Connected new brain: Prize?team=0" in info
    assert "Parameter 'mass' is in lesson 'mass' and has value 'Uniform sampler: min=1.0, max=2.0'." in info
    assert "[INFO] Hyperparameters for behavior name Prize: \n\ttrainer_type:\tppo\n" in run.console
    assert f"[INFO] Exported {model}\n[INFO] Copied {model} to {run.folder / 'Prize.onnx'}.\n" in run.console
    assert [(line.step, line.training) for line in run.summaries("Prize")] == [(step, True) for step in STEPS]
    assert run.logged("WARNING") == []


def test_console_states_the_device_and_the_plan(run):
    assert "Device: cpu (as --torch-device asks)." in run.logged("INFO")
    assert re.search(r"Plan for .*: 1 player, 1 collector process, .* 1 intra-op thread .* Players pause", run.console)


def test_player_gets_the_seed_and_engine_settings_before_its_first_step(run):
    (handshake,) = run.account("handshake")
    assert (handshake["seed"], handshake["num_areas"]) == (7, 2)
    assert {entry["step"] for entry in run.account("engine") + run.account("parameter")} == {0}
    assert {key: value for entry in run.account("engine") for key, value in entry["settings"].items()} == {
        "width": 320,
        "height": 200,
        "quality_level": 1,
        "time_scale": 8,
        "target_frame_rate": -1,
        "capture_frame_rate": 30,
    }


def test_player_gets_every_kind_of_parameter(run):
    keys = ("value", "sampler", "seed", "numbers")
    assert {entry["name"]: [entry[key] for key in keys if key in entry] for entry in run.account("parameter")} == {
        "prize": [2],
        "mass": ["uniform", 8, [1, 2]],
        "wind": ["gaussian", 99, [3, 0.5]],
        "size": ["multirangeuniform", 9, [1, 2, 4, 5]],
    }
    assert set(run.returns()) == {0, 2}


def test_player_is_told_to_stop_just_after_max_steps(run):
    (end,) = run.account("end")
    assert end["reason"] == "stopped"
    assert 3000 < run.step("Prize") <= end["decisions"] < 3200


def test_first_summary_agrees_with_the_players_own_account(run):
    first = run.board("Prize").Histograms("Environment/Cumulative Reward_hist")[0].histogram_value
    assert 500 <= first.num < 550  # an episode is one step
    expected = fmean(run.returns()[: int(first.num)])
    assert run.summaries()[0].reward == pytest.approx(expected, abs=5e-4)
    assert run.scalars("Prize")["Environment/Cumulative Reward"][500] == pytest.approx(expected)


def test_tensorboard_has_the_tags_of_mlagents_and_the_games_own(run):
    scalars = run.scalars("Prize")
    assert scalars.keys() >= {
        *(f"Environment/{name}" for name in ("Cumulative Reward", "Episode Length", "Lesson Number/prize")),
        *(f"Policy/{name}" for name in ("Entropy", "Extrinsic Reward", "Extrinsic Value Estimate")),
        *(f"Policy/{name}" for name in ("Learning Rate", "Epsilon", "Beta")),
        *(f"Policy/{name}" for name in ("KL Divergence", "Clip Fraction", "Explained Variance")),
        "Losses/Policy Loss",
        "Losses/Value Loss",
    }
    assert all(list(series) == STEPS for series in scalars.values())
    assert scalars["Player/Episode Return"] == pytest.approx(scalars["Environment/Cumulative Reward"], abs=0.1)
    assert set(scalars["Environment/Episode Length"].values()) == {0}
    assert run.board("Prize").Tags()["tensors"] == ["Hyperparameters/text_summary", "Start/text_summary"]


def test_folder_holds_the_newest_checkpoints_and_nothing_else(run):
    steps = [entry["steps"] for entry in run.status()["Prize"]["checkpoints"]]
    assert [step // 100 for step in steps] == [21, 28, 30]
    files = files_under(run.folder)
    assert {re.sub(r"tfevents.*", "tfevents", name) for name in files} == {
        "Prize.onnx",
        "Prize-best.onnx",
        "configuration.yaml",
        "Prize/checkpoint.pt",
        "Prize/events.out.tfevents",
        *(f"Prize/Prize-{step}.{suffix}" for step in steps for suffix in ("pt", "onnx")),
        "run_logs/diagnosis.json",
        *(f"run_logs/{name}" for name in ("Player-0.log", "bottleneck.json", "timers.json", "training_status.json")),
    }
    assert files["Prize.onnx"] == files[f"Prize/Prize-{steps[-1]}.onnx"]
    assert files["Prize/checkpoint.pt"] == files[f"Prize/Prize-{steps[-1]}.pt"]


def test_status_and_timers_have_the_layout_of_mlagents(run):
    status, step = run.status(), run.step("Prize")
    final = status["Prize"]["final_checkpoint"]
    assert (final["steps"], final["file_path"]) == (step, str(run.folder / "Prize.onnx"))
    assert final["auxillary_file_paths"] == [str(run.folder / "Prize" / f"Prize-{step}.pt")]
    assert 1.5 < final["reward"] <= 2
    assert status["prize"] == {"lesson_num": 0}
    assert status["metadata"].keys() == {"stats_format_version", "mlagents_version", "torch_version"}

    timers = json.loads((run.folder / "run_logs" / "timers.json").read_bytes())
    assert timers["gauges"]["Prize.Step.mean"] == {"value": 3000, "min": 500, "max": 3000, "count": 6}
    assert timers["gauges"]["Prize.Environment.CumulativeReward.mean"]["count"] == 6
    assert all(isinstance(value, str) for value in timers["metadata"].values())


def test_checkpoint_has_the_keys_of_mlagents_and_one_more(run):
    keys = {"Policy", "global_step", "Optimizer:critic", "Optimizer:value_optimizer"}
    checkpoint = run.checkpoint("Prize")
    assert checkpoint.keys() == keys | {"fastagents"}
    assert checkpoint["fastagents"]["format_version"] == 1


def test_saved_configuration_is_a_config_that_resolves_to_itself(run, capsys):
    path = run.folder / "configuration.yaml"
    saved = yaml.safe_load(path.read_bytes())
    assert saved["engine_settings"]["time_scale"] == 8
    assert "fastagents" not in saved
    assert cli.main(["check", str(path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == saved


def test_exported_model_has_learnt_the_task(run):
    model = onnxruntime.InferenceSession(str(run.folder / "Prize.onnx"))
    feed = {"obs_0": np.eye(3, dtype=np.float32), "action_masks": np.ones((3, 3), np.float32)}
    assert model.run(["deterministic_discrete_actions"], feed)[0].tolist() == [[0], [1], [2]]


def test_the_same_seed_repeats_the_run_exactly(run, tmp_path):
    again = Bench(tmp_path).learn(CONFIG, *FLAGS, scene="Prize", player=["--agents", 8])
    assert again.summaries() == run.summaries()
    first, second = run.scalars("Prize"), again.scalars("Prize")
    assert [tag for tag in first if first[tag] != second[tag] and not tag.startswith("Speed/")] == []
    assert (again.folder / "Prize.onnx").read_bytes() == (run.folder / "Prize.onnx").read_bytes()
