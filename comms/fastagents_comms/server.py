"""The gRPC server of one port, on both loopback families, passing raw bytes."""

import asyncio
import ipaddress
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from typing import Any

from fastagents_comms.calls import Handler
from fastagents_comms.connection import Connection
from fastagents_comms.ports import allow_rebinding, free_addresses, port_taken

_ACCEPT_PAUSE_S = 0.05  # so that a lasting error, such as a lack of descriptors, does not take a core
_CLIENT_GONE = (59, 64)  # ERROR_UNEXP_NET_ERR and ERROR_NETNAME_DELETED


@asynccontextmanager
async def serve(port: int, handler: Handler, bind: str | None = None) -> AsyncIterator[None]:
    """Serves a port on loopback during the block, and also on `bind`, an address of this machine."""
    loop = asyncio.get_running_loop()
    loop.set_exception_handler(_unless_reset)
    connections: set[Connection] = set()
    with ExitStack() as listeners:
        accepting = [
            asyncio.create_task(_accept(listener, lambda: Connection(handler, connections)))
            for listener in listen(port, bind, listeners)
        ]
        try:
            yield
        finally:
            for task in accepting:
                task.cancel()
            await asyncio.wait(accepting)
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


async def _accept(listener: socket.socket, connect: Callable[[], Connection]) -> None:
    """Accepts clients for ever. On Windows, asyncio's own server closes its port after a client that gave up early."""
    loop = asyncio.get_running_loop()
    listener.setblocking(False)
    while True:
        try:
            client, _ = await loop.sock_accept(listener)
            await loop.connect_accepted_socket(connect, client)
        except OSError:
            await asyncio.sleep(_ACCEPT_PAUSE_S)


def _unless_reset(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Hides the traceback that asyncio prints on Windows about the socket of a player that has gone."""
    error = context.get("exception")
    if not (isinstance(error, ConnectionError) or getattr(error, "winerror", None) in _CLIENT_GONE):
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
