"""Our HTTP/2 against the h2 library, which raises at any frame or window that the standard forbids."""

import asyncio
import itertools
import socket
import struct
from unittest import mock

import pytest
from h2 import events
from h2.connection import H2Connection
from h2.settings import SettingCodes
from hypothesis import given, settings
from hypothesis import strategies as st

from fastagents_comms import frames
from fastagents_comms.connection import LARGEST_MESSAGE, Connection

HEADERS = [
    (":method", "POST"),
    (":scheme", "http"),
    (":authority", "localhost"),
    (":path", "/communicator_objects.UnityToExternalProto/Exchange"),
    ("content-type", "application/grpc"),
]
seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def message(body, compressed=False):
    return struct.pack(">?I", compressed, len(body)) + body


def doubled(request, respond):
    respond(request * 2)


class Wire(asyncio.Transport):
    """Joins an h2 client to a Connection, which gets the client's bytes in pieces of the given sizes."""

    def __init__(self, handler=doubled, pieces=(1 << 20,), client_settings=None):
        super().__init__()
        self.written, self.closed, self.events = b"", False, []
        self._pieces = itertools.cycle(pieces)
        self.client = H2Connection()
        self.client.initiate_connection()
        self.client.update_settings(client_settings or {})
        self.server = Connection(handler, set())
        self.server.connection_made(self)

    def write(self, data):
        self.written += data

    def is_closing(self):
        return self.closed

    def close(self):
        self.closed = True

    async def settle(self):
        while True:
            sent = memoryview(self.client.data_to_send())
            busy = bool(sent)
            while sent:
                size = next(self._pieces)
                self.server.data_received(bytes(sent[:size]))
                sent = sent[size:]
            for _ in range(3):
                await asyncio.sleep(0)
            received, self.written = self.written, b""
            for event in self.client.receive_data(received):
                self.events.append(event)
                if isinstance(event, events.DataReceived):
                    self.client.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            if not (busy or received):
                return

    async def call(self, data, *, frame_size=16000, padding=None, headers=HEADERS, end=True, **priority):
        """The reply's data, and its headers with the trailers."""
        await self.settle()
        stream, self.events = self.client.get_next_available_stream_id(), []
        self.client.send_headers(stream, headers, **priority)
        for start in range(0, len(data), frame_size):
            self.client.send_data(stream, data[start : start + frame_size], pad_length=padding)
        if end:
            self.client.end_stream(stream)
        await self.settle()
        fields = {name: value for event in self.events for name, value in getattr(event, "headers", ())}
        return b"".join(event.data for event in self.events if isinstance(event, events.DataReceived)), fields


@seeded
@given(
    sizes=st.lists(st.sampled_from([0, 1, 300, 8190, 40_000]), min_size=1, max_size=3),
    pieces=st.lists(st.integers(1, 3000), min_size=1, max_size=4).map(lambda sizes: [*sizes, 5000]),
    frame_size=st.sampled_from([700, 16000]),
    padding=st.none() | st.integers(0, 255),
    window=st.sampled_from([1000, 65535, 1 << 24]),
    table=st.sampled_from([0, 4096]),
    long_header=st.sampled_from([0, 21_000]),  # at 13 bits a letter, the second takes three frames
    priority=st.sampled_from([{}, {"priority_weight": 9}]),
)
def test_replies_arrive_whole_however_the_client_cuts_pads_and_throttles(
    sizes, pieces, frame_size, padding, window, table, long_header, priority
):
    async def main():
        own = {SettingCodes.INITIAL_WINDOW_SIZE: window, SettingCodes.HEADER_TABLE_SIZE: table}
        wire = Wire(pieces=pieces, client_settings=own)
        wire.client.max_outbound_frame_size = 16384
        for size in sizes:
            request = (bytes(range(251)) * 160)[:size]
            headers = [*HEADERS, ("user-agent", "~" * long_header)]
            data, fields = await wire.call(
                message(request), frame_size=frame_size, padding=padding, headers=headers, **priority
            )
            assert data == message(request * 2)
            assert fields == {b":status": b"200", b"content-type": b"application/grpc", b"grpc-status": b"0"}

    asyncio.run(main())


