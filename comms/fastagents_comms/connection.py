"""One player's connection: unary gRPC calls of one method, without TLS or compression.

It runs on the collector's own thread. grpcio passes each call between three, which nearly doubles a collector's work.
"""

import asyncio
import contextlib
import socket
import struct
from dataclasses import dataclass, field
from functools import partial
from typing import cast

from fastagents_comms import frames, schema
from fastagents_comms.calls import Handler
from fastagents_comms.frames import DATA, END_HEADERS, END_STREAM, HEAD, HEADERS, LOW_31_BITS, SAFE_FRAME, frame

LARGEST_MESSAGE = 2**30  # bytes
_PREFIX = struct.Struct(">?I")  # of a gRPC message: whether it is compressed, and its length
_WINDOW = LARGEST_MESSAGE + 2**20  # so that no call waits for its own window
_REFILL = 2**20
_LARGEST_FRAME = 2**20
_LARGEST_HEADERS = 2**16
_MOST_CALLS = 4  # Unity has one open
_PATH = f"/{schema.SERVICE}/{schema.METHOD}".encode()
_UNKNOWN, _RESOURCE_EXHAUSTED, _UNIMPLEMENTED, _INTERNAL = 2, 8, 12, 13

_RESPONSE = {":status": "200", "content-type": "application/grpc"}
_BEGINNING = frames.header_block(_RESPONSE)
_SUCCESS = frames.header_block({"grpc-status": "0"})
_GREETING = frames.settings_frame(
    {
        frames.MAX_CONCURRENT_STREAMS: _MOST_CALLS,
        frames.INITIAL_WINDOW_SIZE: _WINDOW,
        frames.MAX_FRAME_SIZE: _LARGEST_FRAME,
    }
) + frames.number_frame(frames.WINDOW_UPDATE, 0, _WINDOW - frames.FIRST_WINDOW)


@dataclass(slots=True)
class _Call:
    window: int  # what the client still takes of the reply
    request: bytearray = field(default_factory=bytearray)
    handed_over: bool = False
    unsent: memoryview | None = None  # of its reply


