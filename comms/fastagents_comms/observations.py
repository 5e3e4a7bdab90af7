"""Agents' observations, from protobuf records to one array per sensor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import ProtocolError, UserError
from .schema import PNG
from .specs import DimensionProperty, Observations, ObservationSpec, ObservationType, Version

IMAGE_LAYOUTS = ("auto", "chw", "hwc")
MAX_SENSOR_VALUES = 1 << 26  # one agent's numbers from one sensor; a 4096 x 4096 x 4 image
MAX_DECODED_BYTES = 1 << 31  # what one sensor's images in one message may unpack to

_CHANNEL_FIRST_SHAPES = (3, 0, 0)  # the first package that declares images as (C, H, W)
_CHANNEL_FIRST_FLOATS = (4, 0, 1)  # the first that also writes their floats in that order
_FLAT, _SPATIAL = DimensionProperty.NONE, DimensionProperty.TRANSLATIONAL_EQUIVARIANCE
_IMAGE = (_FLAT, _SPATIAL, _SPATIAL)


@dataclass(frozen=True, slots=True)
class _Sensor:
    label: str
    spec: ObservationSpec
    float_bytes: int
    as_bytes: bool
    channel_last_floats: bool


class ObservationReader:
    """Decodes the observations of one behavior, whose first record fixes the sensors and their types.

    `image_layout` is the order of uncompressed image floats, "chw" or "hwc"; "auto" takes it from `package`.
    """

    def __init__(self, first_agent: Any, package: Version | None, image_layout: str = "auto") -> None:
        if image_layout not in IMAGE_LAYOUTS:
            raise UserError(f"The image layout must be one of {', '.join(IMAGE_LAYOUTS)}, not '{image_layout}'.")
        self._sensors = [
            _describe_sensor(index, observation, package, image_layout)
            for index, observation in enumerate(first_agent.observations)
        ]
        self.specs: list[ObservationSpec] = [sensor.spec for sensor in self._sensors]
        self.byte_images: tuple[bool, ...] = tuple(sensor.as_bytes for sensor in self._sensors)

    def read(self, agents: Sequence[Any]) -> Observations:
        """Decodes `AgentInfo` messages into one new C-contiguous [len(agents), *shape] array per sensor."""
        rows = [agent.observations for agent in agents]
        if counts := set(map(len, rows)) - {len(self._sensors)}:
            raise ProtocolError(
                f"An agent sent {counts.pop()} observations, but its behavior began with {len(self._sensors)}: "
                f"{', '.join(sensor.label for sensor in self._sensors) or 'none'}. "
                "Agents that share a behavior name need the same sensors."
            )
        arrays = []
        for index, sensor in enumerate(self._sensors):
            if not sensor.as_bytes:
                floats = [row[index].float_data.data for row in rows]
                if set(map(len, floats)) == {sensor.float_bytes}:
                    arrays.append(np.ascontiguousarray(_view_floats(sensor, bytearray().join(floats), len(rows))))
                    continue
            arrays.append(_read_each(sensor, [row[index] for row in rows]))
        return tuple(arrays)


def _describe_sensor(index: int, observation: Any, package: Version | None, image_layout: str) -> _Sensor:
    label = f"sensor {index} ('{observation.name}')" if observation.name else f"sensor {index}"
    shape = tuple(observation.shape)
    if not 1 <= len(shape) <= 3 or min(shape) < 0 or max(*shape, math.prod(shape)) > MAX_SENSOR_VALUES:
        raise ProtocolError(
            f"The shape of {label} is {list(shape[:8])}. A sensor has one to three dimensions "
            f"and at most {MAX_SENSOR_VALUES:,} values."
        )
    declared = tuple(observation.dimension_properties)
    if any(declared) and (len(declared) != len(shape) or not set(declared) <= set(range(8))):
        raise ProtocolError(f"The dimension properties {list(declared[:8])} of {label} do not fit {list(shape)}.")
    if observation.observation_type not in (0, 1):
        raise ProtocolError(f"The observation type of {label} is {observation.observation_type}, which is unknown.")
    properties = tuple(map(DimensionProperty, declared)) if any(declared) else ()

    channel_last_floats = False
    if len(shape) == 3:
        if properties in (_IMAGE, _IMAGE[::-1]):
            channel_first = properties == _IMAGE
        else:
            channel_first = package is not None and package >= _CHANNEL_FIRST_SHAPES
        if not channel_first:
            shape, properties = shape[2:] + shape[:2], properties[2:] + properties[:2]
        if image_layout == "auto":
            channel_last_floats = not channel_first or (package is not None and package < _CHANNEL_FIRST_FLOATS)
        else:
            channel_last_floats = image_layout == "hwc"
    properties = properties or (_IMAGE if len(shape) == 3 else (_FLAT,) * len(shape))

    spec = ObservationSpec(shape, properties, ObservationType(observation.observation_type), observation.name)
    as_bytes = observation.compression_type == PNG and len(shape) == 3
    return _Sensor(label, spec, 4 * math.prod(shape), as_bytes, channel_last_floats)


def _view_floats(sensor: _Sensor, data: bytes | bytearray, count: int) -> NDArray[np.float32]:
    values = np.frombuffer(data, np.float32)
    if sensor.channel_last_floats:
        channels, height, width = sensor.spec.shape
        return values.reshape(count, height, width, channels).transpose(0, 3, 1, 2)
    return values.reshape(count, *sensor.spec.shape)


def _read_each(sensor: _Sensor, observations: list[Any]) -> NDArray[Any]:
    """Decodes a sensor agent by agent, since compression is each agent's own setting and can change at any time."""
    dtype = np.dtype(np.uint8 if sensor.as_bytes else np.float32)
    if len(observations) * sensor.float_bytes // 4 * dtype.itemsize > MAX_DECODED_BYTES:
        raise ProtocolError(
            f"{len(observations)} observations of shape {list(sensor.spec.shape)} from {sensor.label} "
            f"exceed the limit of {MAX_DECODED_BYTES >> 30} GiB for one message."
        )
    out = np.empty((len(observations), *sensor.spec.shape), dtype)
    for row, observation in zip(out, observations, strict=True):
        if observation.compression_type == PNG and row.ndim == 3 and row.size:
            _read_png(sensor, observation, row)
            continue
        data = observation.float_data.data
        if len(data) != sensor.float_bytes:
            raise ProtocolError(
                f"An agent sent {len(data) / 4:.10g} values for {sensor.label}, but its behavior began with "
                f"{sensor.float_bytes // 4} (shape {list(sensor.spec.shape)}). "
                "Agents that share a behavior name need the same sensors, and these cannot change size."
            )
        values = _view_floats(sensor, data, 1)[0]
        row[...] = np.rint(np.nan_to_num(values).clip(0, 1) * 255) if sensor.as_bytes else values
    return out


def _read_png(sensor: _Sensor, observation: Any, row: NDArray[Any]) -> None:
    from . import images  # Pillow costs memory and start-up time that runs without images need not pay

    # A grid sensor with one channel fills only the red plane, and only its name tells it from a grey camera.
    red_only = "GridSensor" in sensor.spec.name or sensor.spec.name.endswith("-OneHot")
    pixels = row if sensor.as_bytes else np.empty(row.shape, np.uint8)
    try:
        images.decode_into(pixels, observation.compressed_data, observation.channel_mapping, red_only)
    except ProtocolError as error:
        raise ProtocolError(f"The image from {sensor.label} cannot be read: {error}.") from None
    if not sensor.as_bytes:
        np.divide(pixels, np.float32(255), out=row)
