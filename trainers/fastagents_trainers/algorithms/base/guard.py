"""Undoes an update that left NaN or infinity in the weights, the normalisers or Adam's moments."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Adam

from fastagents_trainers.algorithms.base.trainer import Trainer

_Place = tuple[object, ...]


class Guard:
    """Keeps a copy of the last finite state, as one flat array for each device and type of number.

    Tensors are looked up afresh each time, because the first gradient step creates Adam's moments and may move the
    parameters. They are restored in place, because flat arrays and captured graphs refer to their memory.
    """

    def __init__(self, trainer: Trainer[Any]) -> None:
        self._trainer = trainer
        self._good = self._copy()

    @torch.inference_mode()
    def keep_or_undo(self) -> bool:
        """Undoes the latest update if it left a non-finite number. Returns whether the update stands."""
        latest = self._copy()
        if all(flat.sum().isfinite() for _, flat in latest):
            self._good = latest
            return True
        good: dict[_Place, Tensor] = {}
        for sizes, flat in self._good:
            good.update(zip(sizes, flat.split(list(sizes.values())), strict=True))
        for place, tensor in self._tensors():
            if place in good:
                tensor.copy_(good[place].view(tensor.shape))
            else:  # a moment that this update created
                tensor.zero_()
        return False

    @torch.inference_mode()
    def _copy(self) -> list[tuple[dict[_Place, int], Tensor]]:
        groups: defaultdict[object, dict[_Place, Tensor]] = defaultdict(dict)
        for place, tensor in self._tensors():
            groups[tensor.device, tensor.dtype][place] = tensor.flatten()
        return [
            ({place: part.numel() for place, part in group.items()}, torch.cat(list(group.values())))
            for group in groups.values()
        ]

    def _tensors(self) -> Iterator[tuple[_Place, Tensor]]:
        return _walk({"modules": self._trainer.modules(), "extra": self._trainer.extra_state()}, ())


def _walk(value: object, place: _Place) -> Iterator[tuple[_Place, Tensor]]:
    if isinstance(value, Tensor):
        yield place, value
    elif isinstance(value, nn.Module):
        for name, tensor in chain(value.named_parameters(), value.named_buffers()):
            yield (*place, name), tensor
    elif isinstance(value, Adam):
        yield from _walk({id(parameter): moments for parameter, moments in value.state.items()}, place)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _walk(item, (*place, key))
