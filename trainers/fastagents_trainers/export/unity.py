"""Writes the model file that Unity loads: version 3 for packages from 2.0 on, and version 2 for those before."""

import torch

from fastagents_comms.specs import Version
from fastagents_trainers.export.barracuda import sensor_input, write_version_2_body
from fastagents_trainers.export.packages import FIRST_WITH_VERSION_3
from fastagents_trainers.networks.actions import ActionModel
from fastagents_trainers.networks.actor import Actor
from fastagents_trainers.networks.graph import Graph


@torch.no_grad()
def unity_model(actor: Actor, package: Version) -> bytes:
    """Returns the actor, with its normalisers and its sampling, for the given version of the ML-Agents package.

    As with ML-Agents, `deterministic` does not change the file: version 3 holds both kinds of action, and the
    agent's Deterministic Inference setting picks one.
    """
    graph = Graph(for_unity=True)
    if package < FIRST_WITH_VERSION_3 and not actor.memory_size:
        _write_version_2(graph, actor, package)
    else:
        _write_version_3(graph, actor, package)
    return graph.finish()


def _write_version_3(graph: Graph, actor: Actor, package: Version) -> None:
    obs = [sensor_input(graph, index, sensor, package) for index, sensor in enumerate(actor.spec.observation_specs)]
    choices = sum(actor.spec.action_spec.discrete_branches)
    masks = graph.input("action_masks", [choices]) if choices else ""
    memory = graph.input("recurrent_in", [1, actor.memory_size]) if actor.memory_size else None
    encoding, memory = actor.network_body.write(graph, obs, [False] * len(obs), memory)

    graph.constant_output("version_number", [3])
    graph.constant_output("memory_size", [actor.memory_size])
    actor.action_model.write_version_3(graph, encoding, masks)
    if memory is not None:
        graph.output("recurrent_out", memory, [1, actor.memory_size])


def _write_version_2(graph: Graph, actor: Actor, package: Version) -> None:
    write_version_2_outputs(graph, actor.action_model, write_version_2_body(graph, actor.network_body, package))


def write_version_2_outputs(graph: Graph, action_model: ActionModel, encoding: str) -> None:
    actions = action_model.write_version_2(graph, encoding)
    graph.constant_output("version_number", [2])
    graph.constant_output("memory_size", [0])
    for kind, (value, size) in actions.items():
        if len(actions) == 1:
            graph.output("action", value, [size])
            graph.constant_output("is_continuous_control", [kind == "continuous"])
            graph.constant_output("action_output_shape", [size])
        else:
            graph.output(f"{kind}_actions", value, [size])
            graph.constant_output(f"{kind}_action_output_shape", [size])
