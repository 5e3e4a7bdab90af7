"""Measures how much a policy changes its action from one step to the next: the temporal loss of CAPS (2012.06644).

It compares means and probabilities, not samples, so it leaves exploration alone. `export.steady` deals with the noise.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from fastagents_trainers.networks import Actor
from fastagents_trainers.networks.continuous import CLIP

KNEE = 0.1  # a smaller change counts by its square, so that the loss never pins a policy that is still constant

# What a change of 1 costs at smoothness 1, in units that do not depend on the rewards' scale.
PRICE_IN_ADVANTAGES = 0.1  # standardised ones, for PPO and POCA
PRICE_IN_ENTROPY = 4.0  # in entropy coefficients, which SAC and auto tune to what an action is worth


class Pairs(NamedTuple):
    """Holds each step with the one after it, as sequences of `length` steps laid end to end."""

    obs: tuple[Tensor, ...]
    next_obs: tuple[Tensor, ...]
    allowed: Tensor  # bool [rows, sum of branches]: at both steps, so that a change forced by a mask costs nothing
    share: Tensor  # [rows], of the mean; 0 for padding and where the episode ends
    memory: Tensor | None  # [sequences, memory size]
    length: int


def shares(done: Tensor, real: Tensor | None) -> Tensor:
    """Returns `Pairs.share` for minibatches whose rows lie along the last dimension."""
    goes_on = 1 - done.float()
    return goes_on / done.shape[-1] if real is None else goes_on * real / real.sum(-1, keepdim=True).clamp(min=1)


def action_changes(actor: Actor, pairs: Pairs, *, trains_encoder: bool = True) -> Tensor:
    """Returns the mean change [components] of each continuous action, as the game gets it, and of each branch."""
    body, heads, length = actor.network_body, actor.action_model, pairs.length
    obs = [
        torch.cat((now[::length, None], following.unflatten(0, (-1, length))), 1).flatten(0, 1)
        for now, following in zip(pairs.obs, pairs.next_obs, strict=True)
    ]
    with torch.set_grad_enabled(trains_encoder):
        x, goals = body.observation_encoder.forward(obs)
    encoding = body.recall(body.mix(x, goals), pairs.memory, length + 1)[0].unflatten(0, (-1, length + 1))
    both, changes = (encoding[:, :-1].flatten(0, 1), encoding[:, 1:].flatten(0, 1)), []
    if (gaussian := heads.continuous) is not None:
        means = map(gaussian.mu.forward, both)
        before, after = (mean.tanh() if gaussian.squashed else mean.clamp(-CLIP, CLIP) / CLIP for mean in means)
        changes.append(F.smooth_l1_loss(after, before, reduction="none", beta=KNEE))
    if (branches := heads.discrete) is not None:
        before, after = (branches.forward(one, pairs.allowed).softmax(2) for one in both)
        changes.append(F.smooth_l1_loss(after, before, reduction="none", beta=KNEE).sum(2) / 2)
    return pairs.share @ torch.cat(changes, 1)
