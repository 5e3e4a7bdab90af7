"""The acting graph's twin in torch: the same inputs and outputs, on any device."""

from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from fastagents_trainers.gpu.upload import upload
from fastagents_trainers.networks import Actor


@torch.no_grad()
def act(actor: Actor, feed: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    given = {name: upload(torch.from_numpy(array), actor.version_number.device) for name, array in feed.items()}
    obs = [given[f"obs_{index}"] for index in range(len(actor.spec.observation_specs))]
    encoding, memory = actor.network_body.forward(obs, None, given.get("recurrent_in"))
    out: dict[str, Tensor] = {} if memory is None else {"recurrent_out": memory}
    parts = []
    if (gaussian := actor.action_model.continuous) is not None:
        out["continuous"], out["continuous_for_unity"], *part = gaussian.act(encoding, given["normal_noise"])
        parts.append(part)
    if (branches := actor.action_model.discrete) is not None:
        out["discrete"], *part = branches.act(encoding, given["action_masks"], given["gumbel_noise"])
        parts.append(part)
    log_probs, entropies = zip(*parts, strict=True)
    out |= {"log_probs": torch.cat(log_probs, 1), "entropy": torch.stack(entropies).sum(0)}
    return {name: tensor.cpu().numpy() for name, tensor in out.items()}
