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
from fastagents_trainers.networks.observations import ATTENTION_WIDTH

_BRANCH = re.compile(r"action_model\._discrete_distribution\.branches\.\d+\.weight")
_MEANS = re.compile(r"network_body\.processors\.\d+\.normalizer\.running_mean")
_FIRST_LAYER = re.compile(r"network_body\._body_endoder\.(seq_)?layers\.0\.weight")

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
    """Reads the sizes of vectors off the weights. Beside other sensors, they only show whether the total has stayed."""
    shapes = [tuple(sensor.shape) for sensor in now.observation_specs]
    if not any("processors" in name and name.endswith("weight") for name in policy):
        if sizes := [tuple(means.shape) for name, means in policy.items() if _MEANS.fullmatch(name)]:
            return sizes
        shapes = [shape for shape in shapes if len(shape) == 1]
    first = next((weight for name, weight in policy.items() if _FIRST_LAYER.fullmatch(name)), None)
    if first is None:
        return shapes
    ranks, (width, inputs) = [len(shape) for shape in shapes], first.shape
    encoded = width * ranks.count(3) + ATTENTION_WIDTH * (2 in ranks)
    if inputs == encoded + sum(shape[0] for shape in shapes if len(shape) == 1):
        return shapes
    has_encoders = any("processors" in name for name in policy)
    return [(inputs,)] if ranks == [1] and not has_encoders else None
