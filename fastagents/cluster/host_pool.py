"""Keeps one host on each node where Ray has placed players, for as long as the node lasts."""

import functools
import itertools
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray

from fastagents.cluster.builds import Build, find_build
from fastagents.cluster.capacity import Capacity, is_alive, node_name
from fastagents.cluster.link import Link, NodeLostError
from fastagents.cluster.messages import HostChanged, Instruction, Job
from fastagents.collection.assignment import restart_limits
from fastagents.collection.messages import (
    Assigned,
    CollectorLost,
    CollectorPlan,
    Notice,
    PlayerGroup,
    SetPolicy,
)
from fastagents_comms.errors import UserError

_POLL_S = 0.5
_PLACING_S = 10  # without one more player placed, after which the rest of the capacity counts as taken
_MOST_AT_ONCE = 16  # nodes being set up, each with a piece of the build in memory


class HostPool:
    """The hosts of one run. `start` and `supervise` run on one thread, and `dispatch` on another."""

    def __init__(self, job: Job, emit: Callable[[Any], None]) -> None:
        self._job = job
        self._emit = emit
        self._capacity = Capacity()
        self._lock = threading.Lock()
        self._serials = itertools.count()
        self._links: dict[int, Link] = {}  # by serial
        self._unassigned: set[int] = set()
        self._assigning: dict[str, tuple[list[int], Future[list[PlayerGroup]]]] = {}  # by node
        self._losses: dict[str, list[float]] = defaultdict(list)
        self._executor = ThreadPoolExecutor(_MOST_AT_ONCE)
        self._build_for = functools.cache(self._find_build)

    def start(self) -> None:
        """Assigns every player to a node, or raises UserError."""
        options = self._job.options
        workers = self._capacity.reserve(None if options.fastagents.auto_envs else options.env_settings.num_envs)
        placed: dict[int, str] = {}
        deadline = time.monotonic() + _PLACING_S
        while len(placed) < len(workers):
            if more := self._capacity.nodes_of(worker for worker in workers if worker not in placed):
                placed, deadline = placed | more, time.monotonic() + _PLACING_S
            elif time.monotonic() > deadline:
                raise self._capacity.too_small(len(workers), len(placed), ", because other runs hold the rest")
            time.sleep(_POLL_S / 10)
        self._begin_assignment(placed)
        groups = []
        for node, (_, assignment) in self._assigning.items():
            try:
                groups += assignment.result()
            except UserError as error:
                raise UserError(f"Node {node_name(node)} cannot run players. {error}") from None
        self._assigning.clear()
        shares = ", ".join(f"{len(link.workers)} on {link.name}" for link in self._links.values())
        self._emit(Notice(f"Players in the cluster: {shares}."))
        self._emit(Assigned(tuple(groups)))

    def supervise(self) -> None:
        """Reassigns the players of lost nodes wherever Ray places them next. Raises if no node is left for long."""
        patience_s, alone_since = self._job.options.env_settings.timeout_wait, None
        seen: dict[int, str] = {}
        while True:
            time.sleep(_POLL_S)
            self._finish_assignment()
            with self._lock:
                waiting = set(self._unassigned)
            before, seen = seen, self._capacity.nodes_of(waiting)
            if seen == before:  # Ray has finished moving them, so those of a node can share collectors
                self._begin_assignment(seen)
            alone_since = None if self._links else alone_since or time.monotonic()
            if alone_since and time.monotonic() - alone_since > patience_s:
                raise UserError(
                    f"No node could take a player for {patience_s} s (--timeout-wait). Start the nodes again, "
                    "and go on with --resume."
                )

    def dispatch(self, instruction: Instruction) -> None:
        if isinstance(instruction, CollectorPlan):
            with self._lock:
                if link := self._links.get(instruction.host):
                    link.collectors.add(instruction.index)
                    link.tell(instruction)
                else:
                    self._emit(CollectorLost(instruction.index, with_node=True))
            return
        commands = [replace(c, model=ray.put(c.model)) if isinstance(c, SetPolicy) else c for c in instruction.commands]
        with self._lock:
            for link in self._links.values():
                if collectors := [index for index in instruction.collectors if index in link.collectors]:
                    link.tell(replace(instruction, commands=commands, collectors=collectors))

    def close(self, patience_s: float) -> None:
        with self._lock:
            closing = [threading.Thread(target=link.close, daemon=True) for link in self._links.values()]
        deadline = time.monotonic() + patience_s
        for thread in closing:
            thread.start()
        for thread in closing:
            thread.join(max(0, deadline - time.monotonic()))

    def _find_build(self, platform: str) -> Build | None:
        options = self._job.options
        if options.env_settings.env_path is None:
            return None
        return find_build(options.env_settings.env_path, platform, Path(options.checkpoint_settings.results_dir))

    def _begin_assignment(self, placed: dict[int, str]) -> None:
        by_node = defaultdict(list)
        for worker, node in sorted(placed.items()):
            by_node[node].append(worker)
        for node, workers in by_node.items():
            if self._capacity.is_excluded(node):
                for worker in workers:
                    self._capacity.move(worker)
            elif node not in self._assigning:
                with self._lock:
                    self._unassigned -= set(workers)
                self._assigning[node] = workers, self._executor.submit(self._assign, node, workers)

    def _assign(self, node: str, workers: list[int]) -> list[PlayerGroup]:
        with self._lock:
            link = next((link for link in self._links.values() if link.node == node), None)
        link = link or self._open(node)
        groups = link.assign(workers)
        with self._lock:
            if link.serial not in self._links:
                raise NodeLostError("It stopped answering.")
            link.workers += workers
            self._emit(HostChanged(link.serial, link.name, len(link.workers)))
        return groups

    def _open(self, node: str) -> Link:
        losses = self._losses[node]
        if losses and not restart_limits(self._job.options).allow(losses[:-1], losses[-1]):
            raise UserError("It has no restart left (--max-lifetime-restarts and --restarts-rate-limit-n).")
        link = Link(self._job, next(self._serials), node, node_name(node), self._emit)
        with self._lock:
            self._links[link.serial] = link
        try:
            link.open(self._build_for, self._on_loss)
        except UserError:
            link.close()
            with self._lock:
                del self._links[link.serial]
            raise
        return link

    def _finish_assignment(self) -> None:
        for node, (workers, assignment) in list(self._assigning.items()):
            if not assignment.done():
                continue
            del self._assigning[node]
            try:
                groups = assignment.result()
            except UserError as error:
                if is_alive(node):
                    self._capacity.exclude(node)
                    text = f"Node {node_name(node)} gets no more players in this run. {error}"
                    self._emit(Notice(text, logging.WARNING))
                with self._lock:
                    self._unassigned.update(workers)
            else:
                self._emit(Notice(f"{len(workers)} player(s) start again on node {node_name(node)}."))
                self._emit(Assigned(tuple(groups)))

    def _on_loss(self, link: Link) -> None:
        with self._lock:
            del self._links[link.serial]
            self._losses[link.node].append(time.monotonic())
            self._unassigned.update(link.workers)
            self._emit(HostChanged(link.serial, link.name, len(link.workers), lost=True))
            others = sum(len(other.workers) for other in self._links.values())
            text = (
                f"Node {link.name} was lost, with {len(link.workers)} player(s). They start again as soon as a "
                f"node has capacity. Until then, {others} go on."
            )
            self._emit(Notice(text, logging.WARNING))
            for collector in link.collectors:
                self._emit(CollectorLost(collector, with_node=True))
