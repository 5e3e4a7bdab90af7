"""This module reads the scalars of a TensorBoard event file, and the seed and start time that fastagents adds.

TensorBoard's own reader checks every byte in Python, and most bytes are histograms that no plot here needs.
"""

import functools
import json
import math
import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import masked_crc32c

from fastagents.results.stats import START

_HEADER = struct.Struct("<QI")  # a record's length, and the checksum of that
_CHECKSUM = struct.Struct("<I")


@dataclass(frozen=True, slots=True)
class Summary:
    """A summary holds the scalars that were written at one step."""

    step: int
    wall_time: float
    values: dict[str, float]  # by tag


@dataclass(slots=True)
class EventFile:
    opened_at: float = math.inf  # both trainers write a first event when they meet the behavior
    summaries: list[Summary] = field(default_factory=list)
    damaged: bool = False
    started_at: float | None = None  # when the trainer was started, from which its console counts Time Elapsed
    seed: int | None = None


class _CorruptLengthError(Exception):
    """A record's length cannot be trusted, so the next record cannot be found."""


def read_events(path: Path) -> EventFile:
    """Returns whatever is intact. Half a record at the end is no damage, because the run may be writing it."""
    found = EventFile()
    with path.open("rb") as file:
        try:
            for data, checksum in _records(file):
                if not _add_record(data, checksum, found):
                    found.damaged = True
        except _CorruptLengthError:
            found.damaged = True
    return found


def _records(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    left = os.fstat(file.fileno()).st_size
    while len(header := file.read(_HEADER.size)) == _HEADER.size:
        length, checksum = _HEADER.unpack(header)
        if checksum != _length_checksum(header[:8]):
            raise _CorruptLengthError
        left -= _HEADER.size + length + _CHECKSUM.size
        if left < 0 or len(body := file.read(length + _CHECKSUM.size)) < length + _CHECKSUM.size:
            return
        yield body[:length], _CHECKSUM.unpack_from(body, length)[0]


@functools.lru_cache(maxsize=4096)
def _length_checksum(length: bytes) -> int:
    return int(masked_crc32c(length))


def _add_record(data: bytes, checksum: int, found: EventFile) -> bool:
    """Adds the record to `found`, and returns whether the parts of it that were needed are intact."""
    try:
        event = Event.FromString(data)
    except (DecodeError, UnicodeDecodeError):
        return False
    values = {value.tag: value.simple_value for value in event.summary.value if value.HasField("simple_value")}
    start = [value.tensor for value in event.summary.value if value.tag == f"{START}/text_summary"]
    if not values and not start and found.opened_at < math.inf:
        return True
    if checksum != masked_crc32c(data) or not math.isfinite(event.wall_time):
        return False
    if found.opened_at == math.inf:
        found.opened_at = event.wall_time
    if start:
        try:
            about = json.loads(start[0].string_val[0])
            found.seed, found.started_at = int(about["seed"]), event.wall_time - float(about["elapsed_s"])
        except (LookupError, TypeError, ValueError):
            return False
    if values and found.summaries and found.summaries[-1].step == event.step:
        found.summaries[-1].values.update(values)
    elif values:
        found.summaries.append(Summary(event.step, event.wall_time, values))
    return True
