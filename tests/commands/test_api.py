"""`fastagents.train`."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import yaml

import fastagents
from fastagents.config import load
from fastagents.config.changes import command_for
from harness import PATIENCE_S, free_ports, is_alive, posix_only, wait_until

TWO = {"behaviors": {"A": {"trainer_type": "sac", "max_steps": 5}, "B": {"time_horizon": 7}}}
SCRIPT = """
import sys, fastagents
try:
    fastagents.train(demo=True, run_id="run", max_steps=10**8, summary_freq=500, base_port=int(sys.argv[1]))
except KeyboardInterrupt:
    print("interrupted")
"""


def options(config, **overrides):
    return load(command_for(config, overrides)).options


def test_overrides_reach_flags_sections_and_every_behavior(tmp_path):
    path = tmp_path / "two.yaml"
    path.write_text(yaml.safe_dump(TWO))
    overrides = {
        "env": Path("Game"),
        "env_args": ["--level", 3],
        "num_envs": np.int64(3),
        "sync": False,
        "run_id": None,
        "overlap": True,
        "learning_rate": np.float64(1e-4),
        "hidden_units": 17,
        "behaviors": {"B": {"max_steps": 9}},
        "environment_parameters": {"mass": {"curriculum": [{"name": "Only", "value": 2.0}]}},
    }
    made = options(path, **overrides)
    a, b = made.behaviors.values()
    env = made.env_settings
    assert (env.env_path, env.env_args, env.num_envs, made.fastagents.pacing) == (
        "Game",
        ("--level", "3"),
        3,
        "overlap",
    )
    assert (a.trainer_type, a.max_steps, b.trainer_type, b.max_steps, b.time_horizon) == ("sac", 5, "ppo", 9, 7)
    assert {(s.hyperparameters.learning_rate, s.network_settings.hidden_units) for s in (a, b)} == {(1e-4, 17)}
    assert made.environment_parameters["mass"].curriculum[0].value.value == 2
    assert (made.default_settings, made.checkpoint_settings.run_id) == (None, "ppo")
    assert options(TWO, **overrides) == made


def test_without_behaviors_a_setting_becomes_the_default():
    assert options(None, batch_size=8).default_settings.hyperparameters.batch_size == 8


@pytest.mark.parametrize(
    ("config", "overrides", "words"),
    [
        (TWO, {"learning_rat": 1}, "Did you mean learning_rate?"),
        (TWO, {"num_envs": 0}, "the argument num_envs: '0' is out of range"),
        (TWO, {"beta": 0.1}, "the argument beta: behaviors.A.hyperparameters.beta: this is a hyperparameter of ppo"),
        (TWO, {"behaviors": {"A": {"max_step": 1}}}, "the argument behaviors: behaviors.A.max_step: unknown key"),
        (TWO, {"seed": print}, "cannot be a setting"),
        ({"behavior": {}}, {}, "the config: behavior: unknown key"),
        (7, {}, "The config has the type int"),
        ("missing.yaml", {}, "missing.yaml"),
        (TWO, {"env": "missing-build"}, "missing-build"),
    ],
)
def test_bad_input_raises_with_its_cause(config, overrides, words, tmp_path):
    with pytest.raises(fastagents.TrainingError) as raised:
        fastagents.train(config, results_dir=tmp_path, **overrides)
    assert words in str(raised.value)


def test_it_trains_and_returns_what_the_folder_holds(tmp_path, capsys):
    start = {"demo": True, "results_dir": tmp_path, "base_port": free_ports(), "summary_freq": 1000}
    results = fastagents.train(**start, max_steps=3000)
    roller = results.behaviors["Roller"]
    rewards = roller.stats["Environment/Cumulative Reward"]
    assert (results.folder, results.finished) == (tmp_path / "demo", True)
    assert (roller.model, roller.elo) == (tmp_path / "demo" / "Roller.onnx", None)
    assert roller.steps > 3000
    assert roller.reward == rewards[3000]
    assert f"Mean Reward: {roller.reward:.3f}" in capsys.readouterr().out
    assert results.bottleneck["steps_per_s"] > 0

    again = fastagents.train(**start, max_steps=3000, resume=True, quiet=True).behaviors["Roller"]
    assert (again.steps, again.reward, again.model) == (roller.steps, roller.reward, roller.model)
    assert capsys.readouterr().out == ""


@posix_only
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_when_only_the_caller_is_interrupted_or_killed_the_run_saves_and_ends(how, tmp_path):
    """That is what a notebook's buttons do. The script has no `__main__` guard."""
    (tmp_path / "torch.py").write_text("raise ImportError('the working folder is not on the path of the caller')")
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools" / "sweep.py").write_text(
        f"import signal; signal.signal(2, signal.default_int_handler)\n{SCRIPT}"
    )
    command = [sys.executable, "tools/sweep.py", str(free_ports())]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as caller:
        assert any("Step: " in line for line in caller.stdout)
        family = psutil.Process(caller.pid).children(recursive=True)
        caller.send_signal(getattr(signal, how))
        rest, _ = caller.communicate(timeout=PATIENCE_S)
    wait_until(lambda: not any(map(is_alive, family)), "the run to end")
    assert (tmp_path / "results" / "run" / "Roller.onnx").is_file()
    assert rest.endswith("interrupted\n") == (how == "SIGINT")


def test_a_callback_sees_only_this_runs_progress_and_stops_it(tmp_path):
    (logs := tmp_path / "run" / "run_logs").mkdir(parents=True)
    (logs / "progress.json").write_text('{"state": "finished", "behaviors": [{"step": 999999}]}')
    seen = []

    def callback(progress):
        seen.append(progress["state"])
        return any(behavior["step"] > 500 for behavior in progress["behaviors"])

    place = {"results_dir": tmp_path, "run_id": "run", "base_port": free_ports(), "torch_threads": 1}
    results = fastagents.train(demo=True, max_steps=10**8, callback=callback, quiet=True, **place)
    assert (results.finished, seen[-1], "finished" in seen) == (False, "stopped", False)
    assert results.behaviors["Roller"].steps > 500
    assert results.behaviors["Roller"].model.is_file()
