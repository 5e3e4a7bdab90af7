"""Messages against bytes worked out by hand."""

import pytest

from fastagents_comms.channels import ChannelError, IncomingMessage, OutgoingMessage

WIRE = bytes.fromhex("01 feffffff 0000803f 02000000 0000803f 00000040 02000000 6162")


def test_values_are_written_as_unity_reads_them():
    message = OutgoingMessage()
    message.write_bool(True)
    message.write_int32(-2)
    message.write_float32(1)
    message.write_float32_list([1, 2])
    message.write_string("ab")
    assert message.buffer == WIRE
    with pytest.raises(ChannelError, match="ASCII"):
        message.write_string("é")


def test_values_are_read_in_order_and_then_the_defaults():
    message = IncomingMessage(WIRE)
    reads = [getattr(message, f"read_{kind}") for kind in ("bool", "int32", "float32", "float32_list", "string")]
    assert [read() for read in reads] == [True, -2, 1, [1, 2], "ab"]
    assert [read() for read in reads] == [False, 0, 0, [], ""]
    assert (message.read_int32(7), message.get_raw_bytes()) == (7, WIRE)


def test_reading_another_type_than_was_written_is_named():
    with pytest.raises(ChannelError, match="same types, in the same order"):
        IncomingMessage(WIRE, offset=5).read_string()
