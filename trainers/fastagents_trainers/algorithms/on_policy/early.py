"""Keeps the values and rewards that were computed as their steps arrived, so that the players' pause is shorter."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from fastagents_trainers.algorithms.on_policy.batch import RolloutBatch
from fastagents_trainers.data.experience import Ids


class EarlyRows:
    """Holds rows of numbers by the serial of a record, until the next update. Only the learner's thread uses it."""

    def __init__(self) -> None:
        self._parts: list[tuple[Ids, Tensor]] = []

    def add(self, serials: Ids, rows: Tensor) -> None:
        self._parts.append((serials, rows))

    def forget(self) -> None:
        self._parts = []

    def take(self, serials: Ids, batch: RolloutBatch, compute: Callable[[Tensor], Tensor]) -> Tensor:
        """Returns a row for each serial. `compute` gives those that are missing, from their places in `serials`."""

        def computed(places: Tensor) -> list[Tensor]:
            return list(map(compute, places.split(batch.rows_per_pass))) if len(places) else []

        parts, self._parts = self._parts, []
        if not parts:
            return torch.cat(computed(torch.arange(len(serials), device=batch.device)))
        known, rows = zip(*parts, strict=True)
        _, places, kept = np.intersect1d(serials, np.concatenate(known), return_indices=True)
        missing = np.delete(np.arange(len(serials)), places)
        unordered = torch.cat([torch.cat(rows)[batch.tensor(kept)], *computed(batch.tensor(missing))])
        return unordered[batch.tensor(np.argsort(np.concatenate([places, missing])))]
