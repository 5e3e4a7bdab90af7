"""One player's connection: unary gRPC calls of one method, without TLS or compression.

It runs on the collector's own thread. grpcio passes each call between three, which nearly doubles a collector's work.
"""

import asyncio
import contextlib
import socket
import struct
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import cast

from fastagents_comms import frames, schema
from fastagents_comms.frames import DATA, END_HEADERS, END_STREAM, HEAD, HEADERS, LOW_31_BITS, SAFE_FRAME, frame

Handler = Callable[[bytes], Awaitable[bytes]]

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
    task: asyncio.Task[None] | None = None


class Connection(asyncio.Protocol):
    """Sends no pings and has no timeouts: an editor may be paused for hours. A call's task ends with its client."""

    def __init__(self, handler: Handler, connections: set["Connection"]) -> None:
        self._handler = handler
        self._connections = connections
        self._loop = asyncio.get_running_loop()
        self._unread = bytearray()
        self._greeted = False
        self._first_headers: bytearray | None = bytearray()  # None once they have named our method
        self._calls: dict[int, _Call] = {}
        self._last_stream = 0
        self._received = 0  # since the window was last refilled
        self._window = self._call_window = frames.FIRST_WINDOW
        self._window_grew = asyncio.Event()

    @property
    def tasks(self) -> list[asyncio.Task[None]]:
        return [call.task for call in self._calls.values() if call.task]

    def close(self, error: int = frames.NO_ERROR) -> None:
        """What has been written is still sent."""
        if not self._transport.is_closing():
            self._transport.write(frames.number_frame(frames.GOAWAY, 0, self._last_stream, error))
            self._transport.close()
        self._drop_calls()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._connections.add(self)
        if client := transport.get_extra_info("socket"):
            with contextlib.suppress(OSError):  # asyncio leaves Nagle's delay on under Windows
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._transport.write(_GREETING)

    def connection_lost(self, exc: Exception | None) -> None:
        self._connections.discard(self)
        self._drop_calls()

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
        """Frames of other kinds need no answer."""
        if kind == DATA:
            self._take_data(flags, stream, payload)
        elif kind in (HEADERS, frames.CONTINUATION):
            self._take_headers(kind, flags, stream, payload)
        elif kind == frames.WINDOW_UPDATE:
            self._widen(stream, struct.unpack(">I", payload)[0] & LOW_31_BITS)
        elif kind == frames.RST_STREAM:
            self._drop(stream)
        elif kind == frames.PING and not flags & frames.ACK:
            self._transport.write(frame(kind, frames.ACK, 0, payload))
        elif kind == frames.SETTINGS and not flags & frames.ACK:
            size = dict(frames.SETTING.iter_unpack(payload)).get(frames.INITIAL_WINDOW_SIZE, self._call_window)
            for open_stream in self._calls:
                self._widen(open_stream, size - self._call_window)
            self._call_window = size
            self._transport.write(frame(kind, frames.ACK, 0))

    def _take_headers(self, kind: int, flags: int, stream: int, payload: bytes) -> None:
        """Only a connection's first are decoded, to turn away clients of other services. Unity has one method."""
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
        if (call := self._calls.get(stream)) is None or call.task:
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
            call.task = self._loop.create_task(self._answer(stream, call, bytes(memoryview(request)[_PREFIX.size :])))
            request.clear()

    async def _answer(self, stream: int, call: _Call, request: bytes) -> None:
        try:
            reply = await self._handler(request)
        except Exception:
            call.task = None
            self._refuse(stream, _UNKNOWN, "The trainer failed.")
            raise
        body, sent = _PREFIX.pack(False, len(reply)) + reply, 0
        output = [frame(HEADERS, END_HEADERS, stream, _BEGINNING)]
        while sent < len(body):
            if (size := min(len(body) - sent, SAFE_FRAME, self._window, call.window)) > 0:
                output.append(frame(DATA, 0, stream, body[sent : sent + size]))
                sent, self._window, call.window = sent + size, self._window - size, call.window - size
            else:
                self._transport.write(b"".join(output))
                output.clear()
                self._window_grew.clear()
                await self._window_grew.wait()
        output.append(frame(HEADERS, END_HEADERS | END_STREAM, stream, _SUCCESS))
        self._transport.write(b"".join(output))
        del self._calls[stream]

    def _widen(self, stream: int, size: int) -> None:
        if not stream:
            self._window += size
        elif stream in self._calls:
            self._calls[stream].window += size
        self._window_grew.set()

    def _refuse(self, stream: int, status: int, reason: str) -> None:
        self._drop(stream)
        block = frames.header_block(_RESPONSE | {"grpc-status": str(status), "grpc-message": reason})
        self._transport.write(frame(HEADERS, END_HEADERS | END_STREAM, stream, block))
        self._transport.write(frames.number_frame(frames.RST_STREAM, stream, frames.NO_ERROR))

    def _drop(self, stream: int) -> None:
        if (call := self._calls.pop(stream, None)) and call.task:
            call.task.cancel()

    def _drop_calls(self) -> None:
        for stream in list(self._calls):
            self._drop(stream)
