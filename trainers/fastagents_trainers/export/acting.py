"""Writes the graph that collectors run in ONNX Runtime. It takes its noise as inputs and reports log-probabilities."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from numpy.typing import NDArray

from fastagents_trainers.devices.upload import upload
from fastagents_trainers.networks.actor import Actor
from fastagents_trainers.networks.graph import BYTE, FLOAT, Graph


@torch.no_grad()
def acting_model(actor: Actor, byte_images: Sequence[bool]) -> bytes:
    """Returns the acting graph. `byte_images` has one entry per sensor: true for an image that is fed as uint8.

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
    actor.action_model.write_acting(graph, encoding)
    if memory is not None:
        graph.output("recurrent_out", memory, [actor.memory_size])
    return graph.finish()


@torch.no_grad()
def act(actor: Actor, feed: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Computes in torch, on the actor's device, what the acting graph computes from the same inputs."""
    given = {name: upload(torch.from_numpy(array), actor.version_number.device) for name, array in feed.items()}
    obs = [given[f"obs_{index}"] for index in range(len(actor.spec.observation_specs))]
    encoding, memory = actor.network_body.forward(obs, None, given.get("recurrent_in"))
    outputs = actor.action_model.act(encoding, given) | ({} if memory is None else {"recurrent_out": memory})
    return {name: tensor.cpu().numpy() for name, tensor in outputs.items()}
