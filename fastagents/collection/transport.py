"""Carries commands to collectors and their events back. The local form: one process and one pipe per collector."""

import contextlib
import multiprocessing
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from fastagents.collection.messages import CollectorLost, CollectorPlan, Command, Ended, Event, Stop
from fastagents.monitoring.nodes import NodeStats
from fastagents.system.cpu_limit import lower_priority
from fastagents.system.stopping import ignore_stop_signals

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
_COLLECTOR_ENVIRONMENT = {**ONE_THREAD, "GRPC_ENABLE_FORK_SUPPORT": "0", "GRPC_VERBOSITY": "ERROR"}
_EXIT_WAIT_S = Stop().quit_s + 10
_ORPHANED = Stop(quit_s=3)
LOSS_DELAY_S = 1.0  # a closing Windows console ends collectors just before it tells the supervisor to stop


class Transport(Protocol):
    """Events go to a callback given at the start, from any thread. A collector's last event is `CollectorLost`."""

    acting_pipes: queue.SimpleQueue[Any]

    def start(self, plan: CollectorPlan) -> None: ...

    def send(self, commands: Sequence[Command], collectors: Sequence[int]) -> None:
        """Each gets its commands in the order of the calls. Those for a collector that is gone are dropped."""

    def nodes(self) -> list[NodeStats]:
        """The other machines that have run collectors."""


class LocalCollectors:
    """Both ends read their pipe on a thread that does nothing else, so neither's writes can block for long."""

    def __init__(self, deliver: Callable[[Event], None]) -> None:
        self._deliver = deliver
        self._pipes: dict[int, Any] = {}
        self._processes: list[Any] = []
        self.acting_pipes: queue.SimpleQueue[Any] = queue.SimpleQueue()  # a second one each, for the acting server

    def start(self, plan: CollectorPlan) -> None:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        our_acting, their_acting = context.Pipe()
        process = context.Process(target=_collector_main, args=(plan, theirs, their_acting))
        with inherited(_COLLECTOR_ENVIRONMENT), theirs, their_acting:
            process.start()
        self._pipes[plan.index] = ours
        self.acting_pipes.put(our_acting)
        self._processes = [*(earlier for earlier in self._processes if earlier.is_alive()), process]
        threading.Thread(target=self._read, args=(plan.index, ours, process), daemon=True).start()

    def send(self, commands: Sequence[Command], collectors: Sequence[int]) -> None:
        for collector in collectors:
            if pipe := self._pipes.get(collector):
                with contextlib.suppress(OSError):  # its reader reports a dead collector
                    pipe.send(commands)

    def nodes(self) -> list[NodeStats]:
        return []

    def close(self) -> None:
        self.send([Stop()], list(self._pipes))
        for process in self._processes:
            process.join(_EXIT_WAIT_S)
            process.kill()
            process.join()

    def _read(self, index: int, pipe: Any, process: Any) -> None:
        try:
            while True:
                self._deliver(pipe.recv())
        except Exception as error:
            if not isinstance(error, EOFError | OSError):  # such as a batch too large for the memory that is left
                process.kill()
            del self._pipes[index]
            time.sleep(LOSS_DELAY_S)
            self._deliver(CollectorLost(index))


@contextlib.contextmanager
def inherited(variables: dict[str, str]) -> Iterator[None]:
    """Children started here get these variables, and on POSIX are deaf to Ctrl+C from their first instruction."""
    saved = dict(os.environ)
    on_main_thread = threading.current_thread() is threading.main_thread()
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN) if on_main_thread else None
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables.keys() - saved.keys():
            del os.environ[name]
        os.environ.update({name: saved[name] for name in variables.keys() & saved.keys()})
        if handler is not None:
            signal.signal(signal.SIGINT, handler)


def _collector_main(plan: CollectorPlan, pipe: Any, acting_pipe: Any) -> None:
    ignore_stop_signals()
    if plan.low_priority:
        lower_priority()

    def receive() -> Sequence[Command]:
        try:
            commands: Sequence[Command] = pipe.recv()
        except (EOFError, OSError):
            return [_ORPHANED]
        return commands

    def emit(event: Event) -> None:
        with contextlib.suppress(OSError):
            pipe.send(event)

    try:
        from fastagents.collection.collector import collect

        collect(plan, receive, emit, acting_pipe)
    except (ImportError, OSError) as error:
        runtime = " On Windows, a missing DLL usually needs the latest Visual C++ Redistributable."
        emit(Ended(f"A collector cannot run: {error}.{runtime if 'DLL' in str(error) else ''}"))
