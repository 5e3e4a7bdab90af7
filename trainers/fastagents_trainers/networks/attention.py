"""Computes attention over a set of entities, some of which are padding."""

from math import sqrt

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fastagents_comms.errors import UserError
from fastagents_trainers.networks.graph import FLOAT, Graph
from fastagents_trainers.networks.layers import MLP, normal

HEADS = 4
PADDING_BELOW = 0.01
PADDED_SCORE = -1e6
EPSILON = 1e-7


def attention_layer(inputs: int, width: int) -> nn.Linear:
    return normal(inputs, width, sqrt(0.125 / width))


def find_padding(entities: Tensor) -> Tensor:
    """Flags the unused slots, [n, entities]. Unity fills them with zeros, so an entity near zero counts too."""
    return entities.detach().square().sum(2) < PADDING_BELOW


def write_padding(graph: Graph, entities: str) -> str:
    """Writes `find_padding` into the graph, with floats for flags."""
    squares = graph.op("Pow", entities, 2.0)
    below = graph.op("Less", graph.along("ReduceSum", squares, 2, keepdims=0), PADDING_BELOW)
    return graph.op("Cast", below, to=FLOAT)


class EntityEmbedding(nn.Module):
    """Embeds each of [n, entities, features], together with the agent's own [n, own_size] if that is not 0."""

    def __init__(self, features: int, width: int, own_size: int = 0) -> None:
        super().__init__()
        self.own_size = own_size
        self.self_ent_encoder = MLP([attention_layer(own_size + features, width)])

    def forward(self, entities: Tensor, own: Tensor | None = None) -> Tensor:
        if own is None:
            return self.self_ent_encoder.forward(entities)
        # The agent's share of the product is the same for all its entities, so it is computed once.
        layer = self.self_ent_encoder.layers[0]
        own_weight, entity_weight = layer.weight.split([self.own_size, entities.shape[2]], 1)
        return F.silu(F.linear(entities, entity_weight) + F.linear(own, own_weight, layer.bias)[:, None])

    def write(self, graph: Graph, entities: str, count: int, own: str | None) -> str:
        layer = self.self_ent_encoder.layers[0]
        if own is None:
            return graph.swish(graph.linear_each(entities, layer))
        if graph.for_unity:
            repeated = graph.concat([graph.reshape(own, -1, 1, self.own_size)] * count)
            return graph.swish(graph.linear_each(graph.concat([repeated, entities], 2), layer))
        own_share = graph.op("Gemm", own, layer.weight[:, : self.own_size], layer.bias, transB=1)
        entity_share = graph.op("MatMul", entities, layer.weight[:, self.own_size :].T)
        return graph.swish(graph.op("Add", entity_share, graph.along("Unsqueeze", own_share, 1)))


class SelfAttention(nn.Module):
    """Applies residual self-attention, averaged over the real entities: [n, entities, width] to [n, width]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        if width % HEADS:
            raise UserError(f"Attention has {HEADS} heads: set hidden_units to a multiple of {HEADS}, not {width}.")
        self.width = width
        self.fc_q = attention_layer(width, width)
        self.fc_k = attention_layer(width, width)
        self.fc_v = attention_layer(width, width)
        self.fc_out = attention_layer(width, width)

    def forward(self, entities: Tensor, padding: Tensor) -> Tensor:
        """`padding` is bool [n, entities]. A row with no real entity gives zeros."""
        n, count, width = entities.shape
        x = F.layer_norm(entities, (width,))
        layers = (self.fc_q, self.fc_k, self.fc_v)
        projected = F.linear(x, torch.cat([fc.weight for fc in layers]), torch.cat([fc.bias for fc in layers]))
        q, k, v = projected.view(n, count, 3, HEADS, width // HEADS).permute(2, 0, 3, 1, 4).unbind()
        # Plain products beat scaled_dot_product_attention on sets this small, and GAIL needs their second derivative.
        # The scale is that of the whole width, not of one head, as in ML-Agents.
        scores = torch.add(padding[:, None, None] * PADDED_SCORE, q @ k.transpose(2, 3), alpha=1 / sqrt(width))
        attended = (scores.softmax(3) @ v).transpose(1, 2).reshape(n, count, width)
        y = F.layer_norm(self.fc_out.forward(attended) + x, (width,))
        real = (~padding).to(y.dtype)
        return (y * (real / (real.sum(1, keepdim=True) + EPSILON))[:, :, None]).sum(1)

    def write(self, graph: Graph, entities: str, padding: str, count: int) -> str:
        x = graph.layer_norm(entities, self.width)
        q, k, v = (
            graph.reshape(graph.linear_each(x, layer), -1, count, HEADS, self.width // HEADS)
            for layer in (self.fc_q, self.fc_k, self.fc_v)
        )
        weights = graph.op("Softmax", self._write_scores(graph, q, k, graph.reshape(padding, -1, 1, 1, count)), axis=3)
        attended = graph.transpose(graph.op("MatMul", weights, graph.transpose(v, 0, 2, 1, 3)), 0, 2, 1, 3)
        mixed = graph.linear_each(graph.reshape(attended, -1, count, self.width), self.fc_out)
        y = graph.layer_norm(graph.op("Add", mixed, x), self.width)
        real = graph.op("Sub", 1.0, padding)
        total = graph.along("ReduceSum", graph.op("Mul", y, graph.reshape(real, -1, count, 1)), 1, keepdims=0)
        return graph.op("Div", total, graph.op("Add", graph.along("ReduceSum", real, 1, keepdims=1), EPSILON))

    def _write_scores(self, graph: Graph, q: str, k: str, padding: str) -> str:
        q = graph.transpose(q, 0, 2, 1, 3)
        if graph.for_unity:
            # Barracuda permutes only two axes at a time. The -1 and +1 keep importers from merging the two swaps.
            k = graph.op("Add", graph.op("Sub", graph.transpose(k, 0, 2, 1, 3), 1.0), 1.0)
            products = graph.op("MatMul", q, graph.transpose(k, 0, 1, 3, 2))
            products = graph.op("Mul", graph.op("Sub", 1.0, padding), products)
        else:
            products = graph.op("MatMul", q, graph.transpose(k, 0, 2, 3, 1))
        return graph.op("Add", graph.op("Div", products, sqrt(self.width)), graph.op("Mul", padding, PADDED_SCORE))
