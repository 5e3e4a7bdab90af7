"""Answers the steps of a collector's players: one forward pass for all who are ready, and no timers."""

import asyncio
import itertools
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fastagents.collection.chunks import ChunkBuffer
from fastagents.collection.messages import (
    STREAM_STRIDE,
    Begin,
    CollectorPlan,
    Command,
    Credit,
    Event,
    FromPlayer,
    GameChanged,
    GameStats,
    NewBehaviors,
    Notice,
    PlayerReady,
    PlayPressed,
    Reset,
    SetParameters,
    SetPolicy,
    Side,
    Stream,
    ToPlayers,
)
from fastagents.collection.policies import Memories, Policy, forget
from fastagents.collection.quarantine import Quarantine
from fastagents_comms.agents import AgentRows, Brain
from fastagents_comms.channels import Outgoing
from fastagents_comms.errors import UserError
from fastagents_comms.session import Session, Turn
from fastagents_comms.side_channels import STATS, Aggregation, Stat, frame, frames
from fastagents_comms.specs import describe, sensors_moved


@dataclass(slots=True)
class _OpenStream:
    stream: Stream
    buffer: ChunkBuffer
    memories: Memories = field(default_factory=Memories)


class _Player(NamedTuple):
    worker: int
    streams: dict[str, _OpenStream]  # by key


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
        self._players: dict[Session, _Player] = {}  # those that are connected
        self._policies: dict[str, Policy] = {}
        self._buffers: dict[str, ChunkBuffer] = {}
        self._announced: set[str] = set()
        self._waiting: list[Turn] = []
        self._held: dict[Session, Callable[[], None]] = {}  # players until `Begin`, and what starts their agents
        self._holds = plan.holds_play or bool(plan.channels)
        self._begun: set[Session] = set()  # those that have been held, and play now
        self._unread = {STATS} - plan.channels  # side channels whose frames the supervisor does not need
        self._scheduled = False
        self._stats: list[Stat] = []

    @property
    def has_policies(self) -> bool:
        """Whether some player of the run, here or elsewhere, has got as far as asking for a decision."""
        return bool(self._policies)

    def open(self, session: Session, worker: int) -> None:
        self._players[session] = _Player(worker, {})
        if not self._holds:
            session.set_parameters(self._parameters)

    def ready(self, session: Session, begin: Callable[[], None]) -> None:
        """A player may wait, so that its first episodes get the config as it is now, and the channels' greetings."""
        if self._holds:
            self._held[session] = begin
            self._emit(PlayPressed() if self._plan.holds_play else PlayerReady(self._players[session].worker))
        else:
            begin()

    def close(self, session: Session) -> None:
        """Its unfinished trajectories end here, and a call that is being held is told to stop."""
        if player := self._players.pop(session, None):
            _close_streams(player)
        self._begun.discard(session)
        if begin := self._held.pop(session, None):
            begin()  # it is told to stop at its next call
        for turn in self._waiting:
            if turn.session is session:
                session.refuse(turn)
        self._waiting = [turn for turn in self._waiting if turn.session is not session]

    def answer(self, turn: Turn) -> None:
        if self._plan.holds_play and (change := self._find_change(turn)):
            turn.session.refuse(turn)
            turn.session.disconnect()
            self._emit(change)
            return
        if not self._unread.issuperset(turn.step.messages):
            self._forward(turn)
        if stats := turn.step.messages.get(STATS):
            is_first = self._players[turn.session].worker == 0
            self._stats += [stat for stat in stats if is_first or stat.aggregation != Aggregation.MOST_RECENT]
        self._waiting.append(turn)
        if len(self._players) == 1:
            self._serve()
        elif not self._scheduled:  # lets the other calls of this pass of the loop join the batch
            self._scheduled = True
            self._loop.call_soon(self._serve)

    def obey(self, commands: Sequence[Command]) -> None:
        """The commands take effect together."""
        for command in commands:
            match command:
                case SetPolicy():
                    self._policies.update(dict.fromkeys(command.keys, Policy(command, self._rng, self._acting_pipe)))
                    self._buffer(command.brain.behavior)  # which holds the players until its first credit
                    self._note_lineup()
                case Credit():
                    self._buffer(command.behavior).credit = command
                case SetParameters():
                    self._parameters = command.frames
                    for session in self._players.keys() - self._held.keys():
                        session.set_parameters(command.frames)
                case Begin():
                    self._begin(command)
                case ToPlayers():
                    self._send(command.messages)
                case Reset():
                    for session, player in self._players.items():
                        session.must_reset = True
                        _close_streams(player)
        self._serve()

    def flush(self) -> None:
        """Delivers everything that is left, once the last session has been closed."""
        self._deliver_stats()
        for buffer in self._buffers.values():
            if buffer.has_leftovers:
                self._emit(buffer.deliver(last=True))

    def _begin(self, command: Begin) -> None:
        sessions = [session for session in self._held if self._players[session].worker == command.worker]
        for session in sessions:
            session.send(command.engine_settings)
            session.set_parameters(self._parameters)
        self._begun.update(sessions)
        self._send(command.messages)
        for session in sessions:
            self._held.pop(session)()

    def _send(self, messages: Sequence[Outgoing]) -> None:
        for session in self._begun:
            session.send(b"".join(message.frame_for(self._players[session].worker) for message in messages))

    def _forward(self, turn: Turn) -> None:
        wanted = [frame(*each) for each in frames(turn.step.side_data) if each[0] not in self._unread]
        self._unread |= turn.step.messages.keys() - self._plan.channels
        self._emit(FromPlayer(self._players[turn.session].worker, b"".join(wanted)))

    def _find_change(self, turn: Turn) -> GameChanged | None:
        for brain in (rows.brain for rows in turn.step.agents):
            if brain.key not in self._players[turn.session].streams and brain.key in self._policies:
                first = self._policies[brain.key].command.brain
                if _differ(first, brain) or sensors_moved(first.spec, brain.spec):
                    return GameChanged(first, brain)
        return None

    def _note_lineup(self) -> None:
        lineup = frozenset(
            Side(key, policy.command.snapshot, policy.command.record) for key, policy in self._policies.items()
        )
        for buffer in self._buffers.values():
            buffer.note_lineup(lineup)

    def _serve(self) -> None:
        self._scheduled = False
        try:
            ready: list[Turn] = []
            held: list[Turn] = []
            for turn in self._waiting:
                (ready if self._may_answer(turn) else held).append(turn)
            self._act([turn for turn in ready if not turn.session.must_reset])
            self._waiting = held  # only now, so that after a failure closing their sessions answers them all
            for turn in ready:
                turn.session.answer(turn)
            self._deliver()
        except Exception as error:
            self._fail(error)

    def _may_answer(self, turn: Turn) -> bool:
        for buffer in self._buffers.values():
            if buffer.awaits_verdict:
                return False
        for rows in turn.step.agents:
            if (policy := self._policies.get(rows.brain.key)) is None:
                self._announce([r for r in turn.step.agents if r.brain.key not in self._policies], turn.session)
                return False
            if rows.decisions and policy.command.record and not self._buffers[rows.brain.behavior].may_decide:
                return False
        return True

    def _announce(self, agents: list[AgentRows], session: Session) -> None:
        if new := tuple(rows.brain for rows in agents if rows.brain.key not in self._announced):
            assert session.conversation.hello is not None
            self._announced.update(brain.key for brain in new)
            in_groups = frozenset(rows.brain.behavior for rows in agents if any(rows.group_id))
            self._emit(NewBehaviors(new, session.conversation.hello.package_version, in_groups))

    def _act(self, turns: list[Turn]) -> None:
        batches: dict[Policy, list[tuple[Turn, AgentRows, _OpenStream]]] = {}
        for turn in turns:
            player = self._players[turn.session]
            for rows in turn.step.agents:
                policy = self._policies[rows.brain.key]
                opened = player.streams.get(rows.brain.key) or self._open_stream(player, rows.brain)
                non_finite = opened.buffer.quarantine.screen(rows, player.worker)
                if policy.command.record:
                    opened.buffer.add_rows(opened.stream, rows, non_finite)
                if rows.decisions:
                    batches.setdefault(policy, []).append((turn, rows, opened))
                else:
                    forget(rows, opened.memories)

        for policy, batch in batches.items():
            decisions = policy.act([rows for _, rows, _ in batch], [opened.memories for _, _, opened in batch])
            start = 0
            for turn, rows, _ in batch:
                own = slice(start, start := start + rows.decisions)
                turn.act(rows.brain.key, decisions.for_unity[own], decisions.discrete[own])
            buffer = batch[0][2].buffer
            if policy.command.record:
                buffer.add_decisions(decisions, policy.command.version)
            else:
                buffer.opponent_decisions += start

    def _deliver(self) -> None:
        for buffer in self._buffers.values():
            if buffer.due:
                self._deliver_stats()
                self._emit(buffer.deliver())

    def _deliver_stats(self) -> None:
        if self._stats:
            self._emit(GameStats(self._stats))
            self._stats = []

    def _buffer(self, behavior: str) -> ChunkBuffer:
        if behavior not in self._buffers:
            quarantine = Quarantine(lambda text: self._emit(Notice(text, logging.WARNING)))
            self._buffers[behavior] = ChunkBuffer(self._plan.index, behavior, quarantine)
        return self._buffers[behavior]

    def _open_stream(self, player: _Player, brain: Brain) -> _OpenStream:
        first = self._policies[brain.key].command.brain
        if _differ(first, brain):
            raise UserError(
                f"Behavior '{brain.key}' in player {player.worker} has {describe(brain.spec)}, but '{first.key}' "
                f"began this run with {describe(first.spec)}. Agents that differ in their sensors, image compression "
                "or actions need different behavior names."
            )
        stream = Stream(next(self._stream_numbers), player.worker, brain.team)
        opened = player.streams[brain.key] = _OpenStream(stream, self._buffer(brain.behavior))
        return opened


def _differ(first: Brain, other: Brain) -> bool:
    return describe(first.spec) != describe(other.spec) or first.byte_images != other.byte_images


def _close_streams(player: _Player) -> None:
    for opened in player.streams.values():
        opened.buffer.closed_streams.append(opened.stream.number)
    player.streams.clear()
