"""One player of a collector: it joins the player's session to the dispatcher, and restarts it after a failure."""

import asyncio
import time
from collections.abc import Callable

from fastagents.collection.dispatcher import Dispatcher
from fastagents.collection.launching import LaunchGate
from fastagents.collection.messages import (
    CollectorPlan,
    Connected,
    EditorLeft,
    Ended,
    Event,
    PlayerPlan,
    Restarting,
    Retired,
    Stop,
)
from fastagents_comms.conversation import Hello
from fastagents_comms.lifeline import Lifeline
from fastagents_comms.players import NoRestartError, PlayerProcess, Restarts
from fastagents_comms.ports import is_deserted
from fastagents_comms.session import Driver, Failure, Session, Turn

_WATCH_S = 0.25
_FROZEN_S = 5.0  # a sleep that takes longer means that we were suspended, which is no fault of the player
_CALL_GRACE_S = 3.0  # for a player to make the call at which it is told to stop
_EDITOR_LOOK_S = 2.0  # between looks at the connection of a silent editor


class EnvWorker(Driver):
    def __init__(
        self,
        player: PlayerPlan,
        plan: CollectorPlan,
        dispatcher: Dispatcher,
        lifeline: Lifeline,
        gate: LaunchGate,
        emit: Callable[[Event], None],
    ) -> None:
        self._worker = player.worker
        self._port = player.port
        self._timeout_s = plan.timeout_s
        self._dispatcher = dispatcher
        self._gate = gate
        self._emit = emit
        process = PlayerProcess(player.launch, lifeline) if player.launch else None
        self.session = Session(self, plan.game, player.seed, process, f"Player {player.worker}")
        self._restarts = Restarts(plan.restart_limits)
        self._ever_stepped = False  # in an earlier start
        self._looked = self._call_s = 0.0

    def connected(self, hello: Hello) -> None:
        self._gate.leave(self._worker)
        self._dispatcher.open(self.session, self._worker)
        self._emit(Connected(self._worker, hello))

    def ready(self, begin: Callable[[], None]) -> None:
        self._dispatcher.ready(self.session, begin)

    def stepped(self, turn: Turn) -> None:
        self._dispatcher.answer(turn)

    def left(self, *, said_goodbye: bool) -> None:
        self._dispatcher.close(self.session)
        if said_goodbye and not self.session.process:
            self._emit(EditorLeft())

    async def watch(self) -> None:
        """Starts the player, and starts it again after each failure until it is retired."""
        session = self.session
        while True:
            if session.process:
                await self._gate.enter(self._worker)
            session.start()
            began = time.monotonic()
            failure = await self._next_failure()
            self._gate.leave(self._worker)
            if failure.cause == "unsupported":
                return self._emit(Ended(failure.text))
            await session.end(0, Stop().quit_s)
            self._emit(outcome := self._outcome(failure, began))
            if isinstance(outcome, Retired):
                return None
            await asyncio.sleep(outcome.pause_s)

    def turn_away(self) -> None:
        """From now on the player is told to quit at its next call."""
        if self.session.is_connected:
            self._call_s = _CALL_GRACE_S
        self.session.close()

    async def dismiss(self, quit_s: float) -> None:
        """Tells the player to quit at its next call, and kills it if it does not."""
        self.turn_away()
        await self.session.end(self._call_s, quit_s)

    async def _next_failure(self) -> Failure:
        session = self.session
        while not (failure := session.find_failure() or self._find_silence()):
            before = time.monotonic()
            await asyncio.sleep(_WATCH_S)
            if time.monotonic() - before > _FROZEN_S and session.quiet_since is not None:
                session.quiet_since = time.monotonic()
        return failure

    def _find_silence(self) -> Failure | None:
        session, now = self.session, time.monotonic()
        if session.quiet_since is None:
            return None
        if session.process or not session.is_connected:
            limit = self._timeout_s
            return None if limit is None or now - session.quiet_since < limit else session.silence(limit)
        # A paused editor keeps its connection, and is no failure. A killed one loses it, and says no goodbye.
        if now - max(session.quiet_since, self._looked) >= _EDITOR_LOOK_S:
            self._looked = now
            if is_deserted(self._port):
                session.disconnect()
                session.quiet_since = now
                self._emit(EditorLeft(crashed=True))
        return None

    def _outcome(self, failure: Failure, began: float) -> Restarting | Retired:
        worker, process, has_quit = self._worker, self.session.process, failure.cause == "quit"
        tail = process.log_tail() if process and not has_quit else ""
        self._ever_stepped |= self.session.steps > 0
        build_works = self._ever_stepped or self._dispatcher.has_policies
        if not (process and build_works):
            reason = f"Player {worker} quit before any agent asked for a decision." if has_quit else failure.text
            return Retired(worker, reason + tail)
        try:  # the second message holds the outcome of the first decisions
            pause_s = self._restarts.pause_after_fault(began, time.monotonic(), progressed=self.session.steps > 1)
        except NoRestartError as why:
            return Retired(worker, f"{failure.text} Worker {worker} {why}.{tail}", not has_quit)
        return Restarting(worker, f"'{failure.text}'{tail}", pause_s)
