"""Every example config of ML-Agents starts and completes an update, with only its sizes and demo paths changed."""

import math
from functools import cache

import pytest
import yaml

import scenes
from fastagents.demo.recorder import record_demo
from harness import Bench, merged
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
    changes["network_settings"] = {"hidden_units": 16}
    if "memory" in settings.get("network_settings", {}):
        changes["network_settings"]["memory"] = {"sequence_length": 4, "memory_size": 8}
    if "self_play" in settings:
        changes["self_play"] = {"team_change": 200}
    if "behavioral_cloning" in settings:
        changes["behavioral_cloning"] = {"demo_path": demo}
    if "gail" in settings.get("reward_signals", {}):
        changes["reward_signals"] = {"gail": {"demo_path": demo}}
    return merged(settings, changes)


def test_all_of_them_are_found():
    assert len(CONFIGS) == 39


def label(path):
    return f"{path.parent.name}-{path.stem}"


@cache
def plan(path):
    """The config, its trainer type and its scene."""
    config = yaml.safe_load(path.read_bytes())
    names = list(config["behaviors"])
    first = merged(config.get("default_settings", {}), config["behaviors"][names[0]])
    return config, first["trainer_type"], scene_for(names, first)


def company(path):
    """The configs that share a run with this one, each on its own copy of the scene, which saves starting players.

    One with self-play or with a section beside `behaviors` would change the others' training, so it runs alone.
    """

    def kind(one):
        config, _, scene = plan(one)
        return scene if config.keys() == {"behaviors"} and "Duel" not in scene else one

    return tuple(other for other in CONFIGS if kind(other) == kind(path))


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    @cache
    def together(paths):
        folder, behaviors = tmp_path_factory.mktemp("configs"), {}
        demo = folder / "expert.demo"
        for path in paths:
            config, kind, scene = plan(path)
            for name, settings in config["behaviors"].items():
                behaviors[name_in_run(path, name)] = shrunk(settings, kind, str(demo))
        if any("demo_path" in path.read_text(encoding="utf-8") for path in paths):
            record_demo(demo, getattr(scenes, scene), 100)
        player = ["--behavior", ",".join(behaviors)]
        return Bench(folder).learn(config | {"behaviors": behaviors}, "--sync", scene=scene, player=player)

    return together


def name_in_run(path, name):
    return name if len(company(path)) == 1 else f"{label(path)}-{name}"


@pytest.mark.parametrize("path", CONFIGS, ids=label)
def test_config_completes_an_update(train, path):
    run = train(company(path))
    for name in (name_in_run(path, name) for name in plan(path)[0]["behaviors"]):
        losses = run.scalars(name)["Losses/Policy Loss"]
        assert all(map(math.isfinite, losses.values()))
        assert (run.folder / f"{name}.onnx").is_file()
