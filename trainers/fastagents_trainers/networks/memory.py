"""Defines the LSTM. A memory is one row per sequence: the hidden state, then the cell state."""

import torch
from torch import Tensor, nn

from fastagents_comms.errors import UserError
from fastagents_trainers.networks.graph import Graph

ONNX_GATES = (0, 3, 1, 2)  # where torch keeps the input, output, forget and cell gates


class Memory(nn.Module):
    def __init__(self, inputs: int, memory_size: int) -> None:
        super().__init__()
        if memory_size < 2 or memory_size % 2:
            raise UserError(f"The memory has two equal halves: set memory_size to an even number, not {memory_size}.")
        self.width = memory_size // 2
        self.lstm = nn.LSTM(inputs, self.width, batch_first=True)
        with torch.no_grad():
            for parameter in self.lstm.parameters():
                gates = parameter.chunk(4)  # input, forget, cell, output
                if parameter.dim() == 1:
                    parameter.zero_()
                    gates[1].fill_(1.0)
                else:
                    for gate in gates:
                        nn.init.xavier_uniform_(gate)

    def forward(self, x: Tensor, memory: Tensor | None, sequence_length: int) -> tuple[Tensor, Tensor]:
        """Runs over the sequences that `x` holds end to end. No memory means zeros."""
        state = None
        if memory is not None:
            halves = memory.reshape(-1, 2, self.width).transpose(0, 1).contiguous()
            state = (halves[:1], halves[1:])
        y, (hidden, cell) = self.lstm.forward(x.reshape(-1, sequence_length, x.shape[1]), state)
        return y.reshape(-1, self.width), torch.cat((hidden[0], cell[0]), 1)

    def write(self, graph: Graph, x: str, memory: str) -> tuple[str, str]:
        """Writes one step. The memory is [batch, 1, size] for Unity, and [batch, size] otherwise."""
        input_weight, hidden_weight, *biases = (
            torch.cat([parameter.chunk(4)[gate] for gate in ONNX_GATES]) for parameter in self.lstm.parameters()
        )
        weights = input_weight[None], hidden_weight[None], torch.cat(biases)[None]
        if graph.for_unity:
            steps = graph.transpose(graph.reshape(x, -1, 1, self.lstm.input_size), 1, 0, 2)
            memory = graph.transpose(memory, 1, 0, 2)
            state = [graph.slice(memory, 2, start, start + self.width) for start in (0, self.width)]
        else:
            steps = graph.along("Unsqueeze", x, 0)
            state = graph.multi_op("Split", 2, graph.along("Unsqueeze", memory, 0), axis=2)
        y, hidden, cell = graph.multi_op("LSTM", 3, steps, *weights, "", *state, hidden_size=self.width)
        memory = graph.concat([hidden, cell], -1)
        if graph.for_unity:
            y = graph.transpose(graph.along("Squeeze", y, 1), 1, 0, 2)
            return graph.reshape(y, -1, self.width), graph.transpose(memory, 1, 0, 2)
        return graph.reshape(y, -1, self.width), graph.along("Squeeze", memory, 0)
