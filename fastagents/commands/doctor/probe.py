"""Connects to a game as a trainer would, plays it at random for a while, and ends it."""

import asyncio
import shutil
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastagents.collection.assignment import game_settings, players_in_order
from fastagents.commands.doctor.survey import Survey
from fastagents.commands.doctor.target import Target
from fastagents.system.stopping import StopRequest, stop_requests
from fastagents_comms.agents import AgentRows
from fastagents_comms.conversation import Hello
from fastagents_comms.errors import UserError
from fastagents_comms.lifeline import Lifeline
from fastagents_comms.players import PlayerProcess
from fastagents_comms.server import serve
from fastagents_comms.session import NEEDS_A_REQUESTER, Driver, Session, Turn

_SEED = 0
_LOOK_S = 0.02
_CALL_S = 1.0  # for a game to make the call at which it is told to stop
_QUIT_S = 5.0  # and then to close its files and go


def probe(target: Target) -> Survey:
    """Plays the game and reports any fault in the survey. A stop signal raises KeyboardInterrupt once it is gone."""
    visit = _Visit(target)
    logs = Path(tempfile.mkdtemp(prefix="fastagents-"))
    tail = ""
    try:
        with ExitStack() as stack:
            stack.enter_context(stop_requests(visit.interrupt))
            plans = players_in_order(target.options, _SEED, logs)  # which keeps the port claimed
            plan, player = next(plans), None
            if plan.launch:
                player = PlayerProcess(plan.launch, stack.enter_context(closing(Lifeline())))
                stack.callback(player.end)
            asyncio.run(visit.run(plan.port, Session(visit, game_settings(target.options), _SEED, player, "It")))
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


def random_actions(rows: AgentRows, rng: np.random.Generator) -> tuple[NDArray[Any], NDArray[Any]]:
    """Returns continuous and discrete actions for each row that asks for a decision. No masked choice is taken."""
    spec = rows.brain.spec.action_spec
    continuous = rng.uniform(-1, 1, (rows.decisions, spec.continuous_size)).astype(np.float32)
    mask = rows.action_mask[np.logical_not(rows.done)]
    scores = rng.random(mask.shape) + mask
    discrete = np.empty((rows.decisions, spec.discrete_size), np.int64)
    start = 0
    for branch, size in enumerate(spec.discrete_branches):
        discrete[:, branch] = scores[:, start : start + size].argmax(axis=1)
        start += size
    return continuous, discrete


class _Visit(Driver):
    def __init__(self, target: Target) -> None:
        self.survey = Survey()
        self.interrupted = False
        self._target = target
        self._rng = np.random.default_rng(_SEED)
        self._progress_at = time.monotonic()
        self._playing_since: float | None = None
        self._over = False

    def interrupt(self, _: StopRequest) -> None:
        self.interrupted = self._over = True

    async def run(self, port: int, session: Session) -> None:
        async with serve(port, session.exchange):
            if session.process:
                print(f"Starting the game, to play it at random for {self._target.watch_s:g} s.", flush=True)
                session.start()
            else:
                print(f"Listening on port {port}. Press Play in the Unity editor.", flush=True)
            self._progress_at = time.monotonic()
            while not self._over:
                if fault := self._find_fault(session):
                    self.survey.fault = fault
                    break
                await asyncio.sleep(_LOOK_S)
            self._over = True
            await session.end(_CALL_S if self.survey.hello else 0, _QUIT_S)

    def connected(self, hello: Hello) -> None:
        self.survey.hello, self._progress_at = hello, time.monotonic()

    def stepped(self, turn: Turn) -> None:
        for rows in turn.step.agents:
            self.survey.add(rows)
            if rows.decisions:
                turn.act(rows.brain.key, *random_actions(rows, self._rng))
        if self.survey.behaviors:
            self._progress_at = time.monotonic()
            self._playing_since = self._playing_since or self._progress_at
            self.survey.played_s = self._progress_at - self._playing_since
            self._over = self._over or self.survey.played_s >= self._target.watch_s
        if self._over:
            turn.session.refuse(turn)
        else:
            turn.session.answer(turn)

    def left(self, *, said_goodbye: bool) -> None:
        if said_goodbye and not self._over:
            self._over = True
            if self.survey.behaviors:
                self.survey.quit_early = True
            else:
                self.survey.fault = f"It quit before any agent asked for a decision. {NEEDS_A_REQUESTER}"

    def _find_fault(self, session: Session) -> str | None:
        if failure := session.find_failure():
            if failure.cause == "crashed":
                return f"{failure.text.rstrip('.')} during play. Look for the exception or crash in its log."
            return failure.text
        options = self._target.options
        limit = options.env_settings.timeout_wait
        waits_for_play = not (session.process or session.is_connected or options.chose("env_settings", "timeout_wait"))
        return None if waits_for_play or time.monotonic() - self._progress_at < limit else session.silence(limit).text
