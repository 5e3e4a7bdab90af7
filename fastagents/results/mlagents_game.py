"""Recovers the sensors and actions that a checkpoint of mlagents-learn was trained with. It records neither."""

import re
from collections.abc import Mapping
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from torch import Tensor

from fastagents.results.checkpoints import Checkpoint
from fastagents_comms.errors import UserError
from fastagents_comms.specs import ActionSpec, BehaviorSpec, DimensionProperty, ObservationSpec, ObservationType

_BRANCH = re.compile(r"action_model\._discrete_distribution\.branches\.\d+\.weight")
_MEANS = re.compile(r"network_body\.processors\.\d+\.normalizer\.running_mean")

Shapes = list[tuple[int, ...]]


def saved_actions(policy: Mapping[str, Tensor]) -> ActionSpec:
    continuous = len(policy.get("action_model._continuous_distribution.mu.weight", ()))
    return ActionSpec(continuous, tuple(len(weight) for name, weight in policy.items() if _BRANCH.fullmatch(name)))


def mlagents_game(path: Path, checkpoint: Checkpoint, now: BehaviorSpec) -> BehaviorSpec:
    """Returns a spec whose sensors have no names. Raises if they have changed in a way that the weights do not show."""
    policy, folder = checkpoint.modules["Policy"], path.absolute().parent
    model = folder / f"{folder.name}-{checkpoint.step}.onnx"
    shapes = _model_shapes(path.with_suffix(".onnx")) or _model_shapes(model) or _weight_shapes(policy, now)
    if shapes is None:
        raise UserError(
            "the total size of the observations has changed, and a checkpoint of mlagents-learn does not say how "
            f"large each sensor was. Put the model that was saved with it back at {model}."
        )
    kind = ObservationType.DEFAULT
    sensors = [ObservationSpec(shape, (DimensionProperty.UNSPECIFIED,) * len(shape), kind, "") for shape in shapes]
    return BehaviorSpec(sensors, saved_actions(policy))


def _model_shapes(path: Path) -> Shapes:
    try:
        inputs = {tensor.name: tensor.type.tensor_type.shape.dim for tensor in onnx.load(path).graph.input}
        count = sum(name.startswith("obs_") for name in inputs)
        return [tuple(dim.dim_value for dim in inputs[f"obs_{at}"][1:]) for at in range(count)]
    except (OSError, DecodeError, KeyError):
        return []


def _weight_shapes(policy: Mapping[str, Tensor], now: BehaviorSpec) -> Shapes | None:
    """Reads the sizes of vector sensors off the weights. Other sensors are taken to be as they are now."""
    shapes = [tuple(sensor.shape) for sensor in now.observation_specs]
    first = policy.get("network_body._body_endoder.seq_layers.0.weight")
    if any("processors" in name and name.endswith("weight") for name in policy):
        return shapes
    if sizes := [tuple(means.shape) for name, means in policy.items() if _MEANS.fullmatch(name)]:
        return sizes
    vectors = [shape for shape in shapes if len(shape) == 1]
    if first is None or first.shape[1] == sum(size for (size,) in vectors):
        return vectors
    return [(first.shape[1],)] if len(vectors) == 1 else None
