"""Says where each position along one dimension of a tensor was in the old tensor."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

NEW = -1

Part = tuple[int | None, "Axis"]  # the number of the old part that this one continues, and how


@dataclass(frozen=True)
class Axis:
    sources: tuple[int, ...]  # for each position, its old position or NEW
    old_size: int

    @classmethod
    def resized(cls, old_size: int, size: int) -> "Axis":
        """Returns an axis that has grown or shrunk at its end."""
        return cls(tuple(position if position < old_size else NEW for position in range(size)), old_size)

    @classmethod
    def gathered(cls, parts: Sequence[Part], old_sizes: Sequence[int]) -> "Axis":
        """Joins parts that may have been added, removed or reordered. The old ones lay end to end."""
        starts = [0, *accumulate(old_sizes)]
        sources = (
            NEW if part is None or source == NEW else starts[part] + source
            for part, axis in parts
            for source in axis.sources
        )
        return cls(tuple(sources), starts[-1])

    def __len__(self) -> int:
        return len(self.sources)

    def __add__(self, other: "Axis") -> "Axis":
        return Axis.gathered([(0, self), (1, other)], [self.old_size, other.old_size])

    def __mul__(self, count: int) -> "Axis":
        return Axis.gathered([(part, self) for part in range(count)], [self.old_size] * count)

    @property
    def added(self) -> list[int]:
        return [position for position, source in enumerate(self.sources) if source == NEW]

    @property
    def removed(self) -> list[int]:
        return sorted(set(range(self.old_size)).difference(self.sources))

    def with_copies(self) -> "Axis":
        """Fills the new positions with the old ones in turn.

        LayerNorm then finds the mean and variance that it found before: exactly so, if the size is a multiple.
        """
        return Axis(tuple(position % self.old_size for position in range(len(self))), self.old_size)
