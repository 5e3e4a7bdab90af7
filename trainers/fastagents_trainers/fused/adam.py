"""Runs Adam over one flat array, however many parameters there are."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Adam

from fastagents_trainers.devices.private_torch import adam_kernel
from fastagents_trainers.fused.stack import Layer
from fastagents_trainers.networks.layers import joined


class FlatAdam:
    """Takes over a torch Adam: its parameters and moments become views of flat arrays, so that the modules and the
    optimiser go on saving as before. Build it after loading a checkpoint, which replaces the moments.

    The layers of each group in `side_by_side` read the same input, and are laid out to work as one wide layer.
    With `of`, it takes over only that network's parameters. A tensor that needs no gradient counts if it has one.
    """

    def __init__(
        self, optimizer: Adam, side_by_side: Iterable[Sequence[nn.Linear]] = (), of: nn.Module | None = None
    ) -> None:
        (group,) = optimizer.param_groups
        self._options = {key: group[key] for key in ("eps", "weight_decay", "amsgrad", "maximize")}
        self._options["beta1"], self._options["beta2"] = group["betas"]
        first = [getattr(layer, part) for layers in side_by_side for part in ("weight", "bias") for layer in layers]
        listed = dict.fromkeys([*first, *(group["params"] if of is None else of.parameters())])
        parameters: list[Tensor] = [p for p in listed if p.requires_grad or p.grad is not None]
        self.values = joined([parameter.detach().flatten() for parameter in parameters], 0)  # a lone one stays put
        self.gradient, self._mean, self._square = (torch.zeros_like(self.values) for _ in range(3))
        taken = max((int(state["step"]) for state in optimizer.state.values()), default=0)
        self._counts = self.values.new_full((len(parameters),), taken)
        self._arrays: Any = [self.values], [self.gradient], [self._mean], [self._square], [], [self._counts[0]]
        self._starts: dict[Tensor, int] = {}
        start = 0
        for parameter, count in zip(parameters, self._counts, strict=True):
            self._starts[parameter] = start
            start += parameter.numel()
            parameter.data = self._view(self.values, [parameter])
            state = optimizer.state[parameter]
            state["step"] = count
            for name, flat in (("exp_avg", self._mean), ("exp_avg_sq", self._square)):
                view = self._view(flat, [parameter])
                state[name] = view.copy_(state[name]) if name in state else view

    def gradient_of(self, parameter: Tensor) -> Tensor:
        return self._view(self.gradient, [parameter])

    def layer(self, *layers: nn.Linear) -> Layer:
        """Returns one layer, or a whole group of `side_by_side`."""
        weights, biases = [layer.weight for layer in layers], [layer.bias for layer in layers]
        return Layer(*(self._view(flat, part) for flat in (self.values, self.gradient) for part in (weights, biases)))

    def lstm_layers(self, lstm: nn.LSTM) -> tuple[Layer, Layer]:
        """Returns the LSTM's layers on its input and on its hidden state."""
        weights, biases = [list(lstm.parameters())[part] for part in (slice(2), slice(2, 4))]
        on_input, on_hidden = (
            Layer(weight.detach(), bias.detach(), self.gradient_of(weight), self.gradient_of(bias))
            for weight, bias in zip(weights, biases, strict=True)
        )
        return on_input, on_hidden

    def step(self, learning_rate: float) -> None:
        self._counts.add_(1)
        adam_kernel()(*self._arrays, lr=learning_rate, **self._options)

    def _view(self, flat: Tensor, parameters: Sequence[Tensor]) -> Tensor:
        start = self._starts[parameters[0]]
        end = start + sum(parameter.numel() for parameter in parameters)
        assert end == self._starts[parameters[-1]] + parameters[-1].numel(), "these were not laid side by side"
        rest = parameters[0].shape[1:]
        return flat[start:end].view(parameters[0].shape if len(parameters) == 1 else (-1, *rest))
