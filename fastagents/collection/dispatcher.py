"""Answers the steps of a collector's players: one forward pass for all who are ready, and no timers."""

import asyncio
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastagents.collection.chunks import ChunkBuffer
from fastagents.collection.messages import (
    STREAM_STRIDE,
    Caution,
    CollectorPlan,
    Command,
    Credit,
    Event,
    GameStats,
    NewBehaviors,
    Reset,
    SetParameters,
    SetPolicy,
    Side,
)
from fastagents.collection.policies import Memories, Policy, forget
from fastagents.collection.quarantine import Quarantine
from fastagents_comms import replies
from fastagents_comms.agents import AgentRows, Brain
from fastagents_comms.calls import Respond
from fastagents_comms.conversation import Conversation, Step
from fastagents_comms.errors import UserError
from fastagents_comms.samplers import Draws, lacks_samplers
from fastagents_comms.side_channels import Aggregation, Stat
from fastagents_comms.specs import describe


@dataclass(slots=True)
class _Stream:
    number: int
    ledger: ChunkBuffer
    memories: Memories = field(default_factory=Memories)


@dataclass(slots=True, eq=False)
class Session:
    """One connection of one player."""

    worker: int
    conversation: Conversation
    outgoing: bytes  # side-channel frames for the next reply
    must_reset: bool = False
    streams: dict[str, _Stream] = field(default_factory=dict)
    draws: Draws | None = None  # for a package that has no samplers
    has_read_draws: bool = True  # every agent has just begun an episode, as after a reset

    def set_parameters(self, frames: bytes) -> None:
        self.outgoing += self.draws.adopt(frames) if self.draws else frames

    def redraw_if_read(self, step: Step) -> None:
        """Games read parameters as an episode begins, which is before they report the end of the one before."""
        assert self.draws is not None
        if self.has_read_draws or self.must_reset or any(rows.decisions < len(rows.done) for rows in step.agents):
            self.outgoing += self.draws.fresh()
        self.has_read_draws = self.must_reset


@dataclass(slots=True)
class _Turn:
    session: Session
    step: Step
    respond: Respond
    actions: list[bytes]


