"""The hosts of a run: one on each node where Ray has found room, for as long as the node lasts."""

import functools
import itertools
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
from fastagents.cluster.link import Link, NodeLostError
from fastagents.cluster.messages import HostChanged, Instruction, Job
from fastagents.cluster.rooms import Rooms, is_alive, node_name
from fastagents.collection.assignment import restart_limits
from fastagents.collection.messages import (
    Assigned,
    Caution,
    CollectorLost,
    CollectorPlan,
    Notice,
    PlayerGroup,
    SetPolicy,
)
from fastagents_comms.errors import UserError

_LOOK_S = 0.5
_PLACING_S = 10  # without one more player placed, after which the rest of the room counts as taken
_MOST_AT_ONCE = 16  # nodes being set up, each with a piece of the build in memory


class Fleet:
    """`start` and `tend` run on one thread, and `carry` on another."""

    def __init__(self, job: Job, emit: Callable[[Any], None]) -> None:
        self._job = job
        self._emit = emit
        self._rooms = Rooms()
        self._lock = threading.Lock()
        self._serials = itertools.count()
        self._links: dict[int, Link] = {}  # by serial
        self._unseated: set[int] = set()
        self._seating: dict[str, tuple[list[int], Future[list[PlayerGroup]]]] = {}  # by node
        self._losses: dict[str, list[float]] = defaultdict(list)
        self._pool = ThreadPoolExecutor(_MOST_AT_ONCE)
        self._build_for = functools.cache(self._find_build)

    def start(self) -> None:
        """Seats every player, or raises."""
        options = self._job.options
        workers = self._rooms.reserve(None if options.fastagents.auto_envs else options.env_settings.num_envs)
        placed: dict[int, str] = {}
        deadline = time.monotonic() + _PLACING_S
        while len(placed) < len(workers):
            if more := self._rooms.nodes_of(worker for worker in workers if worker not in placed):
                placed, deadline = placed | more, time.monotonic() + _PLACING_S
            elif time.monotonic() > deadline:
                raise self._rooms.too_small(len(workers), len(placed), ", because other runs hold the rest")
            time.sleep(_LOOK_S / 10)
        self._begin_seating(placed)
        groups = []
        for node, (_, seating) in self._seating.items():
            try:
                groups += seating.result()
            except UserError as error:
                raise UserError(f"Node {node_name(node)} cannot run players. {error}") from None
        self._seating.clear()
        shares = ", ".join(f"{len(link.workers)} on {link.name}" for link in self._links.values())
        self._emit(Notice(f"Players in the cluster: {shares}."))
        self._emit(Assigned(tuple(groups)))

    def tend(self) -> None:
        """Seats the players of lost nodes wherever Ray moves their room. Raises if no node is left for long."""
        patience_s, alone_since = self._job.options.env_settings.timeout_wait, None
        seen: dict[int, str] = {}
        while True:
            time.sleep(_LOOK_S)
            self._finish_seating()
            with self._lock:
                waiting = set(self._unseated)
            before, seen = seen, self._rooms.nodes_of(waiting)
            if seen == before:  # Ray has finished moving them, so those of a node can share collectors
                self._begin_seating(seen)
            alone_since = None if self._links else alone_since or time.monotonic()
            if alone_since and time.monotonic() - alone_since > patience_s:
                raise UserError(
                    f"No node has had room for a player for {patience_s} s (--timeout-wait). Start the nodes again, "
                    "and go on with --resume."
                )

    def carry(self, instruction: Instruction) -> None:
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

    def _begin_seating(self, placed: dict[int, str]) -> None:
        by_node = defaultdict(list)
        for worker, node in sorted(placed.items()):
            by_node[node].append(worker)
        for node, workers in by_node.items():
            if self._rooms.is_shunned(node):
                for worker in workers:
                    self._rooms.move(worker)
            elif node not in self._seating:
                with self._lock:
                    self._unseated -= set(workers)
                self._seating[node] = workers, self._pool.submit(self._seat, node, workers)

    def _seat(self, node: str, workers: list[int]) -> list[PlayerGroup]:
        with self._lock:
            link = next((link for link in self._links.values() if link.node == node), None)
        link = link or self._open(node)
        groups = link.seat(workers)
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
            link.open(self._build_for, self._lose)
        except UserError:
            link.close()
            with self._lock:
                del self._links[link.serial]
            raise
        return link

    def _finish_seating(self) -> None:
        for node, (workers, seating) in list(self._seating.items()):
            if not seating.done():
                continue
            del self._seating[node]
            try:
                groups = seating.result()
            except UserError as error:
                if is_alive(node):
                    self._rooms.shun(node)
                    self._emit(Caution(f"Node {node_name(node)} gets no more players in this run. {error}"))
                with self._lock:
                    self._unseated.update(workers)
            else:
                self._emit(Notice(f"{len(workers)} player(s) start again on node {node_name(node)}."))
                self._emit(Assigned(tuple(groups)))

    def _lose(self, link: Link) -> None:
        with self._lock:
            del self._links[link.serial]
            self._losses[link.node].append(time.monotonic())
            self._unseated.update(link.workers)
            self._emit(HostChanged(link.serial, link.name, len(link.workers), lost=True))
            others = sum(len(other.workers) for other in self._links.values())
            self._emit(
                Caution(
                    f"Node {link.name} was lost, with {len(link.workers)} player(s). They start again as soon as a "
                    f"node has room. Until then, {others} go on."
                )
            )
            for collector in link.collectors:
                self._emit(CollectorLost(collector, with_node=True))
