"""The side channels: engine settings and environment parameters to Unity, statistics from it."""

import struct
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import Any, NamedTuple
from uuid import UUID

from fastagents_comms.errors import ProtocolError

ENGINE = UUID("e951342c-4f7e-11ea-b238-784f4387d1f7").bytes_le
PARAMETERS = UUID("534c891e-810f-11ea-a9d0-822485860400").bytes_le
FLOAT_PROPERTIES = UUID("60ccf7d0-4f7e-11ea-b238-784f4387d1f7").bytes_le
STATS = UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520").bytes_le

_HEAD = struct.Struct("<16si")


class Aggregation(IntEnum):
    """How the values of one statistic combine in a summary."""

    AVERAGE = 0
    MOST_RECENT = 1
    SUM = 2
    HISTOGRAM = 3


class Stat(NamedTuple):
    key: str
    value: float
    aggregation: Aggregation


class Distribution(IntEnum):
    UNIFORM = 0
    GAUSSIAN = 1
    MULTI_RANGE = 2


class Sampled(NamedTuple):
    """The arguments of `sampled_parameter`."""

    name: str
    seed: int
    distribution: Distribution
    numbers: tuple[float, ...]


def frame(channel: bytes, payload: bytes) -> bytes:
    return _HEAD.pack(channel, len(payload)) + payload


def frames(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yields each frame's channel and payload."""
    at = 0
    while at < len(data):
        start = at + _HEAD.size
        channel, size = _HEAD.unpack_from(data, at) if start <= len(data) else (b"", -1)
        if not 0 <= size <= len(data) - start:
            raise ProtocolError("a side-channel message is cut short")
        at = start + size
        yield channel, data[start:at]


def engine_settings(
    *,
    width: int | None,
    height: int | None,
    quality_level: int | None,
    time_scale: float | None,
    target_frame_rate: int | None,
    capture_frame_rate: int | None,
) -> bytes:
    """Encodes the settings that are not None."""
    kinds: list[tuple[str, tuple[float | None, ...]]] = [
        ("<iii", (width, height)),
        ("<ii", (quality_level,)),
        ("<if", (time_scale,)),
        ("<ii", (target_frame_rate,)),
        ("<ii", (capture_frame_rate,)),
    ]
    return b"".join(
        frame(ENGINE, struct.pack(layout, kind, *values))
        for kind, (layout, values) in enumerate(kinds)
        if None not in values
    )


def constant_parameter(name: str, value: float) -> bytes:
    return frame(PARAMETERS, _string(name) + struct.pack("<if", 0, value))


def sampled_parameter(name: str, seed: int, distribution: Distribution, numbers: Sequence[float]) -> bytes:
    """Encodes a sampler. `numbers` are (min, max), (mean, deviation), or the bounds of every range in a row."""
    payload = _string(name) + struct.pack("<iii", 1, seed, distribution)
    if distribution is Distribution.MULTI_RANGE:
        payload += struct.pack("<i", len(numbers))
    return frame(PARAMETERS, payload + struct.pack(f"<{len(numbers)}f", *numbers))


def read_sampled(payload: bytes) -> Sampled | None:
    """Reads back the payload of a parameter's frame. Returns None for a constant."""
    (size,) = struct.unpack_from("<i", payload)
    name, rest = payload[4 : 4 + size].decode(), payload[4 + size :]
    if struct.unpack_from("<i", rest) == (0,):
        return None
    _, seed, distribution = struct.unpack_from("<iii", rest)
    numbers = rest[16 if distribution == Distribution.MULTI_RANGE else 12 :]
    return Sampled(name, seed, Distribution(distribution), struct.unpack(f"<{len(numbers) // 4}f", numbers))


def _stat(payload: bytes) -> Stat:
    try:
        (size,) = struct.unpack_from("<I", payload)
        rest = payload[4 + size :]
        (value,) = struct.unpack_from("<f", rest)
        aggregation = Aggregation(int.from_bytes(rest[4:8], "little"))
    except (struct.error, ValueError):
        raise ProtocolError("a StatsRecorder message cannot be read") from None
    return Stat(payload[4 : 4 + size].decode(errors="replace"), value, aggregation)


def _string(text: str) -> bytes:
    data = text.encode()
    return struct.pack("<i", len(data)) + data


# By channel, what turns a payload from the game into a message. A channel that is not listed gives its payloads.
READERS: dict[bytes, Callable[[bytes], Any]] = {STATS: _stat}


def read(data: bytes) -> dict[bytes, list[Any]]:
    """Returns the messages in a step's side-channel data, by channel."""
    messages: dict[bytes, list[Any]] = {}
    for channel, payload in frames(data):
        messages.setdefault(channel, []).append(READERS.get(channel, bytes)(payload))
    return messages
