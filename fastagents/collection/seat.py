"""One port and the player behind it: its handshake, its faults and its restarts."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from fastagents.collection.dispatcher import Dispatcher, Session
from fastagents.collection.launching import LaunchGate
from fastagents.collection.messages import (
    CollectorPlan,
    Connected,
    EditorLeft,
    Ended,
    Event,
    Restarting,
    SeatPlan,
    Stop,
)
from fastagents_comms import replies
from fastagents_comms.calls import Respond
from fastagents_comms.conversation import Conversation, Goodbye, Hello, Ready, Step
from fastagents_comms.errors import ProtocolError, UserError
from fastagents_comms.lifeline import Lifeline
from fastagents_comms.players import IF_IT_STALLS, NEEDS_A_REQUESTER, PlayerProcess

_WATCH_S = 0.25
_FROZEN_S = 5.0  # a sleep that takes longer means that we were suspended, which is no fault of the player
_CALL_GRACE_S = 3.0  # for a player to make the call at which it is told to stop
_QUIT = "Communicator has exited."


class Seat:
    def __init__(
        self,
        seat: SeatPlan,
        plan: CollectorPlan,
        dispatcher: Dispatcher,
        lifeline: Lifeline,
        gate: LaunchGate,
        emit: Callable[[Event], None],
    ) -> None:
        self._seat = seat
        self._plan = plan
        self._dispatcher = dispatcher
        self._gate = gate
        self._emit = emit
        self._process = PlayerProcess(seat.launch, lifeline) if seat.launch else None
        self._conversation = Conversation(plan.image_layout)
        self._session: Session | None = None
        self._quiet_since: float | None = time.monotonic()  # None while we hold its call: our pauses are no timeout
        self._has_stepped = False
        self._fault: str | None = None
        self._dismissed = False
        self._told_to_stop = False
        self._restarts: list[float] = []

    def exchange(self, request: bytes, respond: Respond) -> None:
        try:
            reply = replies.STOP if self._dismissed or self._fault else self._answer(request, respond)
        except ProtocolError as error:
            reply, self._fault = replies.STOP, f"The game sent a message that cannot be used: {str(error).rstrip('.')}."
        except UserError as error:
            reply, self._dismissed = replies.STOP, True
            self._emit(Ended(str(error)))
        if reply is not None:
            self._reply(respond, reply)

    def _reply(self, respond: Respond, reply: bytes) -> None:
        self._quiet_since, self._told_to_stop = time.monotonic(), reply is replies.STOP
        respond(reply)

    def _answer(self, request: bytes, respond: Respond) -> bytes | None:
        """None if the dispatcher answers."""
        message = self._conversation.read(request)
        match message:
            case Step() if self._session:
                self._has_stepped, self._quiet_since = True, None
                self._dispatcher.answer(self._session, message, partial(self._reply, respond))
                return None
            case Hello():
                self._leave()
                self._gate.leave(self._seat.worker)
                self._session = self._dispatcher.open(self._seat.worker, self._conversation)
                self._emit(Connected(self._seat.worker, message))
                return replies.welcome(self._seat.seed, self._plan.num_areas)
            case Ready() if self._session:
                outgoing, self._session.outgoing = self._session.outgoing, b""
                return replies.step((), outgoing, reset=True)
            case Goodbye():
                self._leave()
                if self._process:
                    self._fault = _QUIT
                else:
                    self._emit(EditorLeft())
        return replies.STOP

    async def watch(self) -> None:
        """Starts the player, and starts it again after each fault until the limits end the run."""
        while not self._dismissed:
            if self._process:
                await self._gate.enter(self._seat.worker)
                self._process.start()
            self._quiet_since = time.monotonic()
            while not (fault := self._fault or self._find_fault()):
                before = time.monotonic()
                await asyncio.sleep(_WATCH_S)
                if time.monotonic() - before > _FROZEN_S and self._quiet_since is not None:
                    self._quiet_since = time.monotonic()
            self._fault = fault
            self._gate.leave(self._seat.worker)
            self._leave()
            await self._end_process(0, Stop().quit_s)
            self._after(fault)

    async def dismiss(self, quit_s: float) -> None:
        """Tells the player to quit at its next call, and kills it if it does not."""
        self._dismissed = True
        connected = self._session is not None
        self._leave()
        await self._end_process(_CALL_GRACE_S if connected else 0, quit_s)

    def _find_fault(self) -> str | None:
        worker = self._seat.worker
        if self._process and (code := self._process.exit_code()) is not None:
            if self._session:
                return f"Player {worker} exited with code {code}."
            return f"Player {worker} exited with code {code} before it connected. Check that the build runs by itself."
        limit = self._plan.timeout_s
        if limit is None or self._quiet_since is None or time.monotonic() - self._quiet_since < limit:
            return None
        if not self._process:  # a paused editor is no fault
            return None if self._session else f"The editor did not connect within {limit:g} s. Press Play sooner."
        if self._session is None:
            return (
                f"Player {worker} never connected within {limit:g} s. Check that the build's first scene has an Agent, "
                "or raise --timeout-wait."
            )
        if not self._has_stepped:
            return (
                f"Player {worker} connected, but no agent asked for a decision within {limit:g} s. {NEEDS_A_REQUESTER}"
            )
        return f"Player {worker} stopped answering for {limit:g} s. {IF_IT_STALLS}"

    def _after(self, fault: str) -> None:
        now = time.monotonic()
        tail = self._process.log_tail() if self._process and fault != _QUIT else ""
        if not (self._process and (self._has_stepped or self._dispatcher.has_policies)):
            self._dismissed = True
            reason = (
                f"Player {self._seat.worker} quit before any agent asked for a decision." if fault == _QUIT else fault
            )
            self._emit(Ended(reason + tail))
        elif self._plan.restart_limits.allow(self._restarts, now):
            self._restarts.append(now)
            self._fault, self._told_to_stop = None, False
            self._emit(Restarting(self._seat.worker, f"'{fault}'{tail}"))
        else:
            self._dismissed = True
            limits = "--max-lifetime-restarts and --restarts-rate-limit-n"
            self._emit(
                Ended(f"{fault} Worker {self._seat.worker} has no restart left ({limits}).{tail}", fault != _QUIT)
            )

    def _leave(self) -> None:
        if self._session:
            self._dispatcher.close(self._session)
            self._session = None

    async def _end_process(self, call_s: float, quit_s: float) -> None:
        """A player has `call_s` to be told to stop, and then until `quit_s` to close its files and go."""
        began = time.monotonic()
        try:
            while time.monotonic() - began < (quit_s if self._told_to_stop else call_s) and (
                self._process.exit_code() is None if self._process else not self._told_to_stop
            ):
                await asyncio.sleep(0.01)
        finally:
            if self._process:
                self._process.end()
