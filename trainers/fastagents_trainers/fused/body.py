"""Chooses the stack that runs a network's body and heads."""

from torch import nn

from fastagents_trainers.fused.adam import FlatAdam
from fastagents_trainers.fused.recurrent import RecurrentStack
from fastagents_trainers.fused.stack import Stack, plain_layers
from fastagents_trainers.fused.wide import WideStack, make_stack
from fastagents_trainers.networks import Body


def stack_of(
    body: Body, adam: FlatAdam, heads: list[nn.Linear], sequences: int, length: int
) -> Stack | WideStack | RecurrentStack:
    """Returns a stack for so many `sequences` of this `length`, on the arrays of `adam`."""
    layers, top = list(map(adam.layer, plain_layers(body, or_lstm=True) or ())), adam.layer(*heads)
    if body.lstm is None:
        return make_stack([*layers, top], sequences * length)
    on_input, feedback = adam.lstm_layers(body.lstm.lstm)
    return RecurrentStack([*layers, on_input], feedback, top, sequences, length)
