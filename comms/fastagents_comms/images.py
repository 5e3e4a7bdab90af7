"""PNG observations: one or more files back to back, whose planes become the channels of one 8-bit image."""

import io
import struct
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .errors import ProtocolError

MAX_SIDE = 8192  # pixels

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CHUNK = struct.Struct(">I4s")
_HEADER = struct.Struct(">I4sII5s")
_PLAIN_RGB = bytes([8, 2, 0, 0, 0])  # 8 bits a plane, RGB, not interlaced: what Unity's own sensors send

Plane = NDArray[np.uint8]


class _Png(NamedTuple):
    whole: bytes
    width: int
    height: int
    plain: bool
    pixels: bytes  # the zlib stream of its IDAT chunks


def decode_into(out: NDArray[np.uint8], data: bytes, mapping: Sequence[int], red_only: bool = False) -> None:
    """Fills `out` [channels, height, width] from one observation's `compressed_data`.

    Entry j of `mapping` is the channel of plane j, or -1. Planes that share a channel are averaged, unless `red_only`
    says that the first holds the value.
    """
    channels, height, width = out.shape
    sources = _sources(channels, tuple(mapping))
    needed = len(mapping) or channels
    planes = _planes(data, height, width, needed)
    if len(planes) < needed:
        # A stack's unfilled slots come first, and each is one black file however many files a real frame takes.
        if not mapping or planes[0].any():
            raise ProtocolError(f"its PNG data holds {len(planes)} planes where {needed} are needed")
        planes = [planes[0]] * (needed - len(planes)) + planes
    for channel, group in enumerate(sources):
        if len(group) == 1 or red_only or len(planes) == 1:
            out[channel] = planes[group[0]]
        else:
            total = np.full((height, width), len(group) // 2, np.uint16 if len(group) < 256 else np.uint32)
            for index in group:
                total += planes[index]
            out[channel] = total // len(group)


@lru_cache(maxsize=64)
def _sources(channels: int, mapping: tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
    """Returns the indices of the planes that make up each channel."""
    if not mapping:
        return ((0, 1, 2),) if channels == 1 else tuple((plane,) for plane in range(channels))
    if set(mapping) - {-1} != set(range(channels)) or len(mapping) > 4 * channels + 4:
        raise ProtocolError(f"its channel mapping {list(mapping[:32])} does not describe {channels} channels")
    groups: list[list[int]] = [[] for _ in range(channels)]
    for plane, channel in enumerate(mapping):
        if channel >= 0:
            groups[channel].append(plane)
    return tuple(map(tuple, groups))


def _planes(data: bytes, height: int, width: int, needed: int) -> list[Plane]:
    images: list[Image.Image] = []
    for png in _split(data):
        if max(png.height, png.width) > MAX_SIDE:
            raise ProtocolError(f"its PNG is {png.height}x{png.width} pixels, and the limit is {MAX_SIDE} a side")
        if (png.height, png.width) not in ((height, width), (width, height)):
            raise ProtocolError(f"its PNG is {png.height}x{png.width} pixels where {height}x{width} were declared")
        if len(images) == needed:
            raise ProtocolError(f"it holds more PNG files than {needed} planes can use")
        image = _decode(png)
        # A grid sensor that is not square declares its sides the other way round.
        images.append(image if png.height == height else image.transpose(Image.Transpose.TRANSPOSE))
    if not images:
        raise ProtocolError("its PNG data is empty")

    # A file counts as three planes, unless a custom sensor's grey or alpha planes add up to just what is needed.
    if any(image.mode != "RGB" for image in images) and sum(len(image.getbands()) for image in images) != needed:
        images = [image.convert("RGB") for image in images]
    return [np.frombuffer(band, np.uint8).reshape(height, width) for image in images for band in _band_bytes(image)]


def _band_bytes(image: Image.Image) -> list[bytes]:
    if image.mode == "RGB":
        return [image.tobytes("raw", band) for band in "RGB"]
    return [band.tobytes() for band in image.split()]


def _decode(png: _Png) -> Image.Image:
    try:
        if png.plain:  # the chunks are already split, so skip the parser behind `Image.open`
            return Image.frombytes("RGB", (png.width, png.height), png.pixels, "zip", "RGB")
        image = Image.open(io.BytesIO(png.whole), formats=["PNG"])
        if image.size != (png.width, png.height):
            raise ValueError("it has two headers")
        if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip instead of scaling
            return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return image.convert(
            {"1": "L", "P": "RGBA" if "transparency" in image.info else "RGB"}.get(image.mode, image.mode)
        )
    except (OSError, ValueError, SyntaxError, struct.error, Image.DecompressionBombError) as error:
        raise ProtocolError(f"its PNG is damaged ({error})") from None


def _split(data: bytes) -> Iterator[_Png]:
    start = 0
    while start < len(data):
        if not data.startswith(_SIGNATURE, start):
            raise ProtocolError("its compressed data is not a PNG")
        at = start + len(_SIGNATURE)
        pixels = []
        try:
            _, kind, width, height, form = _HEADER.unpack_from(data, at)
            if kind != b"IHDR":
                raise ProtocolError("its PNG has no header")
            while kind != b"IEND":
                length, kind = _CHUNK.unpack_from(data, at)
                if kind == b"IDAT":
                    pixels.append(data[at + 8 : at + 8 + length])
                at += length + 12  # length, kind and checksum take four bytes each
        except struct.error:
            raise ProtocolError("its PNG is cut short") from None
        yield _Png(data[start:at], width, height, form == _PLAIN_RGB, b"".join(pixels))
        start = at
