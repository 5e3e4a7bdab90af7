"""Runs the model file that Unity loads, fed as the ML-Agents package feeds it."""

from collections.abc import Collection

import numpy as np
import onnxruntime

from fastagents.collection.messages import UnityModel
from fastagents.collection.served import Arrays
from fastagents_comms.specs import BehaviorSpec

VECTORS = "vector_observation"


def open_session(model: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def sensor_inputs(spec: BehaviorSpec, version: int) -> dict[str, list[int]]:
    """Returns the sensors that go into each input. Version 2 joins all vectors, and numbers its images."""
    inputs: dict[str, list[int]] = {}
    images = 0
    for index, sensor in enumerate(spec.observation_specs):
        name = f"obs_{index}"
        if version == 2 and len(sensor.shape) == 1:
            name = VECTORS
        elif version == 2 and len(sensor.shape) == 3:
            name, images = f"visual_observation_{images}", images + 1
        inputs.setdefault(name, []).append(index)
    return inputs


def action_output(kind: str, outputs: Collection[str]) -> str:
    """Names the output with the sampled "continuous" or "discrete" actions. Before package 1.7 there is only one."""
    return f"{kind}_actions" if f"{kind}_actions" in outputs else "action"


class UnityGraph:
    """The file draws its own samples, except for the discrete actions of version 2, which the package draws."""

    def __init__(self, model: UnityModel, spec: BehaviorSpec, seed: int, *, deterministic: bool) -> None:
        onnxruntime.set_seed(seed)  # a session's random operators take it as they are made
        self._session = open_session(model.data)
        self._model = model
        self._shapes = {tensor.name: tensor.shape[1:] for tensor in self._session.get_inputs()}
        self._inputs = {name: own for name, own in sensor_inputs(spec, model.version).items() if name in self._shapes}
        self._branch_starts = np.cumsum(spec.action_spec.discrete_branches)[:-1]
        self.sensors = list(range(len(spec.observation_specs)))
        self.memory_size = int(np.prod(self._shapes.get("recurrent_in", 0)))
        offered = [tensor.name for tensor in self._session.get_outputs()]
        sizes = {"continuous": spec.action_spec.continuous_size, "discrete": spec.action_spec.discrete_size}
        prefix = "deterministic_" if deterministic else ""
        self._outputs = {kind: prefix + action_output(kind, offered) for kind, size in sizes.items() if size}
        if self.memory_size:
            self._outputs["recurrent_out"] = "recurrent_out"

    def run(self, feed: Arrays) -> Arrays:
        count = len(next(iter(feed.values())))
        given = {name: feed[name] for name in ("action_masks", "recurrent_in") if name in self._shapes}
        for name, sensors in self._inputs.items():
            values = np.concatenate([feed[f"obs_{index}"] for index in sensors], axis=1)
            if values.dtype == np.uint8:
                values = values / np.float32(255)
            if values.ndim == 3 and self._model.in_barracuda:  # see `export.barracuda.sensor_input`
                values = values.reshape(count, values.shape[2], values.shape[1]).transpose(0, 2, 1)
            given[name] = values
        given = {name: values.reshape(count, *self._shapes[name]) for name, values in given.items()}
        results = self._session.run(list(self._outputs.values()), given)
        out = {kind: values.reshape(count, -1) for kind, values in zip(self._outputs, results, strict=True)}
        if "continuous" in out:
            out["continuous_for_unity"] = out["continuous"]
        if "discrete" in out and self._model.version == 2:
            scores = np.where(feed["action_masks"], out["discrete"] + feed["gumbel_noise"], -np.inf)
            out["discrete"] = np.column_stack([branch.argmax(1) for branch in np.split(scores, self._branch_starts, 1)])
        if "discrete" in out:
            out["discrete"] = out["discrete"].astype(np.int64)
        return out | {"log_probs": np.empty((count, 0), np.float32), "entropy": np.zeros(count, np.float32)}