class Dispatcher:
    def __init__(
        self,
        plan: CollectorPlan,
        emit: Callable[[Event], None],
        fail: Callable[[Exception], None],
        acting_pipe: Any = None,
    ) -> None:
        self._plan = plan
        self._emit = emit
        self._fail = fail
        self._acting_pipe = acting_pipe
        self._loop = asyncio.get_running_loop()
        self._rng = np.random.default_rng([plan.seed, plan.index])
        self._parameters = plan.parameters
        self._stream_numbers = itertools.count(plan.index, STREAM_STRIDE)
        self._sessions: set[Session] = set()
        self._connections: Counter[int] = Counter()  # by worker
        self._actors: dict[str, Policy] = {}
        self._ledgers: dict[str, ChunkBuffer] = {}
        self._announced: set[str] = set()
        self._waiting: list[_Turn] = []
        self._scheduled = False
        self._stats: list[Stat] = []

    @property
    def has_policies(self) -> bool:
        """Whether some player of the run, here or elsewhere, has got as far as asking for a decision."""
        return bool(self._actors)

    def open(self, worker: int, conversation: Conversation) -> Session:
        session = Session(worker, conversation, self._plan.engine_settings)
        self._connections[worker] += 1
        if conversation.hello and lacks_samplers(conversation.hello.package_version):
            session.draws = Draws((self._plan.index, worker, self._connections[worker]))
        session.set_parameters(self._parameters)
        self._sessions.add(session)
        return session

    def close(self, session: Session) -> None:
        """Its unfinished trajectories end here, and a call that is being held is told to stop."""
        self._sessions.discard(session)
        self._close_streams(session)
        for turn in self._waiting:
            if turn.session is session:
                turn.respond(replies.STOP)
        self._waiting = [turn for turn in self._waiting if turn.session is not session]

    def answer(self, session: Session, step: Step, respond: Respond) -> None:
        if step.stats:
            self._stats += [s for s in step.stats if session.worker == 0 or s.aggregation != Aggregation.MOST_RECENT]
        self._waiting.append(_Turn(session, step, respond, []))
        if len(self._sessions) == 1:
            self._serve()
        elif not self._scheduled:  # lets the other calls of this pass of the loop join the batch
            self._scheduled = True
            self._loop.call_soon(self._serve)

    def obey(self, commands: Sequence[Command]) -> None:
        """The commands take effect together."""
        for command in commands:
            match command:
                case SetPolicy():
                    self._actors.update(dict.fromkeys(command.keys, Policy(command, self._rng, self._acting_pipe)))
                    self._ledger(command.brain.behavior)  # which holds the players until its first allowance
                    self._note_lineup()
                case Credit():
                    self._ledger(command.behavior).credit = command
                case SetParameters():
                    self._parameters = command.frames
                    for session in self._sessions:
                        session.set_parameters(command.frames)
                case Reset():
                    for session in self._sessions:
                        session.must_reset = True
                        self._close_streams(session)
        self._serve()

    def flush(self) -> None:
        """Delivers everything that is left, once the last session has been closed."""
        self._deliver_stats()
        for ledger in self._ledgers.values():
            if ledger.has_leftovers:
                self._emit(ledger.deliver(last=True))

    def _note_lineup(self) -> None:
        lineup = frozenset(Side(key, actor.policy.snapshot, actor.policy.record) for key, actor in self._actors.items())
        for ledger in self._ledgers.values():
            ledger.note_lineup(lineup)

    def _serve(self) -> None:
        self._scheduled = False
        try:
            ready: list[_Turn] = []
            held: list[_Turn] = []
            for turn in self._waiting:
                (ready if self._may_answer(turn) else held).append(turn)
            self._act([turn for turn in ready if not turn.session.must_reset])
            self._waiting = held  # only now, so that after a failure closing their sessions answers them all
            for turn in ready:
                session = turn.session
                if session.draws:
                    session.redraw_if_read(turn.step)
                turn.respond(replies.step(turn.actions, session.outgoing, reset=session.must_reset))
                session.outgoing, session.must_reset = b"", False
            self._deliver()
        except Exception as error:
            self._fail(error)

    def _may_answer(self, turn: _Turn) -> bool:
        for ledger in self._ledgers.values():
            if ledger.awaits_verdict:
                return False
        for rows in turn.step.agents:
            if (actor := self._actors.get(rows.brain.key)) is None:
                self._announce([r.brain for r in turn.step.agents if r.brain.key not in self._actors], turn.session)
                return False
            if rows.decisions and actor.policy.record and not self._ledgers[rows.brain.behavior].may_decide:
                return False
        return True

    def _announce(self, brains: list[Brain], session: Session) -> None:
        if new := tuple(brain for brain in brains if brain.key not in self._announced):
            assert session.conversation.hello is not None
            self._announced.update(brain.key for brain in new)
            self._emit(NewBehaviors(new, session.conversation.hello.package_version))

    def _act(self, turns: list[_Turn]) -> None:
        batches: dict[Policy, list[tuple[_Turn, AgentRows, _Stream]]] = {}
        for turn in turns:
            for rows in turn.step.agents:
                actor = self._actors[rows.brain.key]
                stream = turn.session.streams.get(rows.brain.key) or self._open_stream(turn.session, rows.brain)
                spoilt = stream.ledger.quarantine.screen(rows, turn.session.worker)
                if actor.policy.record:
                    stream.ledger.add_rows(stream.number, rows, spoilt)
                if rows.decisions:
                    batches.setdefault(actor, []).append((turn, rows, stream))
                else:
                    forget(rows, stream.memories)

        for actor, batch in batches.items():
            decisions = actor.decide([rows for _, rows, _ in batch], [stream.memories for _, _, stream in batch])
            start = 0
            for turn, rows, _ in batch:
                own = slice(start, start := start + rows.decisions)
                writer = turn.session.conversation.writers[rows.brain.key]
                turn.actions.append(writer.write(decisions.for_unity[own], decisions.discrete[own]))
            ledger = batch[0][2].ledger
            if actor.policy.record:
                ledger.add_decisions(decisions, actor.policy.version)
            else:
                ledger.opponent_decisions += start

    def _deliver(self) -> None:
        for ledger in self._ledgers.values():
            if ledger.due:
                self._deliver_stats()
                self._emit(ledger.deliver())

    def _deliver_stats(self) -> None:
        if self._stats:
            self._emit(GameStats(self._stats))
            self._stats = []

    def _ledger(self, behavior: str) -> ChunkBuffer:
        if behavior not in self._ledgers:
            quarantine = Quarantine(lambda text: self._emit(Caution(text)))
            self._ledgers[behavior] = ChunkBuffer(self._plan.index, behavior, quarantine)
        return self._ledgers[behavior]

    def _open_stream(self, session: Session, brain: Brain) -> _Stream:
        first = self._actors[brain.key].policy.brain
        if describe(brain.spec) != describe(first.spec) or brain.byte_images != first.byte_images:
            raise UserError(
                f"Behavior '{brain.key}' in player {session.worker} has {describe(brain.spec)}, but '{first.key}' "
                f"began this run with {describe(first.spec)}. Agents that differ in their sensors, image compression "
                "or actions need different behavior names."
            )
        stream = session.streams[brain.key] = _Stream(next(self._stream_numbers), self._ledger(brain.behavior))
        return stream

    @staticmethod
    def _close_streams(session: Session) -> None:
        for stream in session.streams.values():
            stream.ledger.closed_streams.append(stream.number)
        session.streams.clear()
