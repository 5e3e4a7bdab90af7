"""Against bytes worked out by hand. A GUID's first three groups are little-endian, as in .NET."""

import pytest

from fastagents_comms import side_channels
from fastagents_comms.errors import ProtocolError
from fastagents_comms.side_channels import Aggregation, Distribution, Stat, read

ENGINE = "2c3451e9 7e4f ea11 b238784f4387d1f7"
PARAMETERS = "1e894c53 0f81 ea11 a9d0822485860400"
STATS = "b7f7d8a1 c8ce f950 b78bd3e165a78520"
ONE, TWO = "0000803f", "00000040"  # as float32
NAME = "02000000 6162"  # "ab"


def frames(channel, *payloads):
    return b"".join(
        bytes.fromhex(channel) + len(payload).to_bytes(4, "little") + payload
        for payload in map(bytes.fromhex, payloads)
    )


def test_engine_settings_go_one_to_a_frame():
    sent = side_channels.engine_settings(
        width=256, height=84, quality_level=5, time_scale=2, target_frame_rate=-1, capture_frame_rate=60
    )
    size = "00000000 00010000 54000000"
    assert sent == frames(
        ENGINE, size, "01000000 05000000", f"02000000 {TWO}", "03000000 ffffffff", "04000000 3c000000"
    )


def test_a_constant_parameter():
    assert side_channels.constant_parameter("ab", 2) == frames(PARAMETERS, f"{NAME} 00000000 {TWO}")


@pytest.mark.parametrize(
    ("distribution", "numbers", "tail"),
    [
        (Distribution.UNIFORM, (1, 2), f"00000000 {ONE} {TWO}"),
        (Distribution.GAUSSIAN, (2, 1), f"01000000 {TWO} {ONE}"),
        (Distribution.MULTI_RANGE, (1, 1, 2, 2), f"02000000 04000000 {ONE} {ONE} {TWO} {TWO}"),
    ],
)
def test_a_sampler(distribution, numbers, tail):
    sent = side_channels.sampled_parameter("ab", 9, distribution, numbers)
    assert sent == frames(PARAMETERS, f"{NAME} 01000000 09000000 {tail}")


def test_stats_are_read_in_order_among_the_games_own_channels():
    own = frames("05" * 16, "", "ff" * 30)
    data = own + frames(STATS, f"{NAME} {TWO} 02000000") + own + frames(STATS, f"{NAME} {ONE} 03000000")
    assert read(data)[side_channels.STATS] == [Stat("ab", 2, Aggregation.SUM), Stat("ab", 1, Aggregation.HISTOGRAM)]
    assert read(data)[b"\x05" * 16] == [b"", b"\xff" * 30] * 2


def test_data_that_is_cut_anywhere_is_refused():
    data = frames(STATS, f"{NAME} {ONE} 00000000")
    for end in range(1, len(data)):
        with pytest.raises(ProtocolError, match="cut short"):
            read(data[:end])


@pytest.mark.parametrize("payload", ["", "09000000 6162", f"{NAME} {ONE} 09000000"])
def test_a_malformed_stat_is_refused(payload):
    with pytest.raises(ProtocolError, match="StatsRecorder"):
        read(frames(STATS, payload))
