"""The Ray actor of one node in one run: it holds the build and the ports, and runs collectors as a local run does."""

import contextlib
import functools
import os
import pickle
import queue
import shutil
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from fastagents import demo
from fastagents.cluster.builds import Build, Piece
from fastagents.cluster.cache import CACHE, COPY_BUILDS, Cache, IncomingBuild, cache_folder, touch
from fastagents.cluster.identity import identity
from fastagents.cluster.logs import LogReader
from fastagents.cluster.messages import CommandBatch, Instruction, Job, LogPiece
from fastagents.cluster.stalls import Stalls
from fastagents.collection.assignment import free_ports, loading_at_once, plan_player
from fastagents.collection.messages import (
    CollectorPlan,
    Credit,
    Ended,
    Event,
    PlayerGroup,
    PlayerPlan,
    Restarting,
    Retired,
    SampleBatch,
    SetPolicy,
    Stop,
    deal,
)
from fastagents.collection.transport import ONE_THREAD, LocalCollectors
from fastagents.monitoring.nodes import NodeLoad
from fastagents.system.plan import make_plan, usable_cores
from fastagents.system.usage import Usage, UsageMonitor
from fastagents_comms.errors import UserError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_Fault = Restarting | Retired | Ended  # these quote a player's log
_REPORT_S = 1.0  # between reports of logs and load


