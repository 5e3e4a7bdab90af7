"""Describes what it takes to rebuild a policy from its weights alone, with no game and no config."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from torch import Tensor

from fastagents_comms import specs
from fastagents_comms.specs import ActionSpec, BehaviorSpec, ObservationSpec, Version
from fastagents_trainers.algorithms.base import state
from fastagents_trainers.algorithms.registry import ALGORITHMS, trainer_class
from fastagents_trainers.export import steady
from fastagents_trainers.networks import Actor
from fastagents_trainers.settings import MemorySettings, NetworkSettings


@dataclass(frozen=True, slots=True)
class PolicySpec:
    behavior: str
    trainer_type: str
    spec: BehaviorSpec
    network: NetworkSettings
    package: Version
    smoothness: float = 0.0

    def actor(self, weights: Mapping[str, Tensor]) -> Actor:
        """Builds the actor to ship from these weights, less any value heads. Raises ValueError unless they fill it."""
        if self.trainer_type not in ALGORITHMS:
            raise ValueError(f"this release has no trainer_type {self.trainer_type}")
        actor: Actor = trainer_class(self.trainer_type).make_actor(self.spec, self.network)
        if state.load({"Policy": actor}, {"Policy": weights}):
            raise ValueError("the weights are those of another network")
        steady(actor, self.smoothness)
        return actor

    def to_plain(self) -> dict[str, Any]:
        sensors = [
            {
                "name": sensor.name,
                "shape": [int(size) for size in sensor.shape],
                "dimension_properties": [int(kind) for kind in sensor.dimension_property],
                "observation_type": sensor.observation_type.value,
            }
            for sensor in self.spec.observation_specs
        ]
        return {
            "behavior": self.behavior,
            "trainer_type": self.trainer_type,
            "sensors": sensors,
            "continuous_size": int(self.spec.action_spec.continuous_size),
            "discrete_branches": [int(size) for size in self.spec.action_spec.discrete_branches],
            "network_settings": asdict(self.network),
            "package": list(self.package),
            "smoothness": self.smoothness,
        }

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> "PolicySpec":
        sensors = [
            ObservationSpec(
                tuple(sensor["shape"]),
                tuple(map(specs.DimensionProperty, sensor["dimension_properties"])),
                specs.ObservationType(sensor["observation_type"]),
                sensor["name"],
            )
            for sensor in plain["sensors"]
        ]
        spec = BehaviorSpec(sensors, ActionSpec(plain["continuous_size"], tuple(plain["discrete_branches"])))
        memory = plain["network_settings"]["memory"]
        network = NetworkSettings(**plain["network_settings"] | {"memory": memory and MemorySettings(**memory)})
        package, smoothness = tuple(plain["package"]), float(plain.get("smoothness", 0))
        return cls(plain["behavior"], plain["trainer_type"], spec, network, package, smoothness)
