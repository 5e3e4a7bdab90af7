"""The gRPC server of one port, on both loopback families, passing raw bytes."""

import asyncio
import ipaddress
import socket
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from typing import Any

from fastagents_comms.calls import Handler
from fastagents_comms.connection import Connection
from fastagents_comms.ports import allow_rebinding, free_addresses, port_taken


@asynccontextmanager
async def serve(port: int, handler: Handler, bind: str | None = None) -> AsyncIterator[None]:
    """Serves a port on loopback during the block, and also on `bind`, an address of this machine."""
    loop = asyncio.get_running_loop()
    loop.set_exception_handler(_unless_reset)
    connections: set[Connection] = set()
    with ExitStack() as listeners:
        for listener in listen(port, bind, listeners):
            server = await loop.create_server(lambda: Connection(handler, connections), sock=listener)
            listeners.callback(server.close)
        try:
            yield
        finally:
            listeners.close()
            for connection in list(connections):
                connection.close()
            await asyncio.sleep(0)  # sockets close in the loop's next pass


def listen(port: int, bind: str | None, resources: ExitStack) -> list[socket.socket]:
    """Returns a listening socket for each of the port's addresses. They close with `resources`."""
    hosts = [address.rpartition(":")[0].strip("[]") for address in free_addresses(port, bind)]
    try:
        return [resources.enter_context(_listener(host, port)) for host in hosts]
    except OSError:
        raise port_taken(port) from None


def _unless_reset(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Hides the traceback that asyncio prints on Windows when it closes the socket of a player that has gone."""
    if not isinstance(context.get("exception"), ConnectionError):
        loop.default_exception_handler(context)


def _listener(host: str, port: int) -> socket.socket:
    both_families = ipaddress.ip_address(host).is_unspecified and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both_families or ":" in host else socket.AF_INET
    listener = socket.socket(family)
    try:
        allow_rebinding(listener)
        if family == socket.AF_INET6:
            listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, not both_families)
        listener.bind(("::" if both_families else host, port))
        listener.listen()
    except OSError:
        listener.close()
        raise
    return listener
