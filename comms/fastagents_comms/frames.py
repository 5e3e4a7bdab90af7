"""The HTTP/2 frames (RFC 9113) that a server of unary gRPC calls reads and writes."""

import struct

import hpack

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
HEAD = struct.Struct(">IBI")  # length and type, flags, stream

DATA, HEADERS, RST_STREAM, SETTINGS, PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = 0, 1, 3, 4, 6, 7, 8, 9
END_STREAM = ACK = 0x1
END_HEADERS, PADDED, PRIORITY = 0x4, 0x8, 0x20
MAX_CONCURRENT_STREAMS, INITIAL_WINDOW_SIZE, MAX_FRAME_SIZE = 3, 4, 5
NO_ERROR, PROTOCOL_ERROR, REFUSED_STREAM = 0, 1, 7

FIRST_WINDOW = 65535
SAFE_FRAME = 16384  # every client takes frames of this size
LOW_31_BITS = 2**31 - 1

SETTING = struct.Struct(">HI")
_NO_TABLE = b"\x20"  # sizes the header table to zero, which holds whatever limit the client sets


def frame(kind: int, flags: int, stream: int, payload: bytes | memoryview = b"") -> bytes:
    return HEAD.pack(len(payload) << 8 | kind, flags, stream) + payload


def number_frame(kind: int, stream: int, *numbers: int) -> bytes:
    return frame(kind, 0, stream, struct.pack(f">{len(numbers)}I", *numbers))


def settings_frame(settings: dict[int, int]) -> bytes:
    return frame(SETTINGS, 0, 0, b"".join(SETTING.pack(*setting) for setting in settings.items()))


def header_block(fields: dict[str, str]) -> bytes:
    """Encodes headers without a table, so that the block is the same on every connection and at any time."""
    block: bytes = hpack.Encoder().encode([(name, value, True) for name, value in fields.items()], huffman=False)
    return _NO_TABLE + block


def content(kind: int, flags: int, payload: bytes) -> bytes:
    """Returns the payload of a DATA or HEADERS frame without its padding and priority."""
    if flags & PADDED:
        if not payload or payload[0] >= len(payload):
            raise ValueError("more padding than frame")
        payload = payload[1 : len(payload) - payload[0]]
    return payload[5:] if kind == HEADERS and flags & PRIORITY else payload


def path_of(first_block: bytes) -> bytes | None:
    try:
        path: bytes | None = dict(hpack.Decoder().decode(first_block, raw=True)).get(b":path")
    except hpack.HPACKError as error:
        raise ValueError("unreadable headers") from error
    return path
