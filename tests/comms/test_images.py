import contextlib
import io
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fastagents_comms.errors import ProtocolError
from fastagents_comms.images import decode_into

PLANES = np.random.default_rng(0).integers(256, size=(12, 5, 7), dtype=np.uint8)
BLACK = np.zeros((3, 5, 7), np.uint8)


def saved(image):
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def png(planes):
    return saved(Image.fromarray(planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0)))


def pngs(planes):
    return b"".join(png(planes[start : start + 3]) for start in range(0, len(planes), 3))


def decode(data, channels, mapping=(), size=(5, 7), **options):
    out = np.full((channels, *size), 99, np.uint8)
    decode_into(out, data, mapping, **options)
    return out


@pytest.mark.parametrize(("channels", "planes"), [(3, 3), (2, 3), (4, 6), (12, 12)])
def test_the_first_planes_are_kept(channels, planes):
    np.testing.assert_array_equal(decode(pngs(PLANES[:planes]), channels), PLANES[:channels])


def test_pixels_spread_over_several_chunks():
    noise = np.random.default_rng(1).integers(256, size=(3, 200, 200), dtype=np.uint8)
    assert png(noise).count(b"IDAT") > 1
    np.testing.assert_array_equal(decode(png(noise), 3, size=(200, 200)), noise)


def test_grey_is_the_mean_of_three_planes():
    np.testing.assert_array_equal(decode(png(PLANES[:3]), 1)[0], np.rint(PLANES[:3].mean(axis=0)))


def test_stacked_grey_frames():
    expected = np.rint(PLANES[:6].reshape(2, 3, 5, 7).mean(axis=1))
    np.testing.assert_array_equal(decode(pngs(PLANES[:6]), 2, [0, 0, 0, 1, 1, 1]), expected)


def test_red_only_does_not_average():
    np.testing.assert_array_equal(decode(pngs(PLANES[:6]), 2, [0, 0, 0, 1, 1, 1], red_only=True), PLANES[[0, 3]])


def test_a_mapping_drops_and_reorders():
    np.testing.assert_array_equal(decode(pngs(PLANES[:6]), 3, [2, -1, 0, -1, 1, -1]), PLANES[[2, 4, 0]])


def test_an_unfilled_stack_slot_is_one_black_file():
    out = decode(png(BLACK) + pngs(PLANES[:6]), 8, [0, 1, 2, 3, -1, -1, 4, 5, 6, 7, -1, -1])
    assert not out[:4].any()
    np.testing.assert_array_equal(out[4:], PLANES[:4])


def test_a_grid_with_swapped_sides():
    np.testing.assert_array_equal(decode(png(PLANES[:3]), 3, size=(7, 5)), PLANES[:3].transpose(0, 2, 1))


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (png(PLANES[:1]), PLANES[:1]),
        (png(PLANES[:1]), PLANES[[0, 0, 0]]),
        (png(PLANES[:1]) + png(PLANES[1:2]), PLANES[:2]),
        (png(PLANES[:4]), PLANES[:4]),
        (png(PLANES[:4]), PLANES[:3]),
        (saved(Image.fromarray(PLANES[0].astype(np.uint16) * 257)), PLANES[:1]),
        (saved(Image.fromarray(PLANES[0]).convert("P")), PLANES[[0, 0, 0]]),
    ],
    ids=["grey", "grey as colour", "two greys", "alpha", "spare alpha", "16 bits", "palette"],
)
def test_formats_of_custom_sensors(data, expected):
    np.testing.assert_array_equal(decode(data, len(expected)), expected)


GOOD = png(PLANES[:3])
REFUSED = {
    "is empty": (b"", 3, ()),
    "not a PNG": (b"JFIF" * 20, 3, ()),
    "cut short": (GOOD[:-20], 3, ()),
    "damaged": (GOOD[:41] + bytes(20) + GOOD[61:], 3, ()),
    "limit is 8192": (GOOD[:16] + struct.pack(">II", 10**6, 10**6) + GOOD[24:], 3, ()),
    "4x7 pixels where 5x7": (png(PLANES[:3, :4]), 3, ()),
    "3 planes where 4": (GOOD, 4, ()),
    "3 planes where 6": (GOOD, 2, (0, 0, 0, 1, 1, 1)),
    "more PNG files": (GOOD * 100, 3, ()),
    "mapping": (GOOD, 3, (0, 1, 7)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message):
    with pytest.raises(ProtocolError, match=message):
        decode(*REFUSED[message])


@given(st.sampled_from([1, 3, 4]), st.dictionaries(st.integers(0, 300), st.integers(0, 255), min_size=1, max_size=4))
def test_damage_is_only_ever_a_protocol_error(channels, changes):
    data = bytearray(png(PLANES[:channels]))
    for at, byte in changes.items():
        data[at % len(data)] = byte
    with contextlib.suppress(ProtocolError):
        decode(bytes(data), channels)