def _on_disk(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @functools.wraps(method)
    def guarded(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        try:
            return method(*arguments, **named)
        except OSError as error:
            raise UserError(
                f"Cannot write to {cache_folder()}: {error.strerror}. Free space, or set {CACHE} on that node to "
                "another folder."
            ) from None

    return guarded


class Host:
    """Serves the driver on one node. `poll` runs beside the other methods, which are called one at a time."""

    def __init__(self) -> None:
        # A spawned process runs its parent's main script again, and Ray's would load Ray into each collector.
        vars(sys.modules["__main__"]).pop("__file__", None)
        self._outbox: queue.SimpleQueue[tuple[float, Event]] = queue.SimpleQueue()
        self._collectors = LocalCollectors(self._on_event)
        self._usage = UsageMonitor()
        self._lock = threading.Lock()
        self._stalls = Stalls()
        self._incoming: IncomingBuild | None = None
        self._build: Path | None = None
        self._command, self._environment = demo.player_command(), {**os.environ, **ONE_THREAD}
        self._at_first_step: Usage | None = None
        self._stopped = False
        self._reported = 0.0
        self._in_flight_since: float | None = None
        self._upstream_s = 0.0

    def identity(self) -> dict[str, str]:
        return identity()

    @_on_disk
    def open(self, job: Job, serial: int, name: str) -> None:
        self._job, self._serial, self._name = job, serial, name
        self._cache = Cache(cache_folder())
        self._logs = self._cache.scratch()
        self._log_reader = LogReader(self._logs)
        # Nodes may share a machine, so even a port that the user chose is only where the search begins.
        self._ports = free_ports(job.options.env_settings.base_port, None, may_skip=True)
        self._usage.__enter__()

    def use_shared(self, build: Build, digest: str | None) -> bool:
        """Uses the build at the same path here if its files' times match or, given a digest, their content."""
        if os.environ.get(COPY_BUILDS) or not build.matches_here(times=digest is None):
            return False
        with contextlib.suppress(OSError):
            if digest is None or build.digest_in(build.folder) == digest:
                self._use(build, Path(build.folder))
                return True
        return False

    @_on_disk
    def use_cached(self, build: Build, digest: str) -> bool:
        """Uses the cached build with this digest. Without one, it returns False and expects the pieces next."""
        if folder := self._cache.find(digest):
            self._build = folder
            self._use(build, folder)
        else:
            self._incoming = self._cache.receive(build, digest)
        return folder is not None

    @_on_disk
    def take(self, piece: Piece) -> None:
        assert self._incoming is not None
        self._incoming.add(piece)

    @_on_disk
    def use_sent(self, build: Build) -> None:
        assert self._incoming is not None
        self._build = self._incoming.finish()
        self._incoming.discard()
        self._use(build, self._build)

    def assign(self, workers: Sequence[int]) -> list[PlayerGroup]:
        """Groups players for collectors. Of this machine the groups hold only ports: `tell` adds the launch."""
        plan = make_plan(self._job.options.fastagents, len(workers), overlap=False)
        players = [replace(self._plan_player(worker, next(self._ports)), launch=None) for worker in workers]
        return deal(players, plan.collectors, loading_at_once(plan), self._serial)

    def tell(self, instructions: Sequence[Instruction], round_trip_s: float, fetch: Callable[[Any], bytes]) -> None:
        """Starts collectors and passes commands on to them. `fetch` turns the model of a policy into bytes."""
        for instruction in instructions:
            if isinstance(instruction, CollectorPlan):
                players = tuple(self._plan_player(player.worker, player.port) for player in instruction.players)
                self._collectors.start(replace(instruction, players=players))
            else:
                commands = [
                    replace(c, model=fetch(c.model)) if isinstance(c, SetPolicy) else c for c in instruction.commands
                ]
                self._note_credits(instruction, round_trip_s)
                self._collectors.send(commands, instruction.collectors)

    def poll(self) -> tuple[bytes | None, list[LogPiece]]:
        """Waits for events until the next report is due, at most. Each call also confirms the one before."""
        if self._in_flight_since is not None:
            self._upstream_s, self._in_flight_since = time.monotonic() - self._in_flight_since, None
        events: list[Event | NodeLoad] = []
        with contextlib.suppress(queue.Empty):
            self._in_flight_since, first = self._outbox.get(timeout=_REPORT_S)
            events.append(first)
            while True:
                events.append(self._outbox.get_nowait()[1])
        pieces = []
        if time.monotonic() - self._reported >= _REPORT_S or any(isinstance(e, _Fault) for e in events):
            self._reported = time.monotonic()
            pieces = self.logs()
            events += self._load()
            for folder in filter(None, (self._logs, self._build)):
                touch(folder)
        return pickle.dumps(events, pickle.HIGHEST_PROTOCOL) if events else None, pieces

    def logs(self) -> list[LogPiece]:
        with self._lock:
            return self._log_reader.read_new()

    def stop(self) -> None:
        """Stops the collectors, and returns when they and their players are gone."""
        self._collectors.close()
        self._on_event(Ended("The run is over.", failed=False))  # ends the poll that waits

    def clean(self) -> None:
        if self._incoming:
            self._incoming.discard()
        shutil.rmtree(self._logs, ignore_errors=True)

    def _use(self, build: Build, folder: Path) -> None:
        self._command, self._environment = [str(folder / build.executable)], dict(os.environ)

    def _plan_player(self, worker: int, port: int) -> PlayerPlan:
        job = self._job
        return plan_player(job.options, job.seed, worker, port, self._command, self._environment, self._logs)

    def _on_event(self, event: Event) -> None:
        now = time.monotonic()
        if isinstance(event, SampleBatch):
            with self._lock:
                self._stalls.delivered(event, now)
        elif isinstance(event, _Fault):
            reason = event.reason.replace(f"{self._logs}{os.sep}", f"{self._job.logs}/")
            first, newline, rest = reason.partition("\n")
            event = replace(event, reason=f"{first} (on node {self._name}){newline}{rest}")
        self._outbox.put((now, event))

    def _note_credits(self, batch: CommandBatch, round_trip_s: float) -> None:
        now, transit_s = time.monotonic(), self._upstream_s + round_trip_s
        with self._lock:
            for command in batch.commands:
                self._stopped |= isinstance(command, Stop) and command.ends_run
                if isinstance(command, Credit):
                    for collector in batch.collectors:
                        self._stalls.credited(collector, command, batch.sent_s, transit_s, now)
                    self._at_first_step = self._at_first_step or self._usage.read(survey=True)

    def _load(self) -> list[NodeLoad]:
        if (first := self._at_first_step) is None or self._stopped:
            return []
        now, cores = self._usage.read(), usable_cores()
        used, free = now.cores_since(first, cores)
        peak = self._usage.peak
        with self._lock:
            lost_s = self._stalls.lost_s
        collectors_s = now.learner_cpu_s + now.collectors_cpu_s  # here the "learner" is the host's own process
        return [
            NodeLoad(
                cores, used / cores, free, collectors_s, now.players_cpu_s, peak.trainer_mb, peak.players_mb, lost_s
            )
        ]
