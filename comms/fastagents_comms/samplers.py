"""Draws the values of samplers for packages 1.0 and 1.1, which understand only constant parameters."""

import struct
from collections.abc import Sequence

import numpy as np

from fastagents_comms.side_channels import Distribution, Sampled, constant_parameter, frame, frames, read_sampled
from fastagents_comms.specs import parse_version

_FIRST_WITH_SAMPLERS = (1, 2, 0)
(_LARGEST_FLOAT,) = struct.unpack("<f", b"\xff\xff\x7f\x7f")


def lacks_samplers(package_version: str) -> bool:
    return (parse_version(package_version) or _FIRST_WITH_SAMPLERS) < _FIRST_WITH_SAMPLERS


class SamplerDraws:
    """Turns the samplers among one player's parameters into constants, again and again."""

    def __init__(self, player: Sequence[int]) -> None:
        """`player` is mixed into each sampler's seed, so that no two players get the same values."""
        self._player = player
        self._samplers: dict[str, tuple[Sampled, np.random.Generator]] = {}

    def adopt(self, parameters: bytes) -> bytes:
        """Takes the frames that set every parameter, and returns them with a first draw in place of each sampler."""
        self._samplers, constants = {}, []
        for channel, payload in frames(parameters):
            if sampled := read_sampled(payload):
                self._samplers[sampled.name] = sampled, np.random.default_rng([sampled.seed % 2**32, *self._player])
            else:
                constants.append(frame(channel, payload))
        return b"".join(constants) + self.fresh()

    def fresh(self) -> bytes:
        """Returns the frames that give each sampled parameter a new value."""
        return b"".join(
            constant_parameter(name, max(-_LARGEST_FLOAT, min(_draw(*sampler), _LARGEST_FLOAT)))
            for name, sampler in self._samplers.items()
        )


def _draw(sampled: Sampled, rng: np.random.Generator) -> float:
    numbers = sampled.numbers
    if sampled.distribution is Distribution.GAUSSIAN:
        return numbers[0] + numbers[1] * rng.standard_normal()
    ranges = list(zip(numbers[::2], numbers[1::2], strict=True))
    if not (total := sum(high - low for low, high in ranges)):
        return ranges[rng.integers(len(ranges))][0]
    along = total * rng.random()  # the ranges laid end to end, so that each counts by its length
    for low, high in ranges:
        if along < high - low:
            return low + along
        along -= high - low
    return ranges[-1][1]
