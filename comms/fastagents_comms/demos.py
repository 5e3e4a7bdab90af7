"""Reads the `.demo` files of Unity's Demonstration Recorder."""

import logging
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from .brains import MAX_ACTIONS, action_spec
from .errors import ProtocolError, UserError
from .observations import ObservationReader
from .schema import message_class
from .specs import HUGE_BY_NATURE, ActionSpec, BehaviorSpec, Demonstrations, Observations, Version, describe

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 1 << 32
BRAIN_OFFSET = 33  # the metadata is padded to this length, so that the recorder can rewrite it in place

_CHUNK_BYTES = 1 << 24  # observations are unpacked this much at a time
_Meta, _Brain, _Pair = map(message_class, ("DemonstrationMeta", "Brain", "DemonstrationPair"))


@dataclass(frozen=True, slots=True)
class _Recording:
    """One file: its rows, and its records with their observations still packed."""

    path: Path
    records: list[memoryview]
    reader: ObservationReader
    declared: ActionSpec  # by the brain parameters, which leave out actuator components
    record: NDArray[np.int64]
    continuous: NDArray[np.float32]
    discrete: NDArray[np.float64]  # as written, so perhaps outside the branches
    reward: NDArray[np.float32]
    done: NDArray[np.bool_]


def load_demonstrations(
    path: str | os.PathLike[str],
    expected: BehaviorSpec | None = None,
    package: Version | None = None,
    image_layout: str = "auto",
) -> Demonstrations:
    """Loads one file, or every `.demo` in a folder. A sensor is uint8 if every file holds it as PNG, else float32.

    A file does not say which package recorded it, so `package` and `image_layout` are those of the game in training.
    """
    recordings, empty = [], []
    for file in _find_files(Path(path)):
        with _naming(file):
            if recording := _read_recording(file, package, image_layout):
                recordings.append(recording)
            else:
                empty.append(file)
    if not recordings:
        raise UserError(f"The demonstration {empty[0]} is empty: it holds no complete step. Record for longer.")
    for file in empty:
        logger.warning("The demonstration %s is empty: it holds no complete step, so it is left out.", file)
    spec = expected or BehaviorSpec(recordings[0].reader.specs, _recorded_actions(recordings))
    for recording in recordings:
        declared_fit = _declares(recording, expected) if expected else recording.declared == recordings[0].declared
        if not (declared_fit and _fits(recording, spec)):
            own = BehaviorSpec(recording.reader.specs, _recorded_actions([recording]))
            other = "the behavior" if expected else str(recordings[0].path)
            raise UserError(
                f"The demonstration {recording.path} has {describe(own)}, but {other} has {describe(spec)}. "
                "Record it again with the agent as it is now."
            )
    starts = np.cumsum([0] + [len(recording.records) for recording in recordings[:-1]])
    discrete = np.concatenate([each.discrete for each in recordings])
    return Demonstrations(
        spec=spec,
        obs=_unpack_observations(recordings, Path(path)),
        record=np.concatenate([start + each.record for start, each in zip(starts, recordings, strict=True)]),
        continuous=np.nan_to_num(np.concatenate([each.continuous for each in recordings]), posinf=0, neginf=0),
        discrete=np.where(_in_branches(discrete, spec), discrete, 0).astype(np.int64),
        reward=np.concatenate([each.reward for each in recordings]),
        done=np.concatenate([each.done for each in recordings]),
        action_fault=next(filter(None, (_action_fault(each, spec) for each in recordings)), None),
    )


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"The demonstration {path} cannot be opened: {error.strerror}.") from None
    except (DecodeError, UnicodeDecodeError):
        raise UserError(f"The demonstration {path} is damaged, or is not a .demo file.") from None
    except ProtocolError as error:
        raise UserError(f"The demonstration {path} cannot be read. {error}") from None


def _find_files(path: Path) -> list[Path]:
    with _naming(path):
        if path.is_file():
            return [path]
        if not path.is_dir():
            raise UserError(f"There is no demonstration file or folder at {path}. Check demo_path.")
        files = sorted(file for file in path.iterdir() if file.suffix.lower() == ".demo" and file.is_file())
    if not files:
        raise UserError(f"The folder {path} holds no .demo files. Check demo_path.")
    return files


