"""Which addresses a port can be served on."""

import errno
import ipaddress
import socket
import sys

import psutil

from fastagents_comms.errors import UserError

EDITOR_PORT = 5004


class PortTakenError(UserError):
    pass


def free_loopback_addresses(port: int) -> list[str]:
    """Returns the port's address on each loopback family here, since Unity dials `localhost`, which may be either."""
    addresses = []
    for family, host, spelling in ((socket.AF_INET, "127.0.0.1", "127.0.0.1"), (socket.AF_INET6, "::1", "[::1]")):
        try:
            _try_binding(family, host, port)
            if sys.platform != "linux":  # elsewhere that succeeds beside a server of every interface, as ML-Agents' is
                _try_binding(family, "", port)
        except OSError as error:
            if family == socket.AF_INET or error.errno in (errno.EADDRINUSE, errno.EACCES):
                raise port_taken(port) from None
        else:
            addresses.append(f"{spelling}:{port}")
    return addresses


def free_addresses(port: int, bind: str | None) -> list[str]:
    """Returns the loopback addresses, and `bind`. Binding 0.0.0.0 or :: serves every address of both families."""
    loopback = free_loopback_addresses(port)
    if bind is None:
        return loopback
    try:
        address = ipaddress.ip_address(bind)
        _try_binding(socket.AF_INET if address.version == 4 else socket.AF_INET6, bind, port)
    except (ValueError, OSError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise port_taken(port) from None
        raise UserError(f"'{bind}' is not an IP address of this machine. Give --bind one, or 0.0.0.0.") from None
    extra = f"{address}:{port}" if address.version == 4 else f"[{address}]:{port}"
    return [extra] if address.is_unspecified else list(dict.fromkeys([*loopback, extra]))


def allow_rebinding(listener: socket.socket) -> None:
    """Allows a bind beside the last run's closed connections. Windows does by default, unless a bind is exclusive."""
    if sys.platform != "win32":
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)


def _try_binding(family: socket.AddressFamily, host: str, port: int) -> None:
    with socket.socket(family) as probe:
        allow_rebinding(probe)
        probe.bind((host, port))


def port_taken(port: int) -> PortTakenError:
    fix = (
        "Stop it first: the editor always uses this port." if port == EDITOR_PORT else "Stop it, or change --base-port."
    )
    return PortTakenError(f"Port {port} is taken, probably by another training run. {fix}")


def is_deserted(port: int) -> bool:
    """Returns whether this process listens on the port and has no client there. False if the system does not say."""
    try:
        states = {s.status for s in psutil.Process().net_connections("tcp") if s.laddr and s.laddr.port == port}
    except (psutil.Error, OSError):
        return False
    return psutil.CONN_LISTEN in states and psutil.CONN_ESTABLISHED not in states
