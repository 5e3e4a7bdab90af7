"""The gRPC server of one port, on both loopback families, passing raw bytes."""

import errno
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import grpc

from fastagents_comms import schema
from fastagents_comms.errors import UserError

EDITOR_PORT = 5004
_NEVER = 2**31 - 1
_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    ("grpc.so_reuseport", 0),  # or two runs would share a port's players
    # An editor that is paused, or stopped in a debugger, answers no pings and must keep its connection.
    ("grpc.keepalive_time_ms", _NEVER),
    ("grpc.keepalive_timeout_ms", _NEVER),
    ("grpc.http2.ping_timeout_ms", _NEVER),
    ("grpc.http2.settings_timeout", _NEVER),
    # Old clients send pings of their own to size their windows, which a server otherwise counts as abuse.
    ("grpc.http2.max_ping_strikes", 0),
    ("grpc.enable_channelz", 0),
)

Handler = Callable[[bytes], Awaitable[bytes]]


def free_loopback_addresses(port: int) -> list[str]:
    """The port on each loopback family that this machine has; Unity dials `localhost`, which may be either."""
    addresses = []
    for family, host, spelling in ((socket.AF_INET, "127.0.0.1", "127.0.0.1"), (socket.AF_INET6, "::1", "[::1]")):
        try:
            _try_binding(family, host, port)
        except OSError as error:
            if family == socket.AF_INET or error.errno in (errno.EADDRINUSE, errno.EACCES):
                raise _taken(port) from None
        else:
            addresses.append(f"{spelling}:{port}")
    return addresses


@asynccontextmanager
async def serve(port: int, handler: Handler) -> AsyncIterator[None]:
    async def exchange(request: bytes, _context: object) -> bytes:
        return await handler(request)

    methods = {schema.METHOD: grpc.unary_unary_rpc_method_handler(exchange)}
    addresses = free_loopback_addresses(port)
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler(schema.SERVICE, methods)], options=_OPTIONS)
    try:
        for address in addresses:
            server.add_insecure_port(address)
    except RuntimeError:
        raise _taken(port) from None
    await server.start()
    try:
        yield
    finally:
        await server.stop(grace=0.2)


def _try_binding(family: socket.AddressFamily, host: str, port: int) -> None:
    with socket.socket(family) as probe:
        if sys.platform == "win32":
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
        else:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # closed connections of the last run
        probe.bind((host, port))


def _taken(port: int) -> UserError:
    fix = "Stop it first: the editor always uses this port." if port == EDITOR_PORT else "Stop it, or change --base-port."
    return UserError(f"Port {port} is taken, probably by another training run. {fix}")
