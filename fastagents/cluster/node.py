"""Runs one node of a Ray cluster, as `ray start --block` does, but without anything that calls the outside world."""

import logging
import os
import signal
import threading
from collections.abc import Callable
from typing import Any

import psutil

from fastagents.config.cluster import FEW_TRIES, PLAYER_RESOURCE, RAY_SETTINGS, WITH_TOKEN, Address, last_line, refusal
from fastagents.system.children import inherited
from fastagents.system.stopping import STOP_SIGNALS
from fastagents_comms.errors import UserError

_MOST_STORE_BYTES = 2 * 2**30
_POLL_S = 0.5
# A node that has not answered for about ten seconds is lost. By Ray's defaults that can take a minute.
_HEALTH = {"health_check_period_ms": 1000, "health_check_timeout_ms": 2000, "health_check_failure_threshold": 4}
_PRIORITY = {"worker_niceness": 0}  # by default Ray lets any other program starve collectors and players


def run_node(head: Address, *, is_head: bool, ip: str, name: str, players: int, ready: Callable[[], None]) -> None:
    """Runs a node until Ctrl+C. Raises if the node cannot start, or stops by itself."""
    os.environ.update(RAY_SETTINGS | WITH_TOKEN if is_head else RAY_SETTINGS)
    with inherited({} if is_head else FEW_TRIES):
        from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
        from ray._private.node import Node
        from ray._private.parameter import RayParams

    logging.getLogger("ray").setLevel(logging.CRITICAL)
    if not hasattr(Node, "start_api_server"):
        raise UserError("This release of Ray starts its nodes in a new way. Install ray 2.61, or use 'ray start'.")
    # With the dashboard and usage statistics off, that server still asks three cloud-metadata addresses where it is,
    # and reports to Ray's makers that statistics are off. It has no other job then.
    quiet_node = type("QuietNode", (Node,), {"start_api_server": lambda *_, **__: None})
    role: dict[str, Any] = (
        {
            "gcs_server_port": head.port,
            "include_dashboard": False,
            "no_monitor": True,
            "_system_config": _HEALTH | _PRIORITY,
        }
        if is_head
        else {"gcs_address": str(head)}
    )
    settings = RayParams(
        node_ip_address=ip,
        node_name=name,
        num_cpus=0,  # Ray would keep an idle Python process for each
        num_gpus=0,
        resources={PLAYER_RESOURCE: players, "TPU": 0},  # a TPU that Ray finds is looked up at a cloud-metadata address
        object_store_memory=min(_MOST_STORE_BYTES, psutil.virtual_memory().total // 10),
        min_worker_port=0,
        max_worker_port=0,
        **role,
    )
    try:
        ensure_token_if_auth_enabled(create_token_if_missing=is_head)
        node = quiet_node(settings, head=is_head, shutdown_at_exit=True, spawn_reaper=True)
    except Exception as error:
        raise (UserError(f"Ray did not start: {last_line(error)}.") if is_head else refusal(head, error)) from None

    stopping = threading.Event()
    for number in STOP_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda *_: stopping.set())
    ready()
    try:
        while not stopping.wait(_POLL_S):
            if dead := [kind for kind, _ in node.dead_processes() if kind in ("raylet", "gcs_server")]:
                raise UserError(
                    f"Node {name} has stopped, because Ray's {dead[0]} ended. If the head is gone, start that first. "
                    f"Ray's logs are in {node.get_logs_dir_path()}."
                )
    finally:
        node.kill_all_processes(check_alive=False, allow_graceful=True)
