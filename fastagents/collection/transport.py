"""Carries commands to collectors and their events back. The local form: one process and one pipe per collector."""

import contextlib
import multiprocessing
import queue
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from fastagents.collection.messages import CollectorLost, CollectorPlan, Command, Ended, Event, Stop
from fastagents.monitoring.nodes import NodeStats
from fastagents.system.children import Child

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
        self._reachable: dict[int, Child] = {}
        self._children: list[Child] = []
        self.acting_pipes: queue.SimpleQueue[Any] = queue.SimpleQueue()  # a second one each, for the acting server

    def start(self, plan: CollectorPlan) -> None:
        our_acting, their_acting = multiprocessing.Pipe()
        with their_acting:
            child = self._reachable[plan.index] = Child(_collector_main, plan, _COLLECTOR_ENVIRONMENT, their_acting)
        self.acting_pipes.put(our_acting)
        self._children = [*(earlier for earlier in self._children if earlier.process.is_alive()), child]
        threading.Thread(target=self._read, args=(plan.index, child), daemon=True).start()

    def send(self, commands: Sequence[Command], collectors: Sequence[int]) -> None:
        for collector in collectors:
            if child := self._reachable.get(collector):
                child.send(commands)

    def nodes(self) -> list[NodeStats]:
        return []

    def close(self) -> None:
        self.send([Stop()], list(self._reachable))
        for child in self._children:
            child.end(_EXIT_WAIT_S)

    def _read(self, index: int, child: Child) -> None:
        try:
            while True:
                self._deliver(child.receive())
        except Exception as error:
            if not isinstance(error, EOFError | OSError):  # such as a batch too large for the memory that is left
                child.process.kill()
            del self._reachable[index]
            time.sleep(LOSS_DELAY_S)
            self._deliver(CollectorLost(index, exit_code=child.process.exitcode))


def _collector_main(plan: CollectorPlan, pipe: Any, acting_pipe: Any) -> None:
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
    except Exception:
        emit(Ended(f"A collector failed:\n{traceback.format_exc()}"))
