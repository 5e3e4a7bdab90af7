"""Loads the networks that mlagents 1.1.0 saved, with the outputs that it computed from them."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import yaml

from fastagents_comms.specs import ActionSpec, BehaviorSpec, DimensionProperty, ObservationSpec, ObservationType
from fastagents_trainers import settings
from fastagents_trainers.algorithms.registry import ALGORITHMS
from shared_data import SHARED

GOLDEN = SHARED / "golden"
PPO_CASES = [
    "continuous_normalized",
    "discrete_masked",
    "hybrid",
    "lstm",
    "visual_simple",
    "attention",
    "goal_hyper",
    "reward_signals",
]
ALL_CASES = [*PPO_CASES, "sac", "sac_discrete", "poca"]


@dataclass(frozen=True)
class GoldenCase:
    spec: BehaviorSpec
    settings: settings.TrainerSettings
    checkpoint: dict[str, Any]
    layout: dict[str, Any]
    arrays: dict[str, torch.Tensor]
    model: bytes

    def obs(self, prefix: str = "") -> list[torch.Tensor]:
        return [self.arrays[f"{prefix}obs_{index}"] for index in range(len(self.spec.observation_specs))]

    def actions(self, prefix: str = "") -> tuple[torch.Tensor, torch.Tensor]:
        """Continuous and discrete, with no columns for a kind that the behavior lacks."""
        none = torch.zeros(len(self.obs(prefix)[0]), 0)
        return (
            self.arrays.get(f"{prefix}continuous_actions", none),
            self.arrays.get(f"{prefix}discrete_actions", none).long(),
        )


def load_case(name: str) -> GoldenCase:
    folder = GOLDEN / "checkpoints" / name
    with np.load(folder / "expected.npz") as arrays:
        return GoldenCase(
            spec=_spec(json.loads((folder / "spec.json").read_text())),
            settings=_settings(yaml.safe_load((folder / "config.yaml").read_text())["behaviors"]["Agent"]),
            checkpoint=torch.load(folder / "checkpoint.pt", weights_only=True),
            layout=json.loads((folder / "layout.json").read_text()),
            arrays={key: torch.from_numpy(array) for key, array in arrays.items()},
            model=(folder / "model.onnx").read_bytes(),
        )


def _spec(saved: dict[str, Any]) -> BehaviorSpec:
    sensors = [
        ObservationSpec(
            shape=tuple(sensor["shape"]),
            dimension_property=tuple(map(DimensionProperty, sensor["dimension_properties"])),
            observation_type=ObservationType(sensor["observation_type"]),
            name=sensor["name"],
        )
        for sensor in saved["observations"]
    ]
    return BehaviorSpec(sensors, ActionSpec(saved["continuous_size"], tuple(saved["discrete_branches"])))


def _network(section: dict[str, Any]) -> dict[str, Any]:
    """The section, with its `network_settings` as a dataclass."""
    keys = dict(section.get("network_settings", {}))
    if "memory" in keys:
        keys["memory"] = settings.MemorySettings(**keys["memory"])
    return {**section, "network_settings": settings.NetworkSettings(**keys)}


def _settings(behavior: dict[str, Any]) -> settings.TrainerSettings:
    keys = _network(behavior)
    keys["hyperparameters"] = ALGORITHMS[keys["trainer_type"]].hyperparameters(**keys["hyperparameters"])
    if "reward_signals" in keys:
        keys["reward_signals"] = {
            name: settings.REWARD_SIGNALS[name](**_network(section)) for name, section in keys["reward_signals"].items()
        }
    return settings.TrainerSettings(**keys)
