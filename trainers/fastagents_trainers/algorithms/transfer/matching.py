"""Works out how a game's sensors and actions have changed, and says so in the game's terms."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from math import gcd

from fastagents_comms.errors import UserError
from fastagents_comms.specs import BehaviorSpec, ObservationSpec, ObservationType
from fastagents_trainers.algorithms.transfer.axes import NEW, Axis, Part
from fastagents_trainers.algorithms.transfer.pairing import Item, pair
from fastagents_trainers.settings.hints import Hint

CONTINUOUS = "Continuous Actions"
_STACKED = re.compile(r"StackingSensor_size([1-9][0-9]*)_")
_VECTOR_SIZE = re.compile(r"(?<=VectorSensor)_size[0-9]+")
_BESIDES_TAGS = 2  # a ray has one value for each tag, then a flag for no hit and the distance
_GREY_AND_COLOR = {1, 3}


class GameChanges:
    """Maps the game's values and actions to those of a checkpoint. Raises UserError where that is ambiguous.

    A sensor's axis runs along a vector, the channels of an image, or the values of one entity.
    """

    def __init__(self, before: BehaviorSpec, now: BehaviorSpec, hints: Mapping[str, Hint]) -> None:
        self.before, self.now = before, now
        self.kept: list[str] = []  # these three hold clauses for the user
        self.added: list[str] = []
        self.lost: list[str] = []
        old_sensors, sensors = (_sensor_items(spec.observation_specs) for spec in (before, now))
        old_branches, branches = (_branch_items(spec) for spec in (before, now))
        self._hints = _resolved(hints, [*sensors, *branches], [*old_sensors, *old_branches])
        self.sensors = self._match_sensors(old_sensors, sensors)
        sizes = before.action_spec.continuous_size, now.action_spec.continuous_size
        self.continuous = self._values(CONTINUOUS, *sizes)
        self.branches = self._match_branches(old_branches, branches)
        self.choices = Axis.gathered(self.branches, before.action_spec.discrete_branches)

    def __bool__(self) -> bool:
        return bool(self.kept or self.added or self.lost)

    def _match_sensors(self, old: list[Item], new: list[Item]) -> list[Part]:
        sources, parts = pair(old, new, self._hints, appends=False), list[Part]()
        self.lost += [f"{item} is gone" for at, item in enumerate(old) if at not in sources]
        for source, item in zip(sources, new, strict=True):
            size, was = item.shape[0], None if source is None else old[source]
            if was and len(was.shape) == 3 and (was.shape[1:] != item.shape[1:] or _changes_color(was, item)):
                self.lost.append(f"{was} is now {item}, and must be learnt again")
                source = was = None
            elif not was:
                self.added.append(f"{item} is new")
            elif was.name and item.name and was.label != item.label:
                self.kept.append(f"{item.label} was called {was.label}")
            parts.append((source, self._frames(was, item) if was else Axis.resized(0, size)))
        if (order := [source for source, _ in parts if source is not None]) != sorted(order):
            self.kept.append("the sensors are in another order")
        for (source, _), item, sensor in zip(parts, new, self.now.observation_specs, strict=True):
            if source is not None and old[source].name:
                was_goal = self.before.observation_specs[source].observation_type == ObservationType.GOAL_SIGNAL
                if was_goal != (sensor.observation_type == ObservationType.GOAL_SIGNAL):
                    told = self.lost if was_goal else self.added
                    told.append(f"{item.label} is {'no longer' if was_goal else 'now'} a goal")
        buffers = [
            source for (source, _), s in zip(parts, self.now.observation_specs, strict=True) if len(s.shape) == 2
        ]
        if None in buffers and any(source is not None for source in buffers):
            self.lost.append("the entities of a new buffer sensor take attention from the others")
        return parts

    def _match_branches(self, old: list[Item], new: list[Item]) -> list[Part]:
        sources, parts = pair(old, new, self._hints, appends=True), list[Part]()
        self.lost += [f"the old {item.label} is gone" for at, item in enumerate(old) if at not in sources]
        for at, (source, item) in enumerate(zip(sources, new, strict=True)):
            if source is None:
                self.added.append(f"{item.label} is new, with {item.shape[0]} choices")
                parts.append((None, Axis.resized(0, item.shape[0])))
                continue
            if source != at:
                self.kept.append(f"{item.label} was {old[source].label}")
            parts.append((source, self._values(item.label, old[source].shape[0], item.shape[0])))
        return parts

    def _frames(self, old: Item, new: Item) -> Axis:
        """Matches a stack's frames from the newest, which is the last, and the values in each of them."""
        frames, hint = _frame_count(new), self._hints.get(new.label, Hint())
        old_frames = hint.old_frames or (_frame_count(old) if old.name and new.name else _guessed_frames(old, new))
        if old.shape[0] % old_frames:
            raise UserError(f"{old} cannot have had {old_frames} frames. Correct --changes.")
        old_size, size = old.shape[0] // old_frames, new.shape[0] // frames
        if not (hint.added or hint.removed or hint.word) and len(new.shape) == 1:
            _refuse_changed_tags(new.label, old_size, size)
        values = self._values(new.label, old_size, size, " in each frame" if frames > 1 else "")
        if old_frames != frames:
            told = self.added if frames > old_frames else self.lost
            told.append(f"{new.label} went from {old_frames} to {frames} stacked frames")
        parts = [(at if at >= 0 else None, values) for at in range(old_frames - frames, old_frames)]
        return Axis.gathered(parts, [old_size] * old_frames)

    def _values(self, label: str, old_size: int, size: int, unit: str = "") -> Axis:
        axis, hint = Axis.resized(old_size, size), self._hints.get(label)
        if hint and (hint.added or hint.removed):
            stay = [at for at in range(old_size) if not any(at in span for span in hint.removed)]
            places = [at for at in range(size) if not any(at in span for span in hint.added)]
            beyond = any(span.last >= size for span in hint.added) or any(s.last >= old_size for s in hint.removed)
            if beyond or len(stay) != len(places):
                raise UserError(
                    f"{label} went from {old_size} to {size}{unit}, which the positions in --changes do not explain. "
                    "They count from 0: + among the new positions, and - among the old ones."
                )
            sources = dict(zip(places, stay, strict=True))
            axis = Axis(tuple(sources.get(at, NEW) for at in range(size)), old_size)
        change = f"{'grew' if size > old_size else 'shrank'} from {old_size} to" if size != old_size else "still has"
        if axis.added:
            self.added.append(f"{label} {change} {size}{unit} (new: {_positions(axis.added)})")
        if axis.removed:
            self.lost.append(f"{label} {change} {size}{unit} (gone: {_positions(axis.removed)})")
        return axis


