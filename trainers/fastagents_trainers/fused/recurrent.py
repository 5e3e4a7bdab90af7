"""Runs Swish layers, an LSTM and a linear head forward and backward through time, for sequences of one length."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fastagents_trainers.devices.private_torch import sigmoid_backward, tanh_backward
from fastagents_trainers.fused.stack import Layer, Stack


class RecurrentStack:
    """Rows are in time order: every sequence's first step, then every second one, and so on.

    The last of `layers` is the LSTM's layer on its input, and `feedback` is its layer on the hidden state. Only what
    depends on the step before is computed step by step.
    """

    def __init__(self, layers: Sequence[Layer], feedback: Layer, head: Layer, sequences: int, length: int) -> None:
        self._below, self._head = Stack(layers, sequences * length), Stack([head], sequences * length)
        self._feedback = feedback
        self._width = width = feedback.weight.shape[1]
        new = feedback.weight.new_zeros
        self._gates, self._slopes = new(2, length, sequences, 4, width)  # input, forget, cell, output
        self._hidden, self._cell = new(2, length + 1, sequences, width)
        self._candidate, self._squashed, self._to_cell, self._by_hidden = new(4, length, sequences, width)
        self._by_cell = new(sequences, width)
        gates, slopes, hidden, cell = self._gates, self._slopes, self._hidden, self._cell
        # Taking a view costs as much as a small product, so each step's views are taken once.
        forward = (gates.flatten(2), *gates.unbind(2), self._candidate, self._squashed)
        self._forward = list(zip(*forward, hidden[:-1], cell[:-1], hidden[1:], cell[1:], strict=True))
        backward = (self._by_hidden, self._to_cell, gates[:, :, 1], slopes[:, :, :3], slopes[:, :, 3])
        self._backward = list(zip(*backward, slopes.flatten(2), strict=True))[::-1]

    def start(self, memory: Tensor) -> None:
        """Sets the memory, [sequences, 2 * width], that the next `forward` begins with."""
        self._hidden[0], self._cell[0] = memory[:, : self._width], memory[:, self._width :]

    def forward(self, x: Tensor) -> Tensor:
        torch.add(self._below.forward(x), self._feedback.bias, out=self._gates.view(len(x), -1))
        weight = self._feedback.weight.T
        for gates, admit, keep, drive, show, candidate, squashed, hidden, cell, next_hidden, next_cell in self._forward:
            gates.addmm_(hidden, weight)
            candidate.copy_(drive).tanh_()
            gates.sigmoid_()
            torch.mul(keep, cell, out=next_cell).addcmul_(admit, candidate)
            torch.mul(show, torch.tanh(next_cell, out=squashed), out=next_hidden)
        return self._head.forward(self._hidden[1:].flatten(0, 1))

    def backward(self, gradient: Tensor) -> Tensor:
        self._by_hidden.flatten(0, 1).copy_(self._head.backward(gradient, to_input=True))
        admit, keep, _, show = self._gates.unbind(2)
        slopes = self._slopes.unbind(2)
        sigmoid_backward(self._candidate, admit, grad_input=slopes[0])
        sigmoid_backward(self._cell[:-1], keep, grad_input=slopes[1])
        tanh_backward(admit, self._candidate, grad_input=slopes[2])
        sigmoid_backward(self._squashed, show, grad_input=slopes[3])
        tanh_backward(show, self._squashed, grad_input=self._to_cell)

        by_cell, later = self._by_cell.zero_(), None
        by_cell_per_gate = by_cell[:, None]
        for by_hidden, to_cell, kept, cell_slopes, show_slope, by_gates in self._backward:
            if later is not None:
                by_hidden.addmm_(later, self._feedback.weight)
            by_cell.addcmul_(by_hidden, to_cell)
            cell_slopes.mul_(by_cell_per_gate)
            show_slope.mul_(by_hidden)
            by_cell.mul_(kept)
            later = by_gates

        by_gates = self._slopes.view(len(gradient), -1)
        torch.mm(by_gates.T, self._hidden[:-1].flatten(0, 1), out=self._feedback.weight_gradient)
        torch.sum(by_gates, 0, out=self._feedback.bias_gradient)
        return self._below.backward(by_gates)
