"""Players of every shape: many, ragged, old, large, and started from a build."""

import shlex

import onnx
import pytest

from fastagents.demo import player_command
from harness import behavior, posix_only


def test_several_collectors_serve_their_players_with_one_policy(bench):
    config = {"behaviors": {"Masked": behavior(max_steps=6000)}}
    run = bench.learn(config, "--num-envs", 3, "--collectors", 2, scene="Masked", player=["--step-ms", 4])
    assert "3 players, 2 collector processes" in run.console
    seeds = {entry["port"] - run.base_port: entry["seed"] for entry in run.account("handshake")}
    assert seeds == {0: 1, 1: 2, 2: 3}
    assert [end["reason"] for end in run.account("end")] == ["stopped"] * 3
    assert run.step("Masked") <= sum(end["decisions"] for end in run.account("end"))
    for worker in range(3):
        assert (run.folder / "run_logs" / f"Player-{worker}.log").is_file()
        last = [entry for entry in run.account("episodes") if entry["port"] == run.base_port + worker][-8:]
        assert sum(sum(entry["returns"]) for entry in last) / (8 * 16) > 0.7


def test_ragged_agents_and_a_late_behavior_learn_and_the_run_waits_for_both(bench):
    signals = {"extrinsic": {"gamma": 0.5}}
    config = {"behaviors": {name: behavior(max_steps=3500, reward_signals=signals) for name in ("Ragged", "Late")}}
    run = bench.learn(config, scene="Ragged", player=["--agents", 48])
    for name in ("Ragged", "Late"):
        assert run.mean_return(name) > 0.75
        assert run.step(name) > 3500
        assert (run.folder / f"{name}.onnx").is_file()
        assert set(run.scalars(name)["Environment/Episode Length"].values()) == {2}
    assert [line.training for line in run.summaries("Ragged")][6:8] == [True, False]


def test_hybrid_actions_learn_with_normalisation_and_a_shared_critic(bench):
    settings = behavior(max_steps=6000, hyperparameters={"shared_critic": True}, network_settings={"normalize": True})
    assert bench.learn({"behaviors": {"Hybrid": settings}}, scene="Hybrid").mean_return() > 0.75


def test_package_1_0_0_learns_and_gets_a_model_of_its_time(bench):
    run = bench.learn(
        {"behaviors": {"Masked": behavior(max_steps=4000)}}, scene="Masked", player=["--package", "1.0.0"]
    )
    assert "package version 1.0.0 and communication version 1.0.0" in run.console
    assert run.mean_return() > 0.75
    inputs = [tensor.name for tensor in onnx.load(run.folder / "Masked.onnx").graph.input]
    assert inputs == ["vector_observation", "action_masks"]


def test_messages_above_4_mib_train(bench):
    settings = behavior(
        max_steps=200, summary_freq=50, time_horizon=1, hyperparameters={"buffer_size": 64, "num_epoch": 1}
    )
    assert "Losses/Policy Loss" in bench.learn({"behaviors": {"Big": settings}}, scene="Big").scalars("Big")


def test_a_behavior_name_is_free_text_but_stays_inside_the_run(bench):
    run = bench.learn({"default_settings": behavior(max_steps=500)}, scene="Pick", player=["--behavior", "../A: b?#"])
    assert [line.behavior for line in run.summaries()] == ["../A: b?#"]
    assert [path.name for path in bench.results.iterdir()] == ["run"]
    assert {path.name for path in run.folder.glob("*.onnx")} == {"..%2FA%3A b%3F#.onnx", "..%2FA%3A b%3F#-best.onnx"}


@posix_only
@pytest.mark.parametrize(("flags", "warnings"), [(["--no-graphics"], 1), ([], 0)], ids=["no graphics", "graphics"])
def test_a_build_gets_unitys_arguments_and_a_blind_camera_a_warning(bench, tmp_path, flags, warnings):
    build = tmp_path / "My Game"
    build.write_text(f'#!/bin/sh\necho "$@" > "$0.arguments"\nexec {shlex.join(player_command())} "$@"\n')
    build.chmod(0o755)
    run = bench.learn({"behaviors": {"Camera": behavior(max_steps=20)}}, "--env", build, *flags, scene="Camera")
    log = run.folder / "run_logs" / "Player-0.log"
    expected = "-nographics -batchmode " * len(flags) + f"--mlagents-port {run.base_port} -logFile {log} --scene"
    assert (tmp_path / "My Game.arguments").read_text().startswith(expected)
    assert sum("a camera cannot render" in text for text in run.logged("WARNING")) == warnings