def _sensor_items(sensors: Sequence[ObservationSpec]) -> list[Item]:
    """Labels sensors without the sizes in their names, if that tells them apart. A buffer's capacity is left out."""
    short = [_VECTOR_SIZE.sub("", _STACKED.sub("", sensor.name)) for sensor in sensors]
    return [
        Item(
            (label if short.count(label) == 1 else sensor.name) or f"sensor {at}",
            sensor.name,
            (int(sensor.shape[1]), 1) if len(sensor.shape) == 2 else tuple(map(int, sensor.shape)),
        )
        for at, (label, sensor) in enumerate(zip(short, sensors, strict=True))
    ]


def _branch_items(spec: BehaviorSpec) -> list[Item]:
    return [Item(f"Branch {at}", "", (int(size),)) for at, size in enumerate(spec.action_spec.discrete_branches)]


def _resolved(hints: Mapping[str, Hint], new: Sequence[Item], old: Sequence[Item]) -> dict[str, Hint]:
    """Returns the hints by label, and raises for one that names nothing."""
    resolved = {}
    for name, hint in hints.items():
        items = old if hint.word == "gone" else [*new, Item(CONTINUOUS, "", ())]
        if not (labels := [item.label for item in items if name.lower() in (item.label.lower(), item.name.lower())]):
            raise UserError(
                f"--changes names {name}, which is not among {', '.join(item.label for item in items)}. "
                f"If it belongs to another behavior, write BEHAVIOR/{name}."
            )
        resolved[labels[0]] = hint
    return resolved


def _frame_count(sensor: Item) -> int:
    found = _STACKED.match(sensor.name)
    return int(found[1]) if found and sensor.shape[0] % int(found[1]) == 0 else 1


def _guessed_frames(old: Item, new: Item) -> int:
    """Returns the frames of a sensor that has no name to tell them: either their number or their size has stayed."""
    frames, size = _frame_count(new), old.shape[0]
    frame = new.shape[0] // frames
    if frames == 1 or not size:
        return frames
    readings = {count for count in (frames, size // frame) if count and size % count == 0}
    readings = {count for count in readings if count == frames or count * frame == size}
    if len(readings) != 1:
        raise UserError(
            f"{new.label} now has {frames} stacked frames of {frame} values, and the checkpoint does not say how its "
            f'{size} values were stacked. Say so with --changes, as in "{new.label}: had 1 frame".'
        )
    return readings.pop()


def _changes_color(old: Item, new: Item) -> bool:
    return {item.shape[0] // _frame_count(item) for item in (old, new)} == _GREY_AND_COLOR and bool(old.name)


def _refuse_changed_tags(label: str, old_size: int, size: int) -> None:
    """Raises if a ray sensor's sizes fit a change of its Detectable Tags, which changes every ray and not the end."""
    if old_size == size or "ray" not in label.lower().replace("array", ""):
        return
    (fewer, more), sign = sorted((old_size, size)), "+" if size > old_size else "-"
    readings = [
        f'"{label}: {sign}{_positions(range(fewer // rays - _BESIDES_TAGS, more // rays - _BESIDES_TAGS))}'
        f'/{more // rays}" for {rays} rays'
        for rays in range(3, fewer // _BESIDES_TAGS + 1, 2)
        if gcd(old_size, size) % rays == 0
    ]
    if readings:
        raise UserError(
            f"{label} went from {old_size} to {size} values, which may be a change in every ray. If the end of its "
            f"Detectable Tags has changed, add --changes {' or '.join(readings)}. If rays were added after the others, "
            f'add --changes "{label}: end", and if their angles have changed, --changes "{label}: new".'
        )


def _positions(positions: Sequence[int]) -> str:
    runs = [[at for _, at in run] for _, run in groupby(enumerate(positions), lambda pair: pair[1] - pair[0])]
    return ", ".join(f"{run[0]}..{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
