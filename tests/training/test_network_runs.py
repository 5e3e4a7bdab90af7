"""Scenes that only the right kind of network can learn."""

import pytest

from harness import behavior

MEMORY = {"memory": {"sequence_length": 4, "memory_size": 16}}


def test_memory_learns_what_a_plain_network_cannot_and_a_package_without_it_is_named(bench):
    config = {"behaviors": {"Recalls": behavior(max_steps=8000, network_settings=MEMORY)}}
    config["behaviors"]["Forgets"] = behavior(max_steps=8000)
    player = ["--behavior", "Recalls,Forgets", "--agents", 32, "--package", "1.9.1"]
    run = bench.learn(config, scene="Memory", player=player)
    (warning,) = run.logged("WARNING")
    assert warning.startswith("ML-Agents package 1.9.1 cannot use the exported model, which has memory.")
    assert run.mean_return("Recalls") > 0.85
    assert run.mean_return("Forgets") < 0.65


@pytest.mark.parametrize(
    ("scene", "package", "steps"),
    [
        ("Camera", "2.3.0", 2000),
        ("FloatImage", "3.0.0", 2000),
        ("ManyChannels", "4.0.1", 2000),
        ("Entities", "4.0.1", 2500),
        ("Goal", "4.0.1", 4000),
    ],
)
def test_observations_of_each_kind_are_learnt_from(bench, scene, package, steps):
    settings = behavior(max_steps=steps, summary_freq=250, hyperparameters={"learning_rate": 1e-3})
    run = bench.learn({"behaviors": {scene: settings}}, scene=scene, player=["--package", package])
    assert max(line.reward for line in run.summaries()) > 0.8  # at best 0.5 without the sensor


def test_every_kind_at_once_trains_and_resumes(bench):
    def config(steps):
        network = {"normalize": True, **MEMORY}
        return {"behaviors": {"KitchenSink": behavior(max_steps=steps, summary_freq=300, network_settings=network)}}

    bench.learn(config(300), scene="KitchenSink")
    run = bench.learn(config(900), "--resume", scene="KitchenSink")
    assert run.logged("WARNING") == []
    assert run.scalars("KitchenSink")["Losses/Policy Loss"].keys() == {300, 600, 900}
