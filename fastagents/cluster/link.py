"""The driver's end of one host: setting it up, and carrying instructions to it and events back."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from fastagents.cluster.builds import Build, unreadable
from fastagents.cluster.host import Host
from fastagents.cluster.identity import identity
from fastagents.cluster.logs import set_aside, write_pieces
from fastagents.cluster.messages import Instruction, Job, PackedEvents
from fastagents.collection.messages import Notice, PlayerGroup
from fastagents.config.cluster import last_line
from fastagents_comms.errors import UserError

_START_S = 120  # for a node to start a Python process
_CLEAN_S = 5


class NodeLostError(UserError):
    pass


class Link:
    """Keeps one call to a host in flight each way, which keeps the order. What queues meanwhile shares the next."""

    def __init__(self, job: Job, serial: int, node: str, name: str, emit: Callable[[Any], None]) -> None:
        self.serial, self.node, self.name = serial, node, name
        self.workers: list[int] = []
        self.collectors: set[int] = set()
        self._job = job
        self._emit = emit
        self._outbox: queue.SimpleQueue[Instruction | None] = queue.SimpleQueue()
        self._closing = False
        self._threads: list[threading.Thread] = []
        here = NodeAffinitySchedulingStrategy(node, soft=False)
        self._host = ray.remote(Host).options(num_cpus=0, max_concurrency=3, scheduling_strategy=here).remote()

    def open(self, build_for: Callable[[str], Build | None], on_loss: Callable[["Link"], None]) -> None:
        """Sets the host up. `on_loss` is called after the host's last event, unless the link was closed."""
        ours = identity()
        try:
            theirs = ray.get(self._host.identity.remote(), timeout=_START_S)
        except ray.exceptions.RayError as error:
            if "ModuleNotFoundError" not in str(error) and "ImportError" not in str(error):
                raise NodeLostError(f"It did not start a process for the run ({last_line(error)}).") from None
            theirs = {"fastagents": f"missing or broken ({last_line(error)})"}
        if theirs["fastagents"] != ours["fastagents"]:
            raise UserError(
                f"Its fastagents is {theirs['fastagents']}, and this machine's is {ours['fastagents']}. Install the "
                "same copy on both, and start the node again."
            )
        self._call("open", self._job, self.serial, self.name)
        if build := build_for(theirs["platform"]):
            try:
                self._provide(build)
            except OSError as error:
                raise unreadable(error) from None
        self._threads = [
            threading.Thread(target=self._send, daemon=True),
            threading.Thread(target=self._receive, args=(on_loss,), daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    def assign(self, workers: Sequence[int]) -> list[PlayerGroup]:
        set_aside(self._job.log_folder, workers)
        groups: list[PlayerGroup] = self._call("assign", workers)
        return groups

    def tell(self, instruction: Instruction) -> None:
        self._outbox.put(instruction)

    def close(self) -> None:
        """Lets the players quit, and fetches the rest of their logs."""
        self._closing = True
        self._outbox.put(None)
        with contextlib.suppress(UserError, ray.exceptions.RayError):
            if self._threads:
                self._threads[0].join()
                self._call("stop")
                self._threads[1].join()
                while pieces := self._call("logs"):
                    write_pieces(self._job.log_folder, pieces)
            ray.get(self._host.clean.remote(), timeout=_CLEAN_S)
        ray.kill(self._host)

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return ray.get(getattr(self._host, method).remote(*arguments))
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None)
            if isinstance(cause, UserError):
                raise UserError(str(cause)) from None
            raise NodeLostError(f"It stopped answering ({last_line(error)}).") from None

    def _provide(self, build: Build) -> None:
        call = self._call
        if call("use_shared", build, None) or call("use_shared", build, build.digest):
            return
        if call("use_cached", build, build.digest):
            return
        files = sum(entry.is_file for entry in build.entries)
        self._emit(Notice(f"Sending the build to node {self.name}: {build.size / 1e6:,.1f} MB in {files:,} file(s)."))
        for piece in build.pieces(build.folder):
            call("take", piece)
        call("use_sent", build)

    def _send(self) -> None:
        round_trip_s, last = 0.0, False
        while not last:
            batch = [self._outbox.get()]
            while not self._outbox.empty():
                batch.append(self._outbox.get())
            last, began = None in batch, time.monotonic()
            try:
                self._call("tell", [each for each in batch if each is not None], round_trip_s, _fetch)
            except UserError:
                ray.kill(self._host)  # so that the other thread reports the loss, after the last event
                return
            round_trip_s = time.monotonic() - began
            del batch  # it holds weights in the object store

    def _receive(self, on_loss: Callable[["Link"], None]) -> None:
        try:
            while not self._closing:
                events, pieces = self._call("poll")
                write_pieces(self._job.log_folder, pieces)
                if events and not self._closing:
                    self._emit(PackedEvents(self.serial, events))
        except UserError:
            self._outbox.put(None)
            ray.kill(self._host)  # if it was only cut off, its players must not go on
            if not self._closing:
                on_loss(self)


def _fetch(reference: Any) -> bytes:
    """Fetches weights on the node, whose object store receives them once for all its collectors."""
    model: bytes = ray.get(reference)
    return model
