"""Takes the sampling noise, which is most of a bot's jitter, out of a policy that is about to be shipped."""

from math import log

import torch
from torch import nn

from fastagents_trainers.networks.actor import Actor

# What is left at smoothness 1. Choices keep more, because a bot that never varies them can get stuck.
LEAST_NOISE = 0.02
LEAST_TEMPERATURE = 0.1


@torch.no_grad()
def steady(actor: Actor, smoothness: float) -> None:
    """Narrows the actor's distributions in place. Its likeliest actions, and the operators of its graph, stay."""
    if not smoothness:
        return
    if (gaussian := actor.action_model.continuous) is not None:
        log_std = gaussian.log_sigma
        (log_std.bias if isinstance(log_std, nn.Linear) else log_std).add_(smoothness * log(LEAST_NOISE))
    if (branches := actor.action_model.discrete) is not None:
        for parameter in branches.parameters():
            parameter.div_(LEAST_TEMPERATURE**smoothness)
