"""Recovers the policy spec that a checkpoint of mlagents-learn lacks, from the model and config saved with it."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from fastagents.config import CommandLine, load, settings_for
from fastagents.results.checkpoints import Checkpoint
from fastagents_comms.errors import UserError
from fastagents_comms.specs import ActionSpec, BehaviorSpec, DimensionProperty, ObservationSpec, ObservationType
from fastagents_trainers.algorithms.policy_spec import PolicySpec
from fastagents_trainers.export import unity_model

_PACKAGE = (3, 0, 0)  # mlagents-learn writes the same format whichever package connected
_PROPERTIES = {
    1: (DimensionProperty.NONE,),
    2: (DimensionProperty.VARIABLE_SIZE, DimensionProperty.NONE),
    3: (DimensionProperty.NONE, *[DimensionProperty.TRANSLATIONAL_EQUIVARIANCE] * 2),
}
_MOST_GUESSES = 64
_ROWS = 32


class LeftoverError(UserError):
    """A behavior's folder that an earlier run with the same run id left behind."""


def mlagents_policy_spec(path: Path, checkpoint: Checkpoint) -> PolicySpec:
    """Returns the spec that, with the checkpoint's weights, acts as the saved model does. Raises if none does."""
    folder = path.absolute().parent
    configuration = folder.parent / "configuration.yaml"
    models = (path.with_suffix(".onnx"), folder / f"{folder.name}-{checkpoint.step}.onnx")
    model = next((model for model in models if model.is_file()), None)
    if not configuration.is_file():
        raise _refusal(path, f"there is no {configuration}")
    options = load(CommandLine(str(configuration))).options
    if folder.name not in options.behaviors and options.default_settings is None:
        raise LeftoverError(
            f"{folder} is left from an earlier run with this run id: {configuration} has no settings for "
            f"{folder.name}. To export it, add the settings it was trained with there, under 'behaviors:'."
        )
    if model is None:
        raise _refusal(path, f"there is no {models[1]}")
    settings = settings_for(options, folder.name)
    try:
        theirs = _session(model.read_bytes())
        for spec in itertools.islice(_specs(theirs), _MOST_GUESSES):
            policy_spec = PolicySpec(folder.name, settings.trainer_type, spec, settings.network_settings, _PACKAGE)
            try:
                actor = policy_spec.actor(checkpoint.modules["Policy"])
            except ValueError:
                continue
            if _act_alike(theirs, _session(unity_model(actor, _PACKAGE))):
                return policy_spec
    except Exception:  # ONNX Runtime has a kind for each way in which a model can be wrong
        raise _refusal(path, f"{model} cannot be read as a model of mlagents-learn") from None
    raise _refusal(path, f"its weights, with the network in {configuration}, do not act as {model} does")


def _refusal(path: Path, cause: str) -> UserError:
    return UserError(
        f"{path} is from mlagents-learn, which saves no sensors, actions or settings in it, and {cause}. "
        "Run fastagents-learn once with its config, the game and --resume, and stop it after it has connected: "
        "that writes the model, and a checkpoint that can be exported."
    )


def _session(model: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(_deterministic(model), options, providers=["CPUExecutionProvider"])


def _deterministic(model: bytes) -> bytes:
    """Makes the sampled actions the likeliest ones. Models before mlagents 0.28 have no deterministic outputs."""
    proto = onnx.load_from_string(model)
    for node in proto.graph.node:
        if node.op_type == "RandomNormalLike":
            node.CopyFrom(onnx.helper.make_node("Sub", [node.input[0]] * 2, list(node.output)))
        elif node.op_type == "Multinomial":
            node.CopyFrom(onnx.helper.make_node("ArgMax", list(node.input), list(node.output), axis=1, keepdims=1))
    return bytes(proto.SerializeToString())


def _feed(model: onnxruntime.InferenceSession) -> dict[str, object]:
    rng = np.random.default_rng(0)
    return {
        tensor.name: np.ones((_ROWS, *tensor.shape[1:]), np.float32)
        if tensor.name == "action_masks"
        else rng.random((_ROWS, *tensor.shape[1:]), np.float32)
        for tensor in model.get_inputs()
    }


def _specs(model: onnxruntime.InferenceSession) -> Iterator[BehaviorSpec]:
    """Yields a spec for each choice of goal sensors, the fewest first, because a model does not say which are goals."""
    inputs = {tensor.name: tuple(tensor.shape[1:]) for tensor in model.get_inputs()}
    shapes = [inputs[f"obs_{index}"] for index in range(sum(name.startswith("obs_") for name in inputs))]
    outputs = dict(zip((tensor.name for tensor in model.get_outputs()), model.run(None, _feed(model)), strict=True))
    continuous = int(np.sum(outputs.get("continuous_action_output_shape", 0)))
    actions = ActionSpec(continuous, tuple(map(int, np.ravel(outputs.get("discrete_action_output_shape", [])))))
    for count in range(len(shapes) + 1):
        for goals in itertools.combinations(range(len(shapes)), count):
            sensors = [
                ObservationSpec(shape, _PROPERTIES[len(shape)], ObservationType(int(index in goals)), f"obs_{index}")
                for index, shape in enumerate(shapes)
            ]
            yield BehaviorSpec(sensors, actions)


def _act_alike(theirs: onnxruntime.InferenceSession, ours: onnxruntime.InferenceSession) -> bool:
    names = [tensor.name for tensor in ours.get_outputs() if tensor.name in ("continuous_actions", "discrete_actions")]
    feed = _feed(theirs)
    pairs = zip(theirs.run(names, feed), ours.run(names, feed), strict=True)
    return all(np.allclose(first, second, rtol=0, atol=1e-4) for first, second in pairs)
