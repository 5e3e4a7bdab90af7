"""The window's engine-free half, driving real runs of fastagents-learn."""

import contextlib
import re
import shutil
import sysconfig
from pathlib import Path

import onnx
import pytest

from fastagents_comms.errors import UserError
from fastagents_comms.ports import free_loopback_addresses

CONFIG = "behaviors:\n  Roller:\n    max_steps: 1e9\n    summary_freq: 500\n"


def free_port():
    for port in range(8100, 8200):
        with contextlib.suppress(UserError):
            free_loopback_addresses(port)
            return port
    pytest.fail("ports 8100 to 8199 are all taken")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unity") / "My Gäme"
    folder.mkdir()
    (folder / "roller.yaml").write_text(CONFIG)
    return folder


@pytest.fixture(scope="module")
def seen(probe, project):
    trainer = shutil.which("fastagents-learn", path=sysconfig.get_path("scripts"))
    if trainer is None:
        pytest.skip("fastagents-learn is not installed in this environment")
    return probe("train", trainer, project, f"--demo --base-port {free_port()}")


def test_the_schema_comes_from_the_installed_trainer(seen):
    assert {"ppo", "sac"} <= set(seen["trainers"])


def test_a_run_is_found_again_and_reports(seen, project):
    run = seen["training"]
    assert run["IsRunning"]
    assert run["Status"].startswith("Training with 1 player.")
    assert run["Behaviors"][0]["Steps"].endswith(" of 1,000,000,000 steps")
    assert Path(run["RunFolder"]) == project / "results" / "Ann's run & $co é"


def test_stopping_saves_a_model_that_reaches_the_assets(seen, project):
    assert (seen["stopped"]["Status"], seen["stopped"]["HasFailed"]) == ("Stopped and saved.", False)
    assert "Roller" in seen["stopped"]["LogTail"]
    assert "continuous_actions" in [output.name for output in onnx.load(project / seen["asset"]).graph.output]


def test_the_models_are_scored_before_one_is_assigned(seen):
    assert not seen["evaluated"]["HasFailed"], seen["evaluated"]["Log"]
    latest = seen["evaluated"]["Scores"][0]
    assert (latest["Behavior"], latest["Model"]) == ("Roller", seen["stopped"]["Behaviors"][0]["Model"])
    figures = re.match(r"Roller.onnx earns (\S+) \(probably (\S+) to (\S+)\) over 100 episodes", latest["Summary"])
    mean, low, high = map(float, figures.groups())
    assert -2 < low < mean < high < 1


def test_an_evaluation_without_scores_says_why(seen):
    assert (seen["cancelled"]["Status"], seen["cancelled"]["Scores"]) == ("The evaluation was cancelled.", [])
    assert seen["no such run"]["HasFailed"]
    assert "gone" in seen["no such run"]["Log"]


def test_a_refused_start_shows_why_and_not_the_earlier_run(seen):
    assert "did not start" in seen["taken"]["Status"]
    assert seen["taken"]["Behaviors"] is None
    assert "--resume" in seen["taken"]["LogTail"]
    assert seen["bad flag"]["HasFailed"]
    assert "--no-such-flag" in seen["bad flag"]["LogTail"]


def test_quitting_the_editor_right_after_the_start_stops_the_run(seen):
    assert (seen["quit"]["IsRunning"], seen["quit"]["HasFailed"]) == (False, False)


def test_a_killed_run_is_not_called_saved(seen):
    assert "without saving" in seen["killed"]["Status"]
