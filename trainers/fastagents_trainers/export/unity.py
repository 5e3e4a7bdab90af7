"""The model file that Unity loads: version 3 for packages from 2.0 on, and version 2 for those before."""

import torch

from fastagents_comms.specs import Version
from fastagents_trainers.export.barracuda import sensor_input, write_version_2_body
from fastagents_trainers.export.packages import FIRST_WITH_VERSION_3
from fastagents_trainers.networks.actor import Actor
from fastagents_trainers.networks.discrete import EPSILON
from fastagents_trainers.networks.graph import INT64, Graph


@torch.no_grad()
def unity_model(actor: Actor, package: Version) -> bytes:
    """The actor, with its normalisers and its sampling, for the given version of the ML-Agents package.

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
    gaussian, branches = actor.action_model.continuous, actor.action_model.discrete
    obs = [sensor_input(graph, index, sensor, package) for index, sensor in enumerate(actor.spec.observation_specs)]
    masks = "" if branches is None else graph.input("action_masks", [sum(branches.sizes)])
    memory = graph.input("recurrent_in", [1, actor.memory_size]) if actor.memory_size else None
    encoding, memory = actor.network_body.write(graph, obs, [False] * len(obs), memory)

    graph.constant_output("version_number", [3])
    graph.constant_output("memory_size", [actor.memory_size])
    if gaussian is not None:
        mean, sample = gaussian.write_unity(graph, encoding)
        graph.output("continuous_actions", gaussian.write_unity_scale(graph, sample), [gaussian.size])
        graph.constant_output("continuous_action_output_shape", [gaussian.size])
        graph.output("deterministic_continuous_actions", gaussian.write_unity_scale(graph, mean), [gaussian.size])
    if branches is not None:
        probs = branches.write_unity(graph, encoding, masks)
        sampled = [graph.op("Multinomial", graph.op("Log", branch), dtype=INT64, sample_size=1) for branch in probs]
        likeliest = [graph.op("ArgMax", branch, axis=1, keepdims=1) for branch in probs]
        graph.output("discrete_actions", graph.op("Concat", *sampled, axis=1), [len(probs)], INT64)
        graph.constant_output("discrete_action_output_shape", [branches.sizes])
        graph.output("deterministic_discrete_actions", graph.op("Concat", *likeliest, axis=1), [len(probs)], INT64)
    if memory is not None:
        graph.output("recurrent_out", memory, [1, actor.memory_size])


def _write_version_2(graph: Graph, actor: Actor, package: Version) -> None:
    gaussian, branches = actor.action_model.continuous, actor.action_model.discrete
    encoding = write_version_2_body(graph, actor.network_body, package)

    actions: dict[str, tuple[str, int]] = {}
    if gaussian is not None:
        _, sample = gaussian.write_unity(graph, encoding)
        actions["continuous"] = gaussian.write_unity_scale(graph, sample), gaussian.size
    if branches is not None:  # the package samples from log-probabilities itself
        probs = branches.write_unity(graph, encoding, graph.input("action_masks", [sum(branches.sizes)]))
        log_probs = [graph.op("Log", graph.op("Add", branch, EPSILON)) for branch in probs]
        actions["discrete"] = graph.concat(log_probs), sum(branches.sizes)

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