class Connection(asyncio.Protocol):
    """Serves one HTTP/2 connection. It sends no pings and has no timeouts: an editor may be paused for hours."""

    def __init__(self, handler: Handler, connections: set["Connection"]) -> None:
        self._handler = handler
        self._connections = connections
        self._unread = bytearray()
        self._greeted = False
        self._first_headers: bytearray | None = bytearray()  # None once they have named our method
        self._calls: dict[int, _Call] = {}
        self._last_stream = 0
        self._received = 0  # since the window was last refilled
        self._window = self._call_window = frames.FIRST_WINDOW

    def close(self, error: int = frames.NO_ERROR) -> None:
        """Closes the connection, after sending what has been written."""
        if not self._transport.is_closing():
            self._transport.write(frames.number_frame(frames.GOAWAY, 0, self._last_stream, error))
            self._transport.close()
        self._calls.clear()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._connections.add(self)
        if client := transport.get_extra_info("socket"):
            with contextlib.suppress(OSError):  # asyncio leaves Nagle's delay on under Windows
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._transport.write(_GREETING)

    def connection_lost(self, exc: Exception | None) -> None:
        self._connections.discard(self)
        self._calls.clear()

    def pause_writing(self) -> None:
        self._transport.pause_reading()  # or a client that never reads could pile up answers to its pings

    def resume_writing(self) -> None:
        self._transport.resume_reading()

    def data_received(self, data: bytes) -> None:
        self._unread += data
        try:
            if self._greeted or self._take_preface():
                self._take_frames()
        except (ValueError, struct.error):
            self.close(frames.PROTOCOL_ERROR)

    def _take_preface(self) -> bool:
        if not frames.PREFACE.startswith(self._unread[: len(frames.PREFACE)]):
            raise ValueError("not HTTP/2")
        if len(self._unread) >= len(frames.PREFACE):
            del self._unread[: len(frames.PREFACE)]
            self._greeted = True
        return self._greeted

    def _take_frames(self) -> None:
        unread, start = self._unread, 0
        while len(unread) - start >= HEAD.size and not self._transport.is_closing():
            length_and_kind, flags, stream = HEAD.unpack_from(unread, start)
            if (length := length_and_kind >> 8) > _LARGEST_FRAME:
                raise ValueError("an oversized frame")
            if (end := start + HEAD.size + length) > len(unread):
                break
            self._take(length_and_kind & 0xFF, flags, stream & LOW_31_BITS, bytes(unread[end - length : end]))
            start = end
        del unread[:start]

    def _take(self, kind: int, flags: int, stream: int, payload: bytes) -> None:
        """Handles one frame. Frames of the kinds that are not named here need no answer."""
        if kind == DATA:
            self._take_data(flags, stream, payload)
        elif kind in (HEADERS, frames.CONTINUATION):
            self._take_headers(kind, flags, stream, payload)
        elif kind == frames.WINDOW_UPDATE:
            self._widen(stream, struct.unpack(">I", payload)[0] & LOW_31_BITS)
        elif kind == frames.RST_STREAM:
            self._calls.pop(stream, None)
        elif kind == frames.PING and not flags & frames.ACK:
            self._transport.write(frame(kind, frames.ACK, 0, payload))
        elif kind == frames.SETTINGS and not flags & frames.ACK:
            size = dict(frames.SETTING.iter_unpack(payload)).get(frames.INITIAL_WINDOW_SIZE, self._call_window)
            self._transport.write(frame(kind, frames.ACK, 0))
            for call in self._calls.values():
                call.window += size - self._call_window
            self._call_window = size
            self._send_held_up()

    def _take_headers(self, kind: int, flags: int, stream: int, payload: bytes) -> None:
        """Opens a call. Only the first headers are decoded, to turn away other services: Unity has one method."""
        if stream > self._last_stream:
            self._last_stream = stream
            if len(self._calls) < _MOST_CALLS:
                self._calls[stream] = _Call(self._call_window)
            else:
                self._transport.write(frames.number_frame(frames.RST_STREAM, stream, frames.REFUSED_STREAM))
        if self._first_headers is not None:
            self._first_headers += frames.content(kind, flags, payload)
            if len(self._first_headers) > _LARGEST_HEADERS:
                raise ValueError("oversized headers")
            if flags & END_HEADERS:
                if frames.path_of(bytes(self._first_headers)) != _PATH:
                    self._refuse(stream, _UNIMPLEMENTED, "This port serves only ML-Agents.")
                    self.close()
                self._first_headers = None
        if kind == HEADERS and flags & END_STREAM:
            self._take_data(END_STREAM, stream, b"")

    def _take_data(self, flags: int, stream: int, payload: bytes) -> None:
        self._received += len(payload)
        if self._received >= _REFILL:
            self._transport.write(frames.number_frame(frames.WINDOW_UPDATE, 0, self._received))
            self._received = 0
        if (call := self._calls.get(stream)) is None or call.handed_over:
            return
        if self._first_headers is not None:
            raise ValueError("data inside the headers")
        request = call.request
        request += frames.content(DATA, flags, payload)
        compressed, length = _PREFIX.unpack_from(request) if len(request) >= _PREFIX.size else (False, 0)
        beyond = len(request) - _PREFIX.size - length
        if compressed:
            self._refuse(stream, _UNIMPLEMENTED, "Compressed messages are not supported.")
        elif length > LARGEST_MESSAGE:
            self._refuse(stream, _RESOURCE_EXHAUSTED, f"The message is larger than {LARGEST_MESSAGE} bytes.")
        elif beyond > 0 or (beyond and flags & END_STREAM):
            self._refuse(stream, _INTERNAL, "A call must hold exactly one message.")
        elif flags & END_STREAM:
            call.handed_over, message = True, bytes(memoryview(request)[_PREFIX.size :])
            request.clear()
            self._hand_over(stream, message)

    def _hand_over(self, stream: int, request: bytes) -> None:
        try:
            self._handler(request, partial(self._respond, stream))
        except Exception as error:
            self._refuse(stream, _UNKNOWN, "The trainer failed.")
            asyncio.get_running_loop().call_exception_handler({"message": "A call failed", "exception": error})

    def _respond(self, stream: int, reply: bytes) -> None:
        if (call := self._calls.get(stream)) and not self._transport.is_closing():
            call.unsent = memoryview(_PREFIX.pack(False, len(reply)) + reply)
            self._send(stream, call, frame(HEADERS, END_HEADERS, stream, _BEGINNING))

    def _send(self, stream: int, call: _Call, *first: bytes) -> None:
        """Sends as much of the reply as the client's windows allow."""
        output = [*first]
        while call.unsent and (size := min(len(call.unsent), SAFE_FRAME, self._window, call.window)) > 0:
            output.append(frame(DATA, 0, stream, call.unsent[:size]))
            call.unsent, self._window, call.window = call.unsent[size:], self._window - size, call.window - size
        if not call.unsent:
            output.append(frame(HEADERS, END_HEADERS | END_STREAM, stream, _SUCCESS))
            del self._calls[stream]
        self._transport.write(b"".join(output))

    def _widen(self, stream: int, size: int) -> None:
        if not stream:
            self._window += size
        elif stream in self._calls:
            self._calls[stream].window += size
        self._send_held_up()

    def _send_held_up(self) -> None:
        for stream, call in list(self._calls.items()):
            if call.unsent:
                self._send(stream, call)

    def _refuse(self, stream: int, status: int, reason: str) -> None:
        self._calls.pop(stream, None)
        block = frames.header_block(_RESPONSE | {"grpc-status": str(status), "grpc-message": reason})
        self._transport.write(frame(HEADERS, END_HEADERS | END_STREAM, stream, block))
        self._transport.write(frames.number_frame(frames.RST_STREAM, stream, frames.NO_ERROR))