def _delimited(data: memoryview, at: int) -> tuple[memoryview, int] | None:
    """Returns the message behind the varint length at `at`, and where it ends, or None if the file ends first."""
    length = 0
    for index, byte in enumerate(data[at : at + 5]):
        length |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            start = at + index + 1
            return (data[start : start + length], start + length) if start + length <= len(data) else None
    return None


def _split_file(path: Path) -> tuple[Any, list[memoryview]]:
    """Returns the brain parameters and packed records. A recorder that saw no decision may have written neither."""
    size = path.stat().st_size
    if size > MAX_FILE_BYTES:
        raise ProtocolError(f"It has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}. Record several files.")
    data = memoryview(path.read_bytes())
    head, brain = _delimited(data, 0), _delimited(data, BRAIN_OFFSET)
    meta = _Meta.FromString(bytes(head[0])) if head else None
    if not data or (meta is not None and not meta.steps and len(data) <= BRAIN_OFFSET):
        return None, []
    if head is None or meta is None or brain is None:
        raise ProtocolError("It is cut short, or is not a .demo file.")
    if meta.api_version not in (0, 1):
        raise ProtocolError(f"Its format version is {meta.api_version}, and only 0 and 1 are known.")

    # A recorder that was never closed leaves the count at 0, and perhaps half a record. One that was closed ends the
    # file with a copy of the metadata, which is no record, even when the count is 0.
    records: list[memoryview] = []
    at = brain[1]
    if data[at:] == head[0]:
        at = len(data)
    while (meta.steps == 0 or len(records) < meta.steps) and (found := _delimited(data, at)) and found[0]:
        records.append(found[0])
        at = found[1]
    if meta.steps and len(records) != meta.steps:
        raise ProtocolError(f"It should hold {meta.steps} steps, but ends after {len(records)}.")
    return _Brain.FromString(bytes(brain[0])), records


def _read_recording(path: Path, package: Version | None, image_layout: str) -> _Recording | None:
    """Reads one file, or returns None if it holds no complete step."""
    brain, records = _split_file(path)
    if not records:
        return None
    declared = action_spec(brain)
    actions, rewards, terminals = [], [], []
    for packed in records:
        pair = _Pair.FromString(bytes(packed))
        actions.append(_action_values(pair.action, declared))
        rewards.append(pair.agent.reward)
        terminals.append(pair.agent.done)
    done = np.array(terminals, bool)
    record = np.flatnonzero(~done[:-1]).astype(np.int64)
    if not len(record):
        return None

    # The recorder writes a record before the decision that it asks for, so the action is in the next record. Unity's
    # own example files instead keep each action beside its observation, which leaves their last record without one.
    lag = 0 if any(actions[0]) and not any(actions[-1]) else 1
    chosen = [actions[index + lag] for index in record]
    if len({(len(continuous), len(discrete)) for continuous, discrete in chosen}) != 1:
        raise ProtocolError("Its number of actions changes from step to step.")
    continuous = np.array([values for values, _ in chosen], np.float32)
    discrete = np.array([values for _, values in chosen], np.float64)
    reward = np.array(rewards, np.float32)[record + 1]
    if not np.isfinite(reward).all():
        raise ProtocolError("A reward in it is NaN or infinite.")

    reader = _make_reader(_Pair.FromString(bytes(records[0])).agent, package, image_layout)
    return _Recording(path, records, reader, declared, record, continuous, discrete, reward, done[record + 1])


def _action_values(action: Any, declared: ActionSpec) -> tuple[list[float], list[float]]:
    """Returns the continuous and the discrete values, from either the present or the legacy fields."""
    if action.continuous or action.discrete:
        return action.continuous[:], action.discrete[:]
    return (action.legacy[:], []) if declared.continuous_size else ([], action.legacy[:])


def _make_reader(agent: Any, package: Version | None, image_layout: str) -> ObservationReader:
    channel_last = any(
        len(sensor.shape) == 3 and sensor.dimension_properties[:] in ([], [0, 0, 0], [2, 2, 1])
        for sensor in agent.observations
    )
    if channel_last and package is not None and package >= (3, 0, 0):
        return ObservationReader(agent, None)  # an older package recorded it, so this game's layout says nothing
    return ObservationReader(agent, package, image_layout)


