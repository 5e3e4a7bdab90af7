"""The sample's C# rules against the --demo scene."""

import json

import numpy as np
import pytest

from fastagents.demo import roller
from fastagents.demo.channels import Parameters
from fastagents.demo.scene import Actions


def play(scene, policy):
    """One episode of a scene with one agent, as the trainer would see it."""
    x, z = scene.target[0]
    episode = {"angle": np.arctan2(z, x), "distance": np.hypot(x, z), "actions": [], "steps": []}
    episode["first"] = scene.report()[-1].obs[0][0].tolist()
    while True:
        push = policy().astype(np.float32)
        scene.act({0: Actions(push, np.zeros((1, 0), np.int64))})
        record = scene.report()[0]
        ended = bool(record.done and not record.interrupted[0])
        episode["actions"].append(push[0].tolist())
        episode["steps"].append({"obs": record.obs[0][0].tolist(), "reward": record.reward[0], "ended": ended})
        if record.done:
            return episode


def test_the_csharp_rules_repeat_the_python_scene(probe, tmp_path):
    rng = np.random.default_rng(0)
    scene = roller.Roller(1, rng, Parameters())
    scene.reset()
    policies = [lambda: scene.expert().continuous, lambda: rng.normal(0, 2, (1, 2)), lambda: rng.normal(0, 0.1, (1, 2))]
    episodes = [play(scene, policy) for policy in policies * 20]
    assert {round(episode["steps"][-1]["reward"]) for episode in episodes} == {1, -1, 0}  # reached, fell, timed out
    (tmp_path / "episodes.json").write_text(json.dumps(episodes))

    csharp = probe("roll", tmp_path / "episodes.json")

    [behavior] = scene.behaviors
    assert csharp["name"] == behavior.name
    assert csharp["sizes"] == [*behavior.sensors[0].shape, behavior.continuous, scene.max_steps]
    assert tuple(csharp["distances"]) == roller.TARGET_DISTANCE
    for theirs, ours in zip(csharp["episodes"], episodes, strict=True):
        assert theirs["first"] == pytest.approx(ours["first"], abs=1e-6)
        for key in ("obs", "reward", "ended"):
            columns = ([step[key] for step in episode["steps"]] for episode in (theirs, ours))
            np.testing.assert_allclose(*columns, atol=1e-6)
