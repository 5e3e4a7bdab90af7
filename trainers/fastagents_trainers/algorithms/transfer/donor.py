"""Fills single layers from the tensors of a saved network."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor, nn

from fastagents_trainers.algorithms.transfer.axes import NEW, Axis
from fastagents_trainers.algorithms.transfer.matching import GameChanges
from fastagents_trainers.networks import Memory
from fastagents_trainers.networks.vectors import Normalizer


class Donor:
    """Writes a saved network's tensors into a new one, in place. Gradients must be off.

    A kept unit gives new inputs a weight of 0, so it computes what it did. A new unit keeps its random weights, and so
    can learn: nothing reads it yet.
    """

    def __init__(self, network: nn.Module, saved: Mapping[str, Tensor], changes: GameChanges) -> None:
        self.saved = saved
        self.changes = changes
        self.names = {module: name for name, module in network.named_modules()}  # where to look in `saved`
        self.is_whole = True  # whether every layer has found its old self

    def find(self, module: nn.Module, key: str = "weight") -> Tensor | None:
        return self.saved.get(f"{self.names[module]}.{key}".lstrip("."))

    def redirect(self, module: nn.Module, old_name: str) -> None:
        """Looks for this module, and all inside it, under another name."""
        self.names |= {inner: name for name, inner in module.named_modules(prefix=old_name)}

    def copy_fitting(self, module: nn.Module) -> bool:
        """Copies the tensors that have kept their shape, and returns whether all have."""
        pairs = [(ours, self.find(module, key)) for key, ours in module.state_dict().items()]
        fitting = [(ours, old) for ours, old in pairs if old is not None and old.shape == ours.shape]
        for ours, old in fitting:
            ours.copy_(old)
        return len(fitting) == len(pairs)

    def expect_none(self, module: nn.Module, *keys: str) -> None:
        """Notes a loss if the saved network has one of these tensors, for which the new one has no place."""
        self.is_whole &= all(self.find(module, key) is None for key in keys)

    def units(self, layer: nn.Linear | nn.Conv2d) -> Axis:
        old = self.find(layer)
        return Axis.resized(0 if old is None else len(old), len(layer.weight))

    def layer(self, layer: nn.Linear | nn.Conv2d, inputs: Axis, rows: Axis | Tensor | None = None) -> Axis:
        """Fills a layer, and returns the axis of its units. A matrix in `rows` makes each unit a blend of old ones."""
        weight, bias, units = self.find(layer), self.find(layer, "bias"), self.units(layer)
        rows = units if rows is None else rows
        old_rows = rows.old_size if isinstance(rows, Axis) else rows.shape[1]
        if weight is None or bias is None or weight.shape != (old_rows, inputs.old_size, *layer.weight.shape[2:]):
            self.is_whole = False
            return units
        if isinstance(rows, Tensor):
            weight, bias, rows = rows @ weight, rows @ bias, Axis.resized(len(rows), len(rows))
        assert layer.bias is not None
        random_weights = layer.weight[:, inputs.added]
        place(layer.weight, weight, rows, inputs)
        if not layer.weight.requires_grad:  # RND's target could never learn to read the new inputs
            layer.weight[:, inputs.added] = random_weights
        place(layer.bias, bias, rows)
        return units

    def stack(self, layers: Iterable[nn.Linear], axis: Axis) -> Axis:
        for layer in layers:
            units = self.layer(layer, axis)
            axis = Axis.resized(units.old_size or axis.old_size, len(units))  # after an added layer, what fits is kept
        return axis

    def memory(self, memory: Memory, inputs: Axis) -> Axis:
        lstm = memory.lstm
        on_input, on_hidden, *biases = (self.find(lstm, name) for name, _ in lstm.named_parameters())
        if on_input is None or on_hidden is None or on_input.shape[1] != inputs.old_size:
            self.is_whole = False
            return Axis.resized(0, memory.width)
        units = Axis.resized(on_hidden.shape[1], memory.width)
        columns: list[list[Axis]] = [[inputs], [units], [], []]
        for ours, old, read in zip(lstm.parameters(), (on_input, on_hidden, *biases), columns, strict=True):
            assert old is not None
            place(ours, old, units * 4, *read)
        return units

    def normalizer(self, normalizer: Normalizer, values: Axis) -> None:
        """New values start as if no step had been seen, while the old ones keep the weight of all theirs."""
        keys = "normalization_steps", "running_mean", "running_variance", "missed_steps"
        steps, mean, variance, missed = (self.find(normalizer, key) for key in keys)
        if steps is None or mean is None or variance is None or len(mean) != values.old_size:
            self.is_whole = False
            return
        normalizer.normalization_steps.copy_(steps)
        normalizer.running_variance.fill_(float(steps))
        normalizer.missed_steps.fill_(int(steps) - 1)
        place(normalizer.running_mean, mean, values)
        place(normalizer.running_variance, variance, values)
        place(normalizer.missed_steps, torch.zeros_like(mean) if missed is None else missed, values)


def take(old: Tensor, axis: Axis, dim: int) -> Tensor:
    """Rearranges one dimension, with zeros in the new positions."""
    padded = torch.cat((old, old.new_zeros(*old.shape[:dim], 1, *old.shape[dim + 1 :])), dim)
    return padded.index_select(dim, torch.tensor(axis.sources, dtype=torch.long) % padded.shape[dim])


def place(ours: Tensor, old: Tensor, rows: Axis, *columns: Axis) -> None:
    """Overwrites the kept rows of `ours`, and leaves the new ones."""
    for dim, axis in enumerate((rows, *columns)):
        old = take(old, axis, dim)
    kept = [row for row, source in enumerate(rows.sources) if source != NEW]
    ours[kept] = old[kept].to(ours)
