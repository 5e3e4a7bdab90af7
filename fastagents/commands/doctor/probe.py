"""Connects to a game as a trainer would, plays it at random for a while, and ends it."""

import asyncio
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from fastagents.collection.assignment import engine_frames, players_in_order
from fastagents.collection.messages import PlayerPlan
from fastagents.commands.doctor.survey import Survey
from fastagents.commands.doctor.target import Target
from fastagents.system.stopping import StopRequest, stop_requests
from fastagents_comms import replies
from fastagents_comms.agents import AgentRows
from fastagents_comms.calls import Respond
from fastagents_comms.conversation import Conversation, Goodbye, Hello, Ready, Step
from fastagents_comms.errors import ProtocolError, UserError
from fastagents_comms.lifeline import Lifeline
from fastagents_comms.players import IF_IT_STALLS, NEEDS_A_REQUESTER, PlayerProcess
from fastagents_comms.server import serve

_SEED = 0
_LOOK_S = 0.02
_CALL_S = 1.0  # for a game to make the call at which it is told to stop
_QUIT_S = 5.0  # and then to close its files and go


def probe(target: Target) -> Survey:
    """What goes wrong is in the survey. Ctrl+C and its kin raise KeyboardInterrupt, once the player is gone."""
    visit = _Visit(target)
    logs = Path(tempfile.mkdtemp(prefix="fastagents-"))
    tail = ""
    try:
        with ExitStack() as stack:
            stack.enter_context(stop_requests(visit.interrupt))
            seats = players_in_order(target.options, _SEED, logs)  # which keeps the port claimed
            seat, player = next(seats), None
            if seat.launch:
                player = PlayerProcess(seat.launch, stack.enter_context(closing(Lifeline())))
                stack.callback(player.end)
            asyncio.run(visit.run(seat, player))
        if visit.interrupted:
            raise KeyboardInterrupt
        if player and visit.survey.fault:
            tail = player.log_tail()
            visit.survey.fault += tail or ("" if target.options.debug else " It left no log; --debug shows its output.")
    except UserError as error:
        visit.survey.fault = str(error)
    finally:
        if not tail:  # or the message names the log, for the user to read the rest
            shutil.rmtree(logs, ignore_errors=True)
    return visit.survey


def random_actions(rows: AgentRows, rng: np.random.Generator, writer: replies.ActionWriter) -> bytes:
    """One for each row that asks for a decision. No masked choice is taken."""
    spec = rows.brain.spec.action_spec
    continuous = rng.uniform(-1, 1, (rows.decisions, spec.continuous_size)).astype(np.float32)
    allowed = rows.allowed[np.logical_not(rows.done)]
    scores = rng.random(allowed.shape) + allowed
    discrete = np.empty((rows.decisions, spec.discrete_size), np.int64)
    start = 0
    for branch, size in enumerate(spec.discrete_branches):
        discrete[:, branch] = scores[:, start : start + size].argmax(axis=1)
        start += size
    return writer.write(continuous, discrete)


class _Visit:
    def __init__(self, target: Target) -> None:
        self.survey = Survey()
        self.interrupted = False
        self._target = target
        self._conversation = Conversation()
        self._rng = np.random.default_rng(_SEED)
        self._progress_at = time.monotonic()
        self._playing_since: float | None = None
        self._told_to_stop = False
        self._over = False

    def interrupt(self, _: StopRequest) -> None:
        self.interrupted = self._over = True

    async def run(self, seat: PlayerPlan, player: PlayerProcess | None) -> None:
        async with serve(seat.port, self._exchange):
            if player:
                print(f"Starting the game, to play it at random for {self._target.watch_s:g} s.", flush=True)
                player.start()
            else:
                print(f"Listening on port {seat.port}. Press Play in the Unity editor.", flush=True)
            self._progress_at = time.monotonic()
            while not self._over:
                if fault := self._find_fault(player):
                    self.survey.fault, self._over = fault, True
                await asyncio.sleep(_LOOK_S)

            def gone() -> bool:
                return player is not None and player.exit_code() is not None

            if self.survey.hello:
                await _wait(lambda: self._told_to_stop or gone(), _CALL_S)
            if player and self._told_to_stop:
                await _wait(gone, _QUIT_S)

    def _exchange(self, request: bytes, respond: Respond) -> None:
        try:
            reply = replies.STOP if self._over else self._answer(self._conversation.read(request))
        except ProtocolError as error:
            reply, self.survey.fault = replies.STOP, f"It sent a message that cannot be used: {str(error).rstrip('.')}."
        except UserError as error:
            reply, self.survey.fault = replies.STOP, str(error)
        if reply is replies.STOP:
            self._told_to_stop = self._over = True
        respond(reply)

    def _answer(self, message: Hello | Ready | Goodbye | Step) -> bytes:
        match message:
            case Hello():
                self.survey.hello, self._progress_at = message, time.monotonic()
                return replies.welcome(_SEED, self._target.options.env_settings.num_areas)
            case Ready():
                return replies.step((), engine_frames(self._target.options), reset=True)
            case Step():
                return self._play(message)
            case Goodbye():
                if not self.survey.behaviors:
                    raise UserError(f"It quit before any agent asked for a decision. {NEEDS_A_REQUESTER}")
                self.survey.quit_early = True
                return replies.STOP

    def _play(self, step: Step) -> bytes:
        for rows in step.agents:
            self.survey.add(rows)
        if self.survey.behaviors:
            self._progress_at = time.monotonic()
            self._playing_since = self._playing_since or self._progress_at
            self.survey.played_s = self._progress_at - self._playing_since
            if self.survey.played_s >= self._target.watch_s:
                return replies.STOP
        writers = self._conversation.writers
        return replies.step(
            random_actions(rows, self._rng, writers[rows.brain.key]) for rows in step.agents if rows.decisions
        )

    def _find_fault(self, player: PlayerProcess | None) -> str | None:
        options, connected = self._target.options, self.survey.hello is not None
        if player and (code := player.exit_code()) is not None:
            if connected:
                return f"It exited with code {code} during play. Look for the exception or crash in its log."
            return f"It exited with code {code} before it connected. Check that the build runs by itself."
        limit = options.env_settings.timeout_wait
        if time.monotonic() - self._progress_at < limit:
            return None
        if self.survey.behaviors:
            return f"It stopped answering for {limit} s. {IF_IT_STALLS}"
        if connected:
            return f"It connected, but no agent asked for a decision within {limit} s. {NEEDS_A_REQUESTER}"
        if player:
            return (
                f"It never connected within {limit} s. Check that the build's first scene has an Agent, "
                "or raise --timeout-wait."
            )
        if options.chose("env_settings", "timeout_wait"):
            return f"The editor did not connect within {limit} s. Press Play sooner, in a scene that has an Agent."
        return None


async def _wait(condition: Callable[[], bool], most_s: float) -> None:
    deadline = time.monotonic() + most_s
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(_LOOK_S)
