"""How `auto` looks for the first reward of a game that seldom gives one."""

import torch

from fastagents_trainers.networks import Actor

_LEANING_OF_CHOICES = 3.0  # the deviation of a logit
_LEANING_OF_ACTIONS = 1.0  # of a continuous action's mean, before tanh


@torch.no_grad()
def lean(actor: Actor, strength: float) -> None:
    """Makes a policy that has not learnt prefer some random actions, or none with a `strength` of 0.

    An agent that draws each action anew shakes on the spot. One that keeps a leaning for a while gets somewhere.
    """
    heads = actor.action_model
    biases = [(layer.bias, _LEANING_OF_CHOICES) for layer in heads.discrete.layers] if heads.discrete else []
    biases += [(heads.continuous.mu.bias, _LEANING_OF_ACTIONS)] if heads.continuous else []
    for bias, deviation in biases:
        bias.normal_(std=deviation * strength)
