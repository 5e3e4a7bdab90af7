import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from fastagents_comms.errors import ProtocolError, UserError
from fastagents_comms.observations import ObservationReader
from fastagents_comms.schema import PNG, message_class
from fastagents_comms.specs import ObservationType

AgentInfo = message_class("AgentInfo")
NEW = (4, 0, 1)
PIXELS = np.random.default_rng(0).integers(256, size=(3, 4, 5), dtype=np.uint8)
CHW = PIXELS / np.float32(255)
HWC = CHW.transpose(1, 2, 0)


def floats(values, shape=None, **fields):
    values = np.asarray(values, np.float32)
    return {"shape": values.shape if shape is None else shape, "float_data": {"data": values.tobytes()}, **fields}


def png(pixels, shape=None, **fields):
    file = io.BytesIO()
    Image.fromarray(pixels.transpose(1, 2, 0)).save(file, "PNG")
    return {"shape": shape or pixels.shape, "compression_type": PNG, "compressed_data": file.getvalue(), **fields}


def agent(*observations):
    return AgentInfo(observations=observations)


def test_one_array_per_sensor_in_wire_order():
    agents = [
        agent(
            floats([n, n + 1], name="z", observation_type=1),
            floats([[n], [0]], dimension_properties=[4, 1]),
            floats([]),
        )
        for n in (1, 5)
    ]
    reader = ObservationReader(agents[0], NEW)
    assert reader.specs == [
        ((2,), (1,), ObservationType.GOAL_SIGNAL, "z"),
        ((2, 1), (4, 1), ObservationType.DEFAULT, ""),
        ((0,), (1,), ObservationType.DEFAULT, ""),
    ]
    arrays = reader.read(agents)
    assert [array.tolist() for array in arrays] == [[[1, 2], [5, 6]], [[[1], [0]], [[5], [0]]], [[], []]]
    assert all(array.dtype == np.float32 and array.flags.writeable for array in arrays)
    assert [array.shape for array in reader.read([])] == [(0, 2), (0, 2, 1), (0, 0)]


@pytest.mark.parametrize(
    ("package", "layout", "shape", "properties", "sent"),
    [
        ((1, 0, 0), "auto", (4, 5, 3), [], HWC),
        (None, "auto", (4, 5, 3), [], HWC),
        ((2, 3, 0), "auto", (4, 5, 3), [2, 2, 1], HWC),
        ((3, 0, 0), "auto", (3, 4, 5), [1, 2, 2], HWC),
        ((4, 0, 0), "auto", (3, 4, 5), [1, 2, 2], HWC),
        ((4, 0, 1), "auto", (3, 4, 5), [1, 2, 2], CHW),
        (None, "auto", (3, 4, 5), [1, 2, 2], CHW),
        ((4, 0, 0), "chw", (3, 4, 5), [1, 2, 2], CHW),
        ((4, 0, 1), "hwc", (3, 4, 5), [1, 2, 2], HWC),
    ],
)
def test_every_layout_gives_channels_first(package, layout, shape, properties, sent):
    sender = agent(
        floats(sent, shape, dimension_properties=properties), png(PIXELS, shape, dimension_properties=properties)
    )
    reader = ObservationReader(sender, package, layout)
    assert [spec[:2] for spec in reader.specs] == [((3, 4, 5), (1, 2, 2))] * 2
    assert reader.byte_images == (False, True)
    raw, compressed = reader.read([sender, sender])
    np.testing.assert_array_equal(raw, np.stack([CHW, CHW]), strict=True)
    np.testing.assert_array_equal(compressed, np.stack([PIXELS, PIXELS]), strict=True)
    assert raw.flags.c_contiguous


def test_compression_may_change_while_the_type_of_the_array_stays():
    compressed, raw = agent(png(PIXELS)), agent(floats(HWC, CHW.shape))
    for first, expected in ((compressed, PIXELS), (raw, CHW)):
        (both,) = ObservationReader(first, (3, 0, 0)).read([compressed, raw])
        np.testing.assert_array_equal(both, np.stack([expected, expected]), strict=True)


@pytest.mark.parametrize(("name", "expected"), [("GridSensor-OneHot", 255), ("CameraSensor", 85)])
def test_a_one_channel_grid_is_not_averaged(name, expected):
    red = np.zeros_like(PIXELS)
    red[0] = 255
    sender = agent(png(red, (1, 4, 5), name=name))
    assert (ObservationReader(sender, NEW).read([sender])[0] == expected).all()


def test_wrong_sizes_are_named_even_when_they_add_up():
    reader = ObservationReader(agent(floats([1, 2, 3], name="rays")), NEW)
    with pytest.raises(ProtocolError, match=r"2 values for sensor 0 \('rays'\).* 3 "):
        reader.read([agent(floats([1, 2])), agent(floats([1, 2, 3, 4]))])


@pytest.mark.parametrize("count", [0, 2])
def test_wrong_sensor_count(count):
    good = agent(floats([1], name="rays"))
    with pytest.raises(ProtocolError, match=rf"sent {count} observations.* with 1.*rays"):
        ObservationReader(good, NEW).read([good, agent(*[floats([1])] * count)])


def test_a_broken_image_names_its_sensor():
    sender = agent(png(PIXELS, name="eye") | {"compressed_data": b"nonsense"})
    with pytest.raises(ProtocolError, match=r"eye.*not a PNG"):
        ObservationReader(sender, NEW).read([sender])


def test_small_files_cannot_ask_for_vast_arrays():
    sender = agent(png(PIXELS, (3, 4096, 4096)))
    with pytest.raises(ProtocolError, match="limit of 2 GiB"):
        ObservationReader(sender, NEW).read([sender] * 50)


@pytest.mark.parametrize(
    "fields",
    [
        {"shape": []},
        {"shape": [-1]},
        {"shape": [1, 1, 1, 1]},
        {"shape": [3, 50000, 50000]},
        {"shape": [0, 2**31 - 1, 2**31 - 1]},
        {"shape": [3], "dimension_properties": [1, 1]},
        {"shape": [3], "dimension_properties": [-5]},
        {"shape": [3], "observation_type": 9},
    ],
)
def test_nonsense_sensors(fields):
    with pytest.raises(ProtocolError, match="sensor 0"):
        ObservationReader(agent(fields), NEW)


def test_unknown_layout():
    with pytest.raises(UserError, match="chw, hwc"):
        ObservationReader(agent(), NEW, "whc")


def test_pillow_waits_for_an_image():
    code = "import sys, fastagents_comms.observations, fastagents_comms.demos; sys.exit('PIL' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
