"""Each mistake gets one message and the exit code 1, and leaves the results of an earlier run as they are."""

import os
import socket

import pytest
import torch

import scenes
from fastagents.demo.recorder import record_demo
from harness import behavior, files_under, free_ports, posix_only

PICK = {"behaviors": {"Pick": behavior()}}


@pytest.fixture
def refusal(used_bench, capfd):
    def results():
        return {name: data for name, data in files_under(used_bench.results).items() if "/Player-" not in name}

    def learn(config, *flags, scene="Pick", **options):
        before = results()
        run = used_bench.learn(config, *flags, scene=scene, code=1, **options)
        (message,) = run.logged("ERROR")
        assert "Traceback" not in run.console
        assert capfd.readouterr().err == ""
        assert results() == before
        return message

    return learn


def test_config_with_a_mistake(refusal):
    assert "batch_sise" in refusal({"behaviors": {"Pick": behavior(hyperparameters={"batch_sise": 1})}}, "--force")


def test_missing_config(refusal, tmp_path):
    assert "absent.yaml" in refusal(tmp_path / "absent.yaml", "--force")


def test_missing_build(refusal, tmp_path):
    assert "There is no Unity build at" in refusal(PICK, "--force", "--env", tmp_path / "Game")


@posix_only
def test_build_for_another_system(refusal, tmp_path):
    build = tmp_path / "Game.x86_64"
    build.write_bytes(b"MZ\0\0")
    build.chmod(0o755)
    assert "Check that it is a build for this system" in refusal(PICK, "--force", "--env", build)


def test_player_that_dies_at_once_is_quoted(refusal):
    message = refusal(PICK, "--force", scene="Absent")
    assert "Player 0 exited with code 2 before it connected" in message
    assert "The scene 'scenes:Absent' cannot be loaded" in message


def test_busy_port_of_any_player(refusal):
    port = free_ports(2)
    with socket.create_server(("127.0.0.1", port + 1)):
        assert f"Port {port + 1} is taken" in refusal(PICK, "--force", "--base-port", port, "--num-envs", 2)


def test_more_players_than_ports(refusal):
    assert "65535" in refusal(PICK, "--force", "--base-port", 65535, "--num-envs", 2)


def test_behavior_that_the_config_lacks(refusal):
    message = refusal(PICK, "--force", player=["--behavior", "Pick,pick"])
    assert "Unity has a behavior named pick" in message


def test_run_id_in_use(refusal):
    assert "already has results" in refusal(PICK)


def test_nothing_to_resume(refusal):
    assert "There is no run to resume" in refusal(PICK, "--resume", run_id="other")


def test_nothing_to_initialize_from(refusal):
    assert "There is no run to initialize from" in refusal(PICK, "--force", "--initialize-from", "other")


def test_missing_init_path(refusal):
    assert "there is no file absent.pt" in refusal({"behaviors": {"Pick": behavior(init_path="absent.pt")}}, "--force")


def test_results_folder_that_is_a_file(refusal, used_bench):
    assert "Cannot create" in refusal(PICK, "--results-dir", used_bench.results / "run" / "Pick.onnx")


def test_unknown_device(refusal):
    assert "'abacus'" in refusal(PICK, "--force", "--torch-device", "abacus")


def test_resume_with_another_network(refusal):
    message = refusal({"behaviors": {"Pick": behavior(network_settings={"hidden_units": 16})}}, "--resume")
    assert "Cannot resume Pick" in message
    assert "was saved, hidden_units was 32 and is now 16. Undo that, or to keep only the layers that" in message


@pytest.mark.parametrize("flags", [["--resume"], ["--initialize-from", "run"]])
def test_inference_with_a_checkpoint_that_does_not_fit(refusal, flags):
    config = {"behaviors": {"Pick": behavior(network_settings={"num_layers": 2})}}
    message = refusal(config, "--inference", "--max-time", 20, *flags)
    assert "Pick cannot play with" in message
    assert "num_layers was 1 and is now 2" in message


def test_inference_with_a_behavior_that_the_run_lacks(refusal):
    flags = ["--inference", "--resume", "--max-time", 20]
    message = refusal({"default_settings": behavior()}, *flags, player=["--behavior", "Renamed"])
    assert "The run 'run' has no checkpoint of Renamed" in message


def test_inference_on_a_run_id_in_use(refusal):
    assert refusal(PICK, "--inference").endswith("Add --resume to watch its model play.")


def test_checkpoint_with_pickled_code_is_not_run(refusal, used_bench, earlier, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for path in (used_bench.results / "run" / "Pick").glob("*.pt"):
        torch.save(earlier.checkpoint("Pick") | {"more": Payload()}, path)
    assert "is damaged or is not an ML-Agents checkpoint" in refusal(PICK, "--resume")
    assert not (tmp_path / "ran").exists()


def test_demonstration_of_another_behavior(refusal, tmp_path):
    record_demo(tmp_path / "aim.demo", scenes.Aim, 20)
    config = {"behaviors": {"Pick": behavior(behavioral_cloning={"demo_path": str(tmp_path / "aim.demo")})}}
    message = refusal(config, "--force")
    assert "observations [2], 2 continuous actions" in message
    assert "observations [3], 0 continuous actions" in message
