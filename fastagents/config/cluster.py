"""What it takes to reach a cluster: Ray itself, its settings, and a head that answers."""

import importlib.util
import re
import socket
from dataclasses import dataclass

from fastagents_comms.errors import UserError

DEFAULT_PORT = 6379
PLAYER_RESOURCE = "players"  # the Ray resource by which a node says how many players it takes
_CONNECT_S = 4

# Read when Ray is imported.
RAY_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, on every system: at 1, Ray swaps 127.0.0.1 for the address of its route to a public DNS server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL": "minor",
}
# For a head that we start, whatever the user's environment says: without a token, Ray runs anybody's programs.
WITH_TOKEN = {"RAY_AUTH_MODE": "token"}
# For a port that has already answered. If it is not Ray's, the defaults take a quarter of an hour to say so.
FEW_TRIES = {
    "RAY_NUM_REDIS_GET_RETRIES": "1",
    "RAY_py_gcs_connect_timeout_s": "5",
    "RAY_gcs_rpc_server_connect_timeout_s": "2",
}
TOKEN_FILE = ".ray/auth_token in the home folder"


@dataclass(frozen=True, slots=True)
class Address:
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(text: str) -> Address:
    found = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+))(?::([0-9]{1,5}))?", text.strip())
    if not found or text.strip() in ("auto", "local") or not 0 < int(found[3] or DEFAULT_PORT) < 2**16:
        raise UserError(
            f"'{text}' is not the address of a cluster's head. Write HOST:PORT, such as 192.168.1.10:{DEFAULT_PORT}, "
            "as 'fastagents cluster' prints it."
        )
    return Address(found[1] or found[2], int(found[3] or DEFAULT_PORT))


def require_ray() -> None:
    if importlib.util.find_spec("ray") is None:
        raise UserError(
            'a cluster needs Ray, which is not installed. In fastagents\' folder, run: pip install ".[ray]"'
        )


def own_ip_towards(head: Address) -> str:
    """Returns this machine's address as the head sees it. Unlike Ray, it raises at once if nothing answers."""
    try:
        with socket.create_connection((head.host, head.port), _CONNECT_S) as connection:
            return str(connection.getsockname()[0])
    except (OSError, UnicodeError) as error:
        raise UserError(
            f"No cluster answers at {head} ({getattr(error, 'strerror', None) or error}). Check the address and the "
            "firewall, or start a cluster with 'fastagents cluster'."
        ) from None


def refusal(head: Address, error: BaseException) -> UserError:
    """Explains why Ray did not let this machine in, from the chain of its exceptions."""
    causes = [error, *filter(None, [error.__cause__])]
    text = " ".join(map(str, causes))
    if len(versions := re.findall(r"Ray: (\S+)\s+Python: (\S+)", text)) >= 2:
        (their_ray, their_python), (ray, python) = versions[:2]
        return UserError(
            f"The cluster at {head} runs Ray {their_ray} on Python {their_python}, and this machine Ray {ray} on "
            f"Python {python}. Install the same Ray and the same minor version of Python on every machine."
        )
    if "No node info found" in text:
        return UserError(
            f"This machine is not part of the cluster at {head}. In another terminal, run: "
            f"fastagents cluster join {head} --players 0"
        )
    if any("Authentication" in type(cause).__name__ for cause in causes):
        return UserError(
            f"This machine lacks the token of the cluster at {head}. Copy the file {TOKEN_FILE} from the head, "
            "and leave the variable RAY_AUTH_MODE unset."
        )
    return UserError(f"Ray could not connect to {head} ({last_line(causes[-1])}). Check that this is the head's port.")


def last_line(error: BaseException) -> str:
    """Returns the last line of an error, because Ray's messages hold whole tracebacks."""
    lines = str(error).strip().splitlines()
    return lines[-1].strip().rstrip(".") if lines else type(error).__name__
