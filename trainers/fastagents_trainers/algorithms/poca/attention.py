"""Computes self-attention over the members of a group, of which there are seldom more than a few."""

from math import sqrt

import torch
from torch import Tensor
from torch.nn import functional as F

from fastagents_trainers.networks import SelfAttention
from fastagents_trainers.networks.attention import HEADS, PADDED_SCORE

LARGEST_SMALL_SET = 5  # up to here, elementwise products beat a batch of tiny matrix products


class GroupAttention(SelfAttention):
    def pool(self, members: Tensor, padding: Tensor | None) -> Tensor:
        """Computes `forward` for [size, sets, width]. `padding` is [size, sets], or None if every set is full."""
        size, sets, width = members.shape
        if size > LARGEST_SMALL_SET:
            padding = members.new_zeros(size, sets, dtype=torch.bool) if padding is None else padding
            return self.forward(members.transpose(0, 1), padding.T)
        x = F.layer_norm(members, (width,))
        q, k, v = (layer.forward(x).view(size, sets, HEADS, -1) for layer in (self.fc_q, self.fc_k, self.fc_v))
        scores = (q[:, None] * k).sum(4) / sqrt(width)  # [query, key, sets, heads]
        if padding is not None:
            scores = scores + padding[:, :, None] * PADDED_SCORE
        attended = (scores.softmax(1)[..., None] * v).sum(1).view(size, sets, width)
        y = F.layer_norm(self.fc_out.forward(attended) + x, (width,))
        if padding is None:
            return y.sum(0) / size
        real = ~padding
        return (y * (real / real.sum(0))[:, :, None]).sum(0)
