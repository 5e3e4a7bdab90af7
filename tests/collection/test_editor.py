"""Training in the editor, which the user starts and stops."""

import contextlib
import json
import subprocess
from statistics import fmean

import pytest
import yaml

from fastagents.demo import player_command
from fastagents_comms.errors import UserError
from fastagents_comms.ports import EDITOR_PORT, free_loopback_addresses
from harness import PATIENCE_S, behavior, player_environment, wait_until

LISTENING = "[INFO] Listening on port 5004. Start training by pressing the Play button in the Unity Editor."


def press_play(running, *arguments):
    """Returns the editor's exit status."""
    command = [*player_command(), "--scene", "scenes:Pick", "--account", running.run.account_file, *arguments]
    return subprocess.run(command, env=player_environment(), capture_output=True, timeout=PATIENCE_S).returncode


def shows_no_player(path):
    with contextlib.suppress(PermissionError):  # Windows, while the file is being replaced
        progress = json.loads(path.read_bytes())
        return (progress["state"], progress["players"]) == ("waiting", 0)
    return False


def test_training_follows_edits_and_goes_on_when_play_is_stopped_or_the_editor_crashes(bench):
    try:
        free_loopback_addresses(EDITOR_PORT)
    except UserError:
        pytest.skip("the editor's port is in use on this machine")
    config = {"behaviors": {"Pick": behavior(max_steps=4000)}, "environment_parameters": {"mass": 3}}
    with bench.start(config, "--max-lifetime-restarts", 0, scene=None) as running:
        running.wait_for(LISTENING)
        assert press_play(running, "--fault", "quit", "--fault-at", "160") == 0
        running.wait_for(LISTENING, 2)
        running.wait_for("Copied")
        assert (running.run.folder / "Pick.onnx").is_file()  # to try out before the next Play
        first_session = len(running.run.returns())

        file = bench.folder / "config-1.yaml"
        file.write_text(file.read_text().replace("max_steps", "max_stpes"))
        assert press_play(running, "--scene", "scenes:PickGrown") == 0
        running.wait_for(LISTENING, 3)

        assert press_play(running, "--fault", "crash", "--fault-at", "20") == 70
        running.wait_for("[WARNING] The editor crashed or was killed.")
        progress = running.run.folder / "run_logs" / "progress.json"
        wait_until(lambda: shows_no_player(progress), "the progress to show it")
        edits = {"max_steps": 4500, "hyperparameters": {"learning_rate": 0.002, "batch_size": 32}}
        config = {"behaviors": {"Pick": behavior(**edits)}, "environment_parameters": {"drag": 5}}
        file.write_text(yaml.safe_dump(config | {"engine_settings": {"time_scale": 2}}))
        assert press_play(running) == 0
        run = running.finish()
    assert run.code == 0, run.console
    assert [end["reason"] for end in run.account("end")] == ["quit", "stopped", "stopped"]
    assert [(entry["name"], entry["step"]) for entry in run.account("parameter")] == [("mass", 0)] * 3 + [("drag", 0)]
    assert [one["settings"] for one in run.account("engine") if "time_scale" in one["settings"]][-1]["time_scale"] == 2
    assert [entry["steps"] for entry in run.status()["Pick"]["checkpoints"]] == [run.step("Pick")]
    assert run.console.count("Connected new brain") == 1
    assert [line.step for line in run.summaries()] == list(range(500, 4501, 500))
    assert fmean(run.returns()[first_session:][:200]) > 0.75

    mistake, changed_game, _, _, unused = run.logged("WARNING")
    assert "max_stpes" in mistake and mistake.endswith("The run goes on with the config as it was.")
    assert "since the last Play, the sensors were 'vector' (3) and are now 'vector' (4)" in changed_game
    assert changed_game.endswith("--run-id run-2 --initialize-from run")
    assert unused.splitlines()[1:-1] == ["  Pick.hyperparameters.batch_size was 64 and is now 32"]
    (applied,) = (text for text in run.logged("INFO") if "with these edits" in text)
    assert applied.splitlines()[1:] == [
        "  environment_parameters.mass was 3 and is now not set",
        "  environment_parameters.drag was not set and is now 5",
        "  engine_settings.time_scale was 20 and is now 2",
        "  Pick.hyperparameters.learning_rate was 0.003 and is now 0.002",
        "  Pick.max_steps was 4000 and is now 4500",
    ]
    assert run.scalars("Pick")["Policy/Learning Rate"][4500] == pytest.approx(0.002)
    recorded = yaml.safe_load((run.folder / "configuration.yaml").read_text())["behaviors"]["Pick"]["hyperparameters"]
    assert (recorded["learning_rate"], recorded["batch_size"]) == (0.002, 64)
