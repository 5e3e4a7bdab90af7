"""A collector's life: serve its ports and obey the supervisor until it says stop, or dies."""

import asyncio
import contextlib
import gc
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from typing import Any

from fastagents.collection.dispatcher import Dispatcher
from fastagents.collection.launching import LaunchGate
from fastagents.collection.messages import (
    AddPlayers,
    CollectorPlan,
    Command,
    Ended,
    Event,
    Flushed,
    Listening,
    PlayerPlan,
    Stop,
)
from fastagents.collection.worker import EnvWorker
from fastagents_comms.errors import UserError
from fastagents_comms.lifeline import Lifeline


def collect(
    plan: CollectorPlan,
    receive: Callable[[], Sequence[Command]],
    emit: Callable[[Event], None],
    acting_pipe: Any = None,
) -> None:
    """`receive` blocks, and returns a Stop once the supervisor is gone."""
    gc.freeze()  # or every full collection walks all the imported modules
    gc.set_threshold(20_000)  # records wait for their batch, and need not be walked every few messages
    with contextlib.closing(Lifeline()) as lifeline:
        main = _Collector(plan, receive, emit).run(lifeline, acting_pipe)
        if sys.platform == "win32":
            asyncio.run(main)
        else:
            import uvloop

            uvloop.run(main)


class _Collector:
    def __init__(self, plan: CollectorPlan, receive: Callable[[], Sequence[Command]], emit: Callable[[Event], None]):
        self._plan = plan
        self._receive = receive
        self._emit = emit
        self._quit_s = Stop().quit_s
        self._failed = False
        self._start_at = time.monotonic() + plan.pause_s
        self._newcomers: asyncio.Queue[tuple[PlayerPlan, ...]] = asyncio.Queue()  # an empty tuple ends the collector
        self._newcomers.put_nowait(plan.players)

    async def run(self, lifeline: Lifeline, acting_pipe: Any) -> None:
        dispatcher = Dispatcher(self._plan, self._emit, self._fail, acting_pipe)
        gate = LaunchGate(self._plan.loading_at_once)
        threading.Thread(target=self._listen, args=(asyncio.get_running_loop(), dispatcher), daemon=True).start()
        if self._plan.use_grpcio:
            from fastagents_comms.grpcio_server import serve
        else:
            from fastagents_comms.server import serve
        workers: list[EnvWorker] = []
        watchers: list[asyncio.Task[None]] = []
        async with contextlib.AsyncExitStack() as servers:
            try:
                while plans := await self._newcomers.get():
                    for plan in plans:
                        workers.append(EnvWorker(plan, self._plan, dispatcher, lifeline, gate, self._emit))
                        await servers.enter_async_context(
                            serve(plan.port, workers[-1].session.exchange, self._plan.bind)
                        )
                    watchers += [asyncio.create_task(self._watch(worker)) for worker in workers[len(watchers) :]]
                    self._emit(Listening())
            except UserError as error:
                self._fail(error)
            for watcher in watchers:
                watcher.cancel()
            for worker in workers:
                worker.turn_away()
            if not self._failed:  # a failure may have left a message half recorded
                dispatcher.flush()
            self._emit(Flushed(self._plan.index))
            await asyncio.gather(*(worker.dismiss(self._quit_s) for worker in workers))

    async def _watch(self, worker: EnvWorker) -> None:
        try:
            await asyncio.sleep(max(0.0, self._start_at - time.monotonic()))
            await worker.watch()
        except Exception as error:
            self._fail(error)

    def _stop(self) -> None:
        self._newcomers.put_nowait(())

    def _listen(self, loop: asyncio.AbstractEventLoop, dispatcher: Dispatcher) -> None:
        """On a thread, because Windows cannot wait for a pipe in the loop."""
        with contextlib.suppress(RuntimeError):  # the loop has closed
            while True:
                commands = self._receive()
                if stops := [command for command in commands if isinstance(command, Stop)]:
                    break
                loop.call_soon_threadsafe(self._obey, dispatcher, commands)
            self._quit_s = stops[0].quit_s
            loop.call_soon_threadsafe(self._stop)

    def _obey(self, dispatcher: Dispatcher, commands: Sequence[Command]) -> None:
        for command in commands:
            if isinstance(command, AddPlayers):
                self._newcomers.put_nowait(command.players)
        try:
            dispatcher.obey(commands)
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        self._failed = True
        bug = "A collector failed:\n" + "".join(traceback.format_exception(error))
        self._emit(Ended(str(error) if isinstance(error, UserError) else bug))
        self._stop()
