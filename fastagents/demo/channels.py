"""Unity's end of the side channels. It shares no code with the trainer's end, so that each checks the other."""

import struct
import uuid
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import Refusal

ENGINE = uuid.UUID("e951342c-4f7e-11ea-b238-784f4387d1f7")
PARAMETERS = uuid.UUID("534c891e-810f-11ea-a9d0-822485860400")
STATS = uuid.UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520")
GAME = uuid.UUID("0f5b7a52-6c1e-4d0b-9a53-2f6d1c7e8b44")  # the game's own channel, which echoes what it is sent

_ENGINE_SETTINGS = {
    0: ("ii", ("width", "height")),
    1: ("i", ("quality_level",)),
    2: ("f", ("time_scale",)),
    3: ("i", ("target_frame_rate",)),
    4: ("i", ("capture_frame_rate",)),
}


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, layout: str) -> tuple[Any, ...]:
        try:
            values = struct.unpack_from("<" + layout, self.data, self.at)
        except struct.error:
            raise Refusal("Side-channel data is cut short, or has a negative length.") from None
        self.at += struct.calcsize("<" + layout)
        return values

    def counted(self, code: str) -> tuple[Any, ...]:
        return self.take(f"{self.take('i')[0]}{code}")


def frame(channel: uuid.UUID, payload: bytes) -> bytes:
    return channel.bytes_le + struct.pack("<i", len(payload)) + payload


def stat_frame(key: str, value: float) -> bytes:
    """Encodes one value of a statistic that the trainer averages."""
    text = key.encode("ascii", "replace")
    return frame(STATS, struct.pack(f"<i{len(text)}sfi", len(text), text, value, 0))


def split_frames(data: bytes) -> Iterator[tuple[uuid.UUID, bytes]]:
    cursor = _Cursor(data)
    while cursor.at < len(data):
        yield uuid.UUID(bytes_le=cursor.take("16s")[0]), cursor.counted("s")[0]


def engine_settings(payload: bytes) -> dict[str, float]:
    cursor = _Cursor(payload)
    (kind,) = cursor.take("i")
    if kind not in _ENGINE_SETTINGS:
        raise Refusal(f"There is no engine setting of kind {kind}.")
    layout, names = _ENGINE_SETTINGS[kind]
    return dict(zip(names, cursor.take(layout), strict=True))


def parameter_setting(payload: bytes) -> dict[str, Any]:
    """Decodes an environment parameter: its `name`, and a `value` or a `sampler` with its `seed` and `numbers`."""
    cursor = _Cursor(payload)
    name = cursor.counted("s")[0].decode("ascii", "replace")
    (kind,) = cursor.take("i")
    if kind == 0:
        return {"name": name, "value": cursor.take("f")[0]}
    seed, sampler = cursor.take("ii")
    if kind != 1 or sampler not in (0, 1, 2):
        raise Refusal(f"Environment parameter '{name}' has the unknown kind {kind} or sampler {sampler}.")
    numbers = cursor.counted("f") if sampler == 2 else cursor.take("ff")
    if not numbers or len(numbers) % 2:
        raise Refusal(f"The intervals of environment parameter '{name}' are not pairs.")
    sampler_name = ("uniform", "gaussian", "multirangeuniform")[sampler]
    return {"name": name, "sampler": sampler_name, "seed": seed, "numbers": list(numbers)}


class Parameters:
    """The environment parameters received so far. As in Unity, a sampler draws afresh at every read."""

    def __init__(self) -> None:
        self._settings: dict[str, tuple[dict[str, Any], np.random.Generator]] = {}

    def set(self, setting: dict[str, Any]) -> None:
        self._settings[setting["name"]] = setting, np.random.default_rng(setting.get("seed", 0) % 2**32)

    def draw(self, name: str, default: float, count: int) -> NDArray[np.float64]:
        if name not in self._settings:
            return np.full(count, default, np.float64)
        setting, rng = self._settings[name]
        if "value" in setting:
            return np.full(count, setting["value"], np.float64)
        if setting["sampler"] == "gaussian":
            mean, deviation = map(float, setting["numbers"])
            return mean + deviation * rng.standard_normal(count)
        lows, highs = np.array(setting["numbers"], np.float64).reshape(-1, 2).T
        widths = np.abs(highs - lows)
        picks = rng.choice(len(lows), count, p=widths / widths.sum() if widths.any() else None)
        return np.asarray(lows[picks] + (highs - lows)[picks] * rng.random(count))
