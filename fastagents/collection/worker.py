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
    PlayerPlan,
    Restarting,
    Retired,
    Stop,
)
from fastagents_comms import replies
from fastagents_comms.calls import Respond
from fastagents_comms.conversation import Conversation, Goodbye, Hello, Ready, Step
from fastagents_comms.errors import ProtocolError, UserError
from fastagents_comms.lifeline import Lifeline
from fastagents_comms.players import IF_IT_STALLS, NEEDS_A_REQUESTER, NoRestartError, PlayerProcess, Restarts
from fastagents_comms.ports import is_deserted

_WATCH_S = 0.25
_FROZEN_S = 5.0  # a sleep that takes longer means that we were suspended, which is no fault of the player
_CALL_GRACE_S = 3.0  # for a player to make the call at which it is told to stop
_EDITOR_LOOK_S = 2.0  # between looks at the connection of a silent editor
_QUIT = "Communicator has exited."


class EnvWorker:
    def __init__(
        self,
        seat: PlayerPlan,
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
        self._steps = 0  # messages with agents since its latest start
        self._ever_stepped = False  # in an earlier start
        self._looked = 0.0
        self._fault: str | None = None
        self._dismissed = False
        self._told_to_stop = False
        self._call_s = 0.0
        self._restarts = Restarts(plan.restart_limits)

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
                self._steps, self._quiet_since = self._steps + 1, None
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
        """Starts the player, and starts it again after each fault until it is retired."""
        while not self._dismissed:
            if self._process:
                await self._gate.enter(self._seat.worker)
                self._start(self._process)
            began = self._quiet_since = time.monotonic()
            while not (fault := self._fault or self._find_fault()):
                before = time.monotonic()
                await asyncio.sleep(_WATCH_S)
                if time.monotonic() - before > _FROZEN_S and self._quiet_since is not None:
                    self._quiet_since = time.monotonic()
                if not self._process:
                    self._look_for_editor()
            self._fault = fault
            self._gate.leave(self._seat.worker)
            self._leave()
            await self._end_process(0, Stop().quit_s)
            await asyncio.sleep(self._after(fault, began))
            self._fault, self._told_to_stop, self._steps = None, False, 0

    def turn_away(self) -> None:
        """From now on the player is told to quit at its next call."""
        self._dismissed = True
        if self._session:
            self._call_s = _CALL_GRACE_S
        self._leave()

    async def dismiss(self, quit_s: float) -> None:
        """Tells the player to quit at its next call, and kills it if it does not."""
        self.turn_away()
        await self._end_process(self._call_s, quit_s)

    def _start(self, process: PlayerProcess) -> None:
        try:
            process.start()
        except UserError as error:
            self._fault = str(error)

    def _look_for_editor(self) -> None:
        """A paused editor keeps its connection. A killed one loses it, and says no goodbye."""
        now = time.monotonic()
        if self._session and self._quiet_since and now - max(self._quiet_since, self._looked) >= _EDITOR_LOOK_S:
            self._looked = now
            if is_deserted(self._seat.port):
                self._leave()
                self._quiet_since = now
                self._emit(EditorLeft(crashed=True))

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
        if not self._steps:
            return (
                f"Player {worker} connected, but no agent asked for a decision within {limit:g} s. {NEEDS_A_REQUESTER}"
            )
        return f"Player {worker} stopped answering for {limit:g} s. {IF_IT_STALLS}"

    def _after(self, fault: str, began: float) -> float:
        """Reports the fault, and returns the seconds to wait before the next start."""
        worker = self._seat.worker
        tail = self._process.log_tail() if self._process and fault != _QUIT else ""
        self._ever_stepped |= self._steps > 0
        build_works = self._ever_stepped or self._dispatcher.has_policies
        if not (self._process and build_works):
            reason = f"Player {worker} quit before any agent asked for a decision." if fault == _QUIT else fault
            self._retire(Retired(worker, reason + tail))
            return 0.0
        try:  # the second message holds the outcome of the first decisions
            pause_s = self._restarts.pause_after_fault(began, time.monotonic(), progressed=self._steps > 1)
        except NoRestartError as why:
            self._retire(Retired(worker, f"{fault} Worker {worker} {why}.{tail}", fault != _QUIT))
            return 0.0
        self._emit(Restarting(worker, f"'{fault}'{tail}", pause_s))
        return pause_s

    def _retire(self, retired: Retired) -> None:
        self._dismissed = True
        self._emit(retired)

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
