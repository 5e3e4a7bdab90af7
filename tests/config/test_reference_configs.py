"""Every example config of ML-Agents starts and completes an update, with only its sizes and demo paths changed."""

import math

import pytest
import yaml

import scenes
from fastagents.demo.recorder import record_demo
from harness import merged
from shared_data import SHARED, needs_shared

pytestmark = needs_shared

CONFIGS = sorted((SHARED / "golden" / "configs").glob("*/*.yaml"))


def scene_for(names, settings):
    """One whose observations and teams are of the kind that the config was written for."""
    if "self_play" in settings:
        return "Duel" if len(names) == 1 else "AsymmetricDuel"
    if settings["trainer_type"] == "poca":
        return "Coop"
    if any(word in names[0] for word in ("Visual", "Grid", "Match3")):
        return "Camera"
    if "memory" in settings["network_settings"]:
        return "Memory"
    return "Entities" if names == ["Sorter"] else "Hybrid"


def shrunk(settings, trainer_type, demo):
    sizes = {"buffer_size": 256, "buffer_init_steps": 0} if trainer_type == "sac" else {"buffer_size": 128}
    changes = {"max_steps": 300, "summary_freq": 100, "hyperparameters": {"batch_size": 64, **sizes}}
    if "self_play" in settings:
        changes["self_play"] = {"team_change": 200}
    if "behavioral_cloning" in settings:
        changes["behavioral_cloning"] = {"demo_path": demo}
    if "gail" in settings.get("reward_signals", {}):
        changes["reward_signals"] = {"gail": {"demo_path": demo}}
    return merged(settings, changes)


def test_all_of_them_are_found():
    assert len(CONFIGS) == 39


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_config_completes_an_update(bench, tmp_path, path):
    config = yaml.safe_load(path.read_bytes())
    names = list(config["behaviors"])
    first = merged(config.get("default_settings", {}), config["behaviors"][names[0]])
    kind, scene, demo = first["trainer_type"], scene_for(names, first), tmp_path / "expert.demo"
    if "demo_path" in path.read_text(encoding="utf-8"):
        record_demo(demo, getattr(scenes, scene), 100)
    config["behaviors"] = {name: shrunk(settings, kind, str(demo)) for name, settings in config["behaviors"].items()}

    run = bench.learn(config, "--sync", scene=scene, player=["--behavior", ",".join(names)])
    for name in names:
        losses = run.scalars(name)["Losses/Policy Loss"]
        assert all(map(math.isfinite, losses.values()))
        assert (run.folder / f"{name}.onnx").is_file()
