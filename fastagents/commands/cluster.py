"""`fastagents cluster`: starts a head, joins one, or runs a whole cluster on this machine."""

import argparse
import contextlib
import ipaddress
import logging
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import IO

from fastagents.cluster.cache import COPY_BUILDS
from fastagents.config.cluster import (
    DEFAULT_PORT,
    TOKEN_FILE,
    WITH_TOKEN,
    Address,
    own_ip_towards,
    parse_address,
    require_ray,
)
from fastagents.system.plan import usable_cores
from fastagents.system.stopping import stop_requests
from fastagents_comms.errors import UserError
from fastagents_comms.lifeline import Lifeline

logger = logging.getLogger(__name__)

_LOOPBACK = "127.0.0.1"
_READY = "is ready"
_QUIT_S = 10


def cluster(argv: Sequence[str]) -> int:
    options = _parser().parse_args(argv)
    if options.copy_builds:
        os.environ[COPY_BUILDS] = "1"
    try:
        require_ray()
        options.run(options)
    except UserError as error:
        logger.error("%s", str(error)[0].upper() + str(error)[1:])
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("fastagents cluster", description="Runs nodes for --ray, until Ctrl+C.")
    roles = parser.add_subparsers(metavar="ROLE", required=True)
    head = roles.add_parser("head", help="start a cluster, on the machine that trains")
    head.add_argument("--ip", required=True, help="this machine's address on the network that the others are on")
    join = roles.add_parser("join", help="add this machine to a cluster")
    join.add_argument("address", metavar="HOST:PORT", help="the head")
    local = roles.add_parser("local", help="a head and workers on this machine's loopback, to try things out")
    local.add_argument("--workers", type=_count, default=2, metavar="N", help="nodes beside the head (default: 2)")
    for role, run in ((head, _head), (join, _join), (local, _local)):
        role.set_defaults(run=run)
        holder = "each worker" if role is local else "this node"
        text = f"how many players {holder} can run (default: one for each core)"
        role.add_argument("--players", type=_count, default=usable_cores(), metavar="N", help=text)
        role.add_argument("--copy-builds", action="store_true", help="never run a build from a shared path")
        if role is not join:
            role.add_argument("--port", type=_port, default=DEFAULT_PORT, help=f"the head's (default: {DEFAULT_PORT})")
        if role is not local:
            role.add_argument("--name", default=socket.gethostname(), help="in messages (default: the machine's)")
    return parser


def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 0 to 65535")
    return int(text)


def _port(text: str) -> int:
    if _count(text) < 1024:
        raise argparse.ArgumentTypeError("Ray needs a port from 1024 to 65535")
    return int(text)


def _head(options: argparse.Namespace) -> None:
    address = Address(options.ip, options.port)
    _check_servable(address)
    _run(options, address, options.ip, is_head=True)


def _join(options: argparse.Namespace) -> None:
    address = parse_address(options.address)
    _run(options, address, own_ip_towards(address), is_head=False)


def _run(options: argparse.Namespace, head: Address, ip: str, *, is_head: bool) -> None:
    from fastagents.cluster.node import run_node  # it loads numpy, for which --help should not wait

    def ready() -> None:
        logger.info(
            "Node %s (process %d) %s, for up to %d players.",
            options.name,
            os.getpid(),
            _READY,
            options.players,
        )
        if ipaddress.ip_address(ip).is_loopback:
            return
        logger.warning(
            "Ray runs any program for whoever has its token, and encrypts nothing. Stay on a trusted network."
        )
        if is_head:
            logger.info("Copy the file %s to each other machine.", TOKEN_FILE)
            logger.info("There, run: fastagents cluster join %s", head)
            logger.info("Then train here with --ray %s. Ctrl+C ends the cluster.", head)

    run_node(head, is_head=is_head, ip=ip, name=options.name, players=options.players, ready=ready)


def _check_servable(address: Address) -> None:
    foreign = UserError(
        f"'{address.host}' is not an IP address of this machine. Find one with ipconfig or 'ip address'."
    )
    try:
        ip = ipaddress.ip_address(address.host)
        family = socket.AF_INET if ip.version == 4 else socket.AF_INET6
        if ip.is_unspecified:
            raise foreign
        socket.create_server((address.host, 0), family=family).close()
    except (ValueError, OSError):
        raise foreign from None
    try:
        socket.create_server((address.host, address.port), family=family).close()
    except OSError:
        raise UserError(f"Port {address.port} is taken, perhaps by another cluster. Stop it, or give --port.") from None


def _local(options: argparse.Namespace) -> None:
    """Runs a cluster on loopback. Each node is its own command, so that one can be ended to see what a run does."""
    address = Address(_LOOPBACK, options.port)
    _check_servable(address)
    os.environ.update(WITH_TOKEN)  # the workers must present the token that the head asks for
    worker = ["join", str(address), "--players", str(options.players), "--name"]
    stopping = threading.Event()
    with contextlib.ExitStack() as stack:
        stack.enter_context(stop_requests(lambda _: stopping.set()))
        lifeline = stack.enter_context(contextlib.closing(Lifeline()))

        def start(*arguments: str) -> "subprocess.Popen[bytes]":
            command = [sys.executable, "-m", "fastagents", "cluster", *arguments]
            node = lifeline.start(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
            stack.callback(_end, node, lifeline)
            return node

        head = start("head", "--ip", _LOOPBACK, "--port", str(options.port), "--players", "0", "--name", "head")
        _await_ready(head)
        for number in range(options.workers):  # one by one, or Ray gives two nodes of a machine the same socket
            if not stopping.is_set():
                _await_ready(start(*worker, f"worker-{number + 1}"))
        logger.info("Train with --ray %s. Ctrl+C ends the cluster.", address)
        while not stopping.wait(0.25):
            if head.poll() is not None:
                raise UserError("The head has ended, and with it the cluster.")


def _await_ready(node: "subprocess.Popen[bytes]") -> None:
    assert node.stdout is not None
    if not _relay(node.stdout, until=_READY):
        raise UserError("A node did not start.")
    threading.Thread(target=_relay, args=(node.stdout,), daemon=True).start()


def _relay(output: IO[bytes], until: str | None = None) -> bool:
    for line in output:
        print(text := line.decode(errors="replace").rstrip(), flush=True)
        if until is not None and until in text:
            return True
    return False


def _end(node: "subprocess.Popen[bytes]", lifeline: Lifeline) -> None:
    if sys.platform != "win32":  # where the lifeline ends the node's whole tree at once
        node.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            node.wait(_QUIT_S)
    lifeline.end(node)
