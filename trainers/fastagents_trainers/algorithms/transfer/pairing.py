"""Finds which of a checkpoint's sensors or branches each of the game's continues."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

from fastagents_comms.errors import UserError
from fastagents_trainers.settings.hints import Hint


class Item(NamedTuple):
    """Describes a sensor or a branch."""

    label: str  # what messages and hints call it
    name: str  # Unity's, or empty if there is none
    shape: tuple[int, ...]

    def __str__(self) -> str:
        if len(self.shape) == 2:
            return f"{self.label} (entities of {self.shape[0]})"
        return f"{self.label} ({'x'.join(map(str, self.shape))})"


def pair(old: Sequence[Item], new: Sequence[Item], hints: Mapping[str, Hint], *, appends: bool) -> list[int | None]:
    """Returns the position in `old` of each new item. With `appends`, items without names come and go at the end."""
    sources: list[int | None] = [None] * len(new)
    left = {at: item for at, item in enumerate(old) if hints.get(item.label, Hint()).word != "gone"}
    right = {at: item for at, item in enumerate(new) if hints.get(item.label, Hint()).word != "new"}

    def join(old_at: int, new_at: int) -> None:
        if len(left.pop(old_at).shape) == len(right.pop(new_at).shape):  # a vector never continues an image
            sources[new_at] = old_at

    for new_at, item in list(right.items()):
        if was := hints.get(item.label, Hint()).was:
            if not (found := [at for at, one in left.items() if was in (one.label, one.name)]):
                raise UserError(f"--changes says that {item.label} was {was}, but that is not among {_listed(old)}.")
            join(found[0], new_at)
    for (old_at, one), (new_at, other) in product(list(left.items()), list(right.items())):
        is_free = old_at in left and new_at in right
        if is_free and one.name and other.name and (one.name == other.name or one.label == other.label):
            join(old_at, new_at)
    for rank in sorted({len(item.shape) for item in left.values()} & {len(item.shape) for item in right.values()}):
        olds, news = ({at: item for at, item in side.items() if len(item.shape) == rank} for side in (left, right))
        before, now = ([item.shape for item in side.values()] for side in (olds, news))
        is_named = all(item.name for item in (*olds.values(), *news.values()))
        pairs = _by_shape(before, now) if is_named else _by_order(before, now, appends)
        if pairs is None:
            was_label, label = next(iter(olds.values())).label, next(iter(news.values())).label
            raise UserError(
                f"the checkpoint has {_listed(list(olds.values()))} where the game has {_listed(list(news.values()))}, "
                f'and which is which cannot be told. Say so with --changes, as in "{label}: was {was_label}", '
                f'"{label}: new" or "{was_label}: gone".'
            )
        for old_at, new_at in pairs:
            join(list(olds)[old_at], list(news)[new_at])
    return sources


Shapes = Sequence[tuple[int, ...]]
Pairs = list[tuple[int, int]]


def _by_shape(old: Shapes, new: Shapes) -> Pairs | None:
    """Pairs the shapes that occur once on each side. Returns None if both sides have others."""
    pairs = [(at, new.index(shape)) for at, shape in enumerate(old) if old.count(shape) == new.count(shape) == 1]
    return pairs if len(pairs) == min(len(old), len(new)) else None


def _by_order(old: Shapes, new: Shapes, appends: bool) -> Pairs | None:
    """Pairs by position, unless a shape seems to have moved. Returns None if there are several readings."""
    in_order = [(at, at) for at in range(min(len(old), len(new)))]
    if appends and all(old[at] == new[at] for at, _ in in_order):
        return in_order
    if len(old) == len(new):
        differing = [at for at, _ in in_order if old[at] != new[at]]
        if not {old[at] for at in differing} & {new[at] for at in differing}:
            return in_order
        return None if appends else _by_shape(old, new)
    shorter, longer = sorted((old, new), key=len)
    earliest, latest = _places(shorter, longer), _places(shorter[::-1], longer[::-1])
    if earliest is None or latest is None:
        return in_order if appends and all(old[at] <= new[at] for at, _ in in_order) else None
    if earliest != [len(longer) - 1 - at for at in reversed(latest)]:
        return None
    return [(at, place) if shorter is old else (place, at) for at, place in enumerate(earliest)]


def _places(shorter: Shapes, longer: Shapes) -> list[int] | None:
    """Returns the earliest positions at which `longer` holds all of `shorter`, in order."""
    places: list[int] = []
    for at, shape in enumerate(longer):
        if len(places) < len(shorter) and shape == shorter[len(places)]:
            places.append(at)
    return places if len(places) == len(shorter) else None


def _listed(items: Sequence[Item]) -> str:
    return ", ".join(map(str, items)) or "nothing"
