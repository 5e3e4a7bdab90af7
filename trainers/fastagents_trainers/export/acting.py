"""The graph that collectors run in ONNX Runtime. It takes its noise as inputs and reports log-probabilities."""

from collections.abc import Sequence

import torch

from fastagents_trainers.networks.actor import Actor
from fastagents_trainers.networks.graph import BYTE, FLOAT, INT64, Graph


@torch.no_grad()
def acting_model(actor: Actor, byte_images: Sequence[bool]) -> bytes:
    """`byte_images` has one entry per sensor: true for an image that is fed as uint8.

    Inputs: `obs_<i>`, `action_masks`, `recurrent_in`, `normal_noise`, `gumbel_noise`. Zero noise gives the
    deterministic action. Outputs: `continuous`, `continuous_for_unity`, `discrete`, `log_probs`, `entropy`,
    `recurrent_out`. Each is there only if it applies.
    """
    graph = Graph(for_unity=False)
    obs = [
        graph.input(f"obs_{index}", sensor.shape, BYTE if is_bytes else FLOAT)
        for index, (sensor, is_bytes) in enumerate(zip(actor.spec.observation_specs, byte_images, strict=True))
    ]
    memory = graph.input("recurrent_in", [actor.memory_size]) if actor.memory_size else None
    encoding, memory = actor.network_body.write(graph, obs, byte_images, memory)

    log_probs, entropies, components = [], [], 0
    if (gaussian := actor.action_model.continuous) is not None:
        noise = graph.input("normal_noise", [gaussian.size])
        action, for_unity, log_prob, entropy = gaussian.write_acting(graph, encoding, noise)
        graph.output("continuous", action, [gaussian.size])
        graph.output("continuous_for_unity", for_unity, [gaussian.size])
        log_probs.append(log_prob)
        entropies.append(entropy)
        components += gaussian.size
    if (branches := actor.action_model.discrete) is not None:
        masks, noise = (graph.input(name, [sum(branches.sizes)]) for name in ("action_masks", "gumbel_noise"))
        action, log_prob, entropy = branches.write_acting(graph, encoding, masks, noise)
        graph.output("discrete", action, [len(branches.sizes)], INT64)
        log_probs.append(log_prob)
        entropies.append(entropy)
        components += len(branches.sizes)
    graph.output("log_probs", graph.concat(log_probs), [components])
    graph.output("entropy", entropies[0] if len(entropies) == 1 else graph.op("Add", *entropies), [])
    if memory is not None:
        graph.output("recurrent_out", memory, [actor.memory_size])
    return graph.finish()
