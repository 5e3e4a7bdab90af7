"""A model in the form that Unity loads, and whether it fits a behavior of the game."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from fastagents.collection.unity_graph import VECTORS, open_session, sensor_inputs
from fastagents.results.names import file_name
from fastagents_comms.agents import Brain
from fastagents_comms.errors import UserError


@dataclass(frozen=True, slots=True)
class Signature:
    version: int
    inputs: dict[str, tuple[int, ...]]  # without the batch
    continuous: int
    branches: tuple[int, ...]  # version 2 holds only their sum
    has_deterministic_actions: bool


@dataclass(frozen=True, eq=False)
class Model:
    label: str  # its path, or says where it is stored
    data: bytes = field(repr=False)
    name: str  # of its behavior, as a file name. A file that was renamed has any name
    step: int | None = None
    run: Path | None = None
    numbered_name: str = ""  # with what was taken for its step, since a behavior's own name may end in a number

    @classmethod
    def read(cls, path: Path, name: str, step: int | None, run: Path | None, numbered_name: str = "") -> "Model":
        return cls(str(path), path.read_bytes(), name, step, run, numbered_name)

    @cached_property
    def signature(self) -> Signature:
        """Runs the model once on zeros, as Unity does to read its constants."""
        try:
            session = open_session(self.data)
            inputs = {tensor.name: tuple(map(int, tensor.shape[1:])) for tensor in session.get_inputs()}
            values = session.run(None, {name: np.zeros((1, *shape), np.float32) for name, shape in inputs.items()})
            out = {tensor.name: np.ravel(value) for tensor, value in zip(session.get_outputs(), values, strict=True)}
            version = int(out["version_number"][0])
            sizes = {kind: out.get(f"{kind}_action_output_shape", ()) for kind in ("continuous", "discrete")}
            if not any(map(len, sizes.values())):
                sizes["continuous" if out["is_continuous_control"][0] else "discrete"] = out["action_output_shape"]
        except Exception:  # ONNX Runtime has a kind for each way in which a file can be wrong
            raise UserError(
                f"{self.label} is damaged, or is not a model for ML-Agents. Give an .onnx file that fastagents or "
                "mlagents-learn wrote. If it comes from Git LFS, check that it was fetched."
            ) from None
        if version not in (2, 3):
            raise UserError(f"{self.label} is a model of version {version}. Only versions 2 and 3 can be played.")
        deterministic = any(name.startswith("deterministic_") for name in out)
        branches = tuple(int(size) for size in sizes["discrete"] if size)
        return Signature(version, inputs, int(sum(sizes["continuous"])), branches, deterministic)

    def is_named_for(self, brain: Brain) -> bool:
        return file_name(brain.behavior) in (self.name, self.numbered_name)

    def misfit(self, brain: Brain) -> str | None:
        """Names the first sensor or action in which the behavior differs from the model, if there is one."""
        own, sensors, actions = self.signature, brain.spec.observation_specs, brain.spec.action_spec
        fed = sensor_inputs(brain.spec, own.version)
        for name, indices in fed.items():
            shapes = [tuple(sensors[index].shape) for index in indices]
            shape = (sum(shape[0] for shape in shapes),) if name == VECTORS else shapes[0]
            which = " with ".join(f"'{sensors[index].name or index}'" for index in indices)
            if name not in own.inputs and all(shape):
                return f"the model has no input for the sensor {which}, of size {_size(shape)}"
            if own.inputs.get(name, shape) != shape:
                return f"the sensor {which} has size {_size(shape)}, and the model expects {_size(own.inputs[name])}"
        for name in sorted(own.inputs.keys() - {*fed, "action_masks", "recurrent_in"}):
            return f"the model expects a further sensor of size {_size(own.inputs[name])}, as its input {name}"
        if own.continuous != actions.continuous_size:
            return f"the game has {actions.continuous_size} continuous actions, and the model has {own.continuous}"
        branches = tuple(actions.discrete_branches)
        if own.branches != ((sum(branches),) if own.version == 2 and branches else branches):
            return f"the game has the discrete branches {list(branches)}, and the model has {list(own.branches)}"
        return None


@dataclass(frozen=True, eq=False)
class Entrant:
    """The models that are measured together: one file, or one for each behavior of a run."""

    models: tuple[Model, ...]

    @property
    def label(self) -> str:
        return " + ".join(model.label for model in self.models)

    @property
    def run(self) -> Path | None:
        return self.models[0].run


def _size(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))
