"""`server.serve` on grpcio, which is slower. It is the fallback for a player that fails with our own server."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import grpc

from fastagents_comms import schema
from fastagents_comms.calls import Handler, reply_of
from fastagents_comms.connection import LARGEST_MESSAGE
from fastagents_comms.ports import free_addresses, port_taken

_NEVER = 2**31 - 1
_OPTIONS = (
    ("grpc.max_receive_message_length", LARGEST_MESSAGE),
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


@asynccontextmanager
async def serve(port: int, handler: Handler, bind: str | None = None) -> AsyncIterator[None]:
    """Serves a port on loopback during the block, and also on `bind`, an address of this machine."""

    async def exchange(request: bytes, _context: object) -> bytes:
        return await reply_of(handler, request)

    methods: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
        schema.METHOD: grpc.unary_unary_rpc_method_handler(exchange)
    }
    addresses = free_addresses(port, bind)
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler(schema.SERVICE, methods)], options=_OPTIONS)
    try:
        for address in addresses:
            server.add_insecure_port(address)
    except RuntimeError:
        raise port_taken(port) from None
    await server.start()
    try:
        yield
    finally:
        await server.stop(grace=0.2)