def _recorded_actions(recordings: list[_Recording]) -> ActionSpec:
    """Returns the first recording's actions. Where branch sizes are undeclared or too small, the choices give them."""
    first = recordings[0]
    count = first.discrete.shape[1]
    choices = np.concatenate([each.discrete for each in recordings if each.discrete.shape[1] == count])
    sizes = choices.max(axis=0, initial=0, where=choices < MAX_ACTIONS).astype(np.int64) + 1
    if len(first.declared.discrete_branches) == count > 0:
        sizes = np.maximum(sizes, first.declared.discrete_branches)
    return ActionSpec(first.continuous.shape[1], tuple(sizes.tolist()))


def _declares(recording: _Recording, spec: BehaviorSpec) -> bool:
    """Whether the declared branches are among the spec's. Actuator components add theirs before or after them."""
    branches, declared = tuple(spec.action_spec.discrete_branches), recording.declared.discrete_branches
    return any(branches[start : start + len(declared)] == declared for start in range(len(branches) + 1))


def _fits(recording: _Recording, spec: BehaviorSpec) -> bool:
    branches = spec.action_spec.discrete_branches
    return (
        [sensor.shape for sensor in recording.reader.specs] == [tuple(each.shape) for each in spec.observation_specs]
        and recording.continuous.shape[1] == spec.action_spec.continuous_size
        and recording.discrete.shape[1] == len(branches)
    )


def _in_branches(discrete: NDArray[np.float64], spec: BehaviorSpec) -> NDArray[np.bool_]:
    return (discrete >= 0) & (discrete < np.array(spec.action_spec.discrete_branches))


def _action_fault(recording: _Recording, spec: BehaviorSpec) -> str | None:
    """Describes the first action that the behavior cannot take, and the fix."""
    if len(outside := np.argwhere(~_in_branches(recording.discrete, spec))):
        row, branch = outside[0]
        size = spec.action_spec.discrete_branches[branch]
        return (
            f"The demonstration {recording.path} has the action {recording.discrete[row, branch]:.10g} in discrete "
            f"branch {branch}, whose size of {size} allows 0 to {size - 1}. Make the agent's Heuristic() write only "
            "those, or enlarge the branch in Behavior Parameters, and then record again."
        )
    if len(invalid := np.argwhere(~np.isfinite(recording.continuous))):
        return (
            f"In the demonstration {recording.path}, continuous action {invalid[0, 1]} is NaN or infinite. "
            "Make the agent's Heuristic() write numbers from -1 to 1, and then record again."
        )
    return None


def _unpack_observations(recordings: list[_Recording], path: Path) -> Observations:
    shapes = [sensor.shape for sensor in recordings[0].reader.specs]
    as_bytes = zip(*(recording.reader.byte_images for recording in recordings), strict=True)
    dtypes = [np.dtype(np.uint8 if all(flags) else np.float32) for flags in as_bytes]
    total = sum(len(recording.records) for recording in recordings)
    record_bytes = sum(math.prod(shape) * dtype.itemsize for shape, dtype in zip(shapes, dtypes, strict=True))
    if total * record_bytes > (memory := psutil.virtual_memory().total):
        raise UserError(
            f"The demonstrations at {path} unpack to {total * record_bytes / 1e9:,.1f} GB, "
            f"and this computer has {memory / 1e9:,.1f} GB of memory. Use fewer or shorter recordings."
        )
    columns = tuple(np.empty((total, *shape), dtype) for shape, dtype in zip(shapes, dtypes, strict=True))
    chunk = min(max(_CHUNK_BYTES // (record_bytes + 1), 1), 4096)
    at = 0
    for recording in recordings:
        with _naming(recording.path):
            for start in range(0, len(recording.records), chunk):
                agents = [_Pair.FromString(bytes(each)).agent for each in recording.records[start : start + chunk]]
                for index, (column, values) in enumerate(zip(columns, recording.reader.read(agents), strict=True)):
                    if values.dtype != np.uint8 and not (abs(values) < HUGE_BY_NATURE).all():
                        raise ProtocolError(f"An observation of sensor {index} in it is NaN, infinite or huge.")
                    column[at : at + len(agents)] = values if values.dtype == column.dtype else values / np.float32(255)
                at += len(agents)
    return columns