def test_headers_that_go_on_in_a_second_frame_are_joined():
    async def main():
        wire = Wire()
        block = wire.client.encoder.encode(HEADERS)
        wire.server.data_received(
            frames.PREFACE
            + frames.frame(frames.HEADERS, 0, 1, block[:9])
            + frames.frame(frames.CONTINUATION, frames.END_HEADERS, 1, block[9:])
            + frames.frame(frames.DATA, frames.END_STREAM, 1, message(b"ab"))
        )
        await asyncio.sleep(0)
        return wire.written

    assert message(b"abab") in asyncio.run(main())


def test_the_window_for_requests_is_refilled_so_that_a_long_run_never_stalls():
    async def main():
        wire = Wire(lambda _, respond: respond(b""))
        await wire.settle()
        at_first = wire.client.outbound_flow_control_window
        for _ in range(8):
            await wire.call(message(bytes(1 << 20)))
        return at_first - wire.client.outbound_flow_control_window

    assert 0 <= asyncio.run(main()) < 1 << 20


def test_a_ping_is_answered_while_a_call_is_held():
    async def main():
        wire = Wire(lambda *_: None)
        assert await wire.call(message(b"")) == (b"", {})
        wire.client.ping(b"12345678")
        await wire.settle()
        return [event.ping_data for event in wire.events if isinstance(event, events.PingAckReceived)]

    assert asyncio.run(main()) == [b"12345678"]


@pytest.mark.parametrize(
    ("data", "end", "status"),
    [
        (struct.pack(">?I", False, LARGEST_MESSAGE + 1), False, b"8"),
        (message(b"x", compressed=True), True, b"12"),
        (message(b"x") * 2, True, b"13"),
        (message(b"xyz")[:-1], True, b"13"),
        (b"", True, b"13"),
    ],
)
def test_a_call_that_cannot_be_used_fails_alone(data, end, status):
    async def main():
        wire = Wire()
        assert (await wire.call(data, end=end))[1][b"grpc-status"] == status
        assert (await wire.call(message(b"a")))[0] == message(b"aa")

    asyncio.run(main())


def test_a_browser_is_hung_up_on():
    async def main():
        wire = Wire()
        wire.server.data_received(b"GET / HTTP/1.1\r\n")
        return wire.closed

    assert asyncio.run(main())


@seeded
@given(st.lists(st.tuples(st.integers(0, 10), st.integers(0, 63), st.integers(0, 12), st.binary(max_size=12))))
def test_no_sequence_of_frames_raises_and_nothing_is_written_to_a_client_that_has_gone(sequence):
    async def main():
        held = []
        wire = Wire(lambda _, respond: held.append(respond))
        await wire.call(message(b""))
        for parts in sequence:
            wire.server.data_received(frames.frame(*parts))
        assert len(wire.server._calls) <= 4
        wire.server.connection_lost(None)
        wire.written = b""
        for respond in held:
            respond(b"late")
        return len(held), wire.written

    calls, written = asyncio.run(main())
    assert calls
    assert written == b""


def test_a_client_has_at_most_four_calls_open():
    async def main():
        held = []
        wire = Wire(lambda _, respond: held.append(respond))
        await wire.call(message(b""))
        for stream in range(3, 21, 2):
            wire.server.data_received(frames.frame(frames.HEADERS, frames.END_HEADERS, stream))
            wire.server.data_received(frames.frame(frames.DATA, frames.END_STREAM, stream, message(b"")))
        return len(held)

    assert asyncio.run(main()) == 4


def test_a_handler_that_raises_fails_its_call_alone_and_is_logged(caplog):
    async def main():
        wire = Wire(lambda request, respond: respond(bytes([int(request)])))
        assert (await wire.call(message(b"no number")))[1][b"grpc-status"] == b"2"
        assert (await wire.call(message(b"65")))[0] == message(b"A")

    asyncio.run(main())
    assert [type(record.exc_info[1]) for record in caplog.records] == [ValueError]


def test_replies_are_sent_without_nagles_delay():
    async def main(accepted):
        transport = mock.Mock(get_extra_info={"socket": accepted}.get)
        Connection(doubled, set()).connection_made(transport)

    with socket.socket() as accepted:
        asyncio.run(main(accepted))
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
