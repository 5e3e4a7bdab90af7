"""Which loopback addresses a port can be served on."""

import errno
import socket
import sys

from fastagents_comms.errors import UserError

EDITOR_PORT = 5004


def free_loopback_addresses(port: int) -> list[str]:
    """The port on each loopback family that this machine has; Unity dials `localhost`, which may be either."""
    addresses = []
    for family, host, spelling in ((socket.AF_INET, "127.0.0.1", "127.0.0.1"), (socket.AF_INET6, "::1", "[::1]")):
        try:
            _try_binding(family, host, port)
        except OSError as error:
            if family == socket.AF_INET or error.errno in (errno.EADDRINUSE, errno.EACCES):
                raise port_taken(port) from None
        else:
            addresses.append(f"{spelling}:{port}")
    return addresses


def _try_binding(family: socket.AddressFamily, host: str, port: int) -> None:
    with socket.socket(family) as probe:
        if sys.platform == "win32":
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
        else:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # closed connections of the last run
        probe.bind((host, port))


def port_taken(port: int) -> UserError:
    fix = (
        "Stop it first: the editor always uses this port." if port == EDITOR_PORT else "Stop it, or change --base-port."
    )
    return UserError(f"Port {port} is taken, probably by another training run. {fix}")
