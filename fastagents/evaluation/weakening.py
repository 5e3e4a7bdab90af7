"""Mixes random play into a model's graph, with only the operators and forms that ML-Agents' own files have."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from fastagents.collection.unity_graph import action_output
from fastagents.evaluation.models import Model
from fastagents_comms.errors import UserError

_OPSET = 9
_NOISE = 1 / 3  # the deviation of an untrained policy's continuous actions


def weaken(model: Model, amount: float) -> Model:
    """A choice is random about that share of the time, and a continuous action is moved that far towards noise.

    The deterministic outputs become the sampled ones, so that the agent's settings in Unity do not change the level.
    """
    proto, signature = onnx.load_from_string(model.data), model.signature
    if proto.opset_import[0].version != _OPSET:
        raise UserError(f"{model.label} cannot be weakened, because it is not of opset {_OPSET}. Name its checkpoint.")
    graph, outputs = _Editor(proto.graph), [output.name for output in proto.graph.output]
    if signature.continuous:
        name = action_output("continuous", outputs)
        action = graph.take(name)
        noise = graph.op("Mul", graph.op("RandomNormalLike", action, dtype=1), amount * _NOISE)
        graph.give(name, "Clip", graph.op("Add", graph.op("Mul", action, 1 - amount), noise), min=-1.0, max=1.0)
    if signature.branches and signature.version == 2:  # its file does not say where a branch ends
        name = action_output("discrete", outputs)
        graph.give(name, "Log", graph.mixed(graph.take(name), "action_masks", amount, signature.branches[0]))
    elif signature.branches:
        draws = [node for node in graph.nodes if node.op_type == "Multinomial"]
        choices = []
        for draw, size, end in zip(draws, signature.branches, itertools.accumulate(signature.branches), strict=True):
            mask = graph.op("Slice", "action_masks", axes=[1], starts=[end - size], ends=[end])
            log_probs = graph.op("Log", graph.mixed(draw.input[0], mask, amount, size))
            choices.append(graph.op("Multinomial", log_probs, dtype=onnx.TensorProto.INT64, sample_size=1))
        graph.give("discrete_actions", "Concat", *choices, axis=1)
    graph.finish()
    return replace(model, label=f"{model.label}, weakened by {amount:.2f}", data=proto.SerializeToString())


class _Editor:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes = list(graph.node)
        self._graph = graph
        self._outputs = {output.name for output in graph.output}
        used = {name for node in graph.node for name in (node.name, *node.output)}  # it may have been weakened before
        self._names = (name for number in itertools.count() if (name := f"weakened_{number}") not in used)

    def op(self, kind: str, /, *inputs: str | float, **attributes: Any) -> str:
        names = [
            one if isinstance(one, str) else self.op("Constant", value=numpy_helper.from_array(np.array(one, "f4")))
            for one in inputs
        ]
        name = next(self._names)
        self.nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def mixed(self, log_probs: str, mask: str, amount: float, size: int) -> str:
        """Returns weights for the choices, which need not add up to 1."""
        kept = self.op("Mul", self.op("Exp", log_probs), 1 - amount)
        return self.op("Add", kept, self.op("Mul", mask, amount / size))

    def take(self, output: str) -> str:
        """Frees the name of an output, and returns the new name of its value."""
        name = next(self._names)
        for node in self.nodes:
            for names in (node.input, node.output):
                names[:] = [name if one == output else one for one in names]
        return name

    def give(self, output: str, kind: str, /, *inputs: str, **attributes: Any) -> None:
        """Makes an operator's result this output, and its deterministic twin."""
        for name in (name for name in (output, f"deterministic_{output}") if name in self._outputs):
            self.take(name)
            self.op(kind, *inputs, **attributes)
            self.nodes[-1].output[0] = name

    def finish(self) -> None:
        """Puts the nodes into the graph, without those that no output needs any more."""
        needed, kept = set(self._outputs), []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                kept.append(onnx.NodeProto.FromString(node.SerializeToString()))
        del self._graph.node[:]
        self._graph.node.extend(reversed(kept))
