"""Training in the editor, which the user starts and stops."""

import contextlib
import json
import subprocess
from statistics import fmean

import pytest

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


def test_training_goes_on_when_play_is_stopped_or_the_editor_crashes(bench):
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

        assert press_play(running, "--fault", "crash", "--fault-at", "20") == 70
        running.wait_for("[WARNING] The editor crashed or was killed.")
        progress = running.run.folder / "run_logs" / "progress.json"
        wait_until(lambda: shows_no_player(progress), "the progress to show it")
        assert press_play(running) == 0
        run = running.finish()
    assert run.code == 0, run.console
    assert [end["reason"] for end in run.account("end")] == ["quit", "stopped"]
    assert len(run.account("parameter")) == 3
    assert [entry["steps"] for entry in run.status()["Pick"]["checkpoints"]] == [run.step("Pick")]
    assert run.console.count("Connected new brain") == 1
    assert [line.step for line in run.summaries()] == list(range(500, 4001, 500))
    assert fmean(run.returns()[first_session:][:200]) > 0.75
