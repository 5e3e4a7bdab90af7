"""The pool of players: it starts, replaces and paces their collectors, and yields their steps and episodes."""

import logging
import queue
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fastagents.collection.messages import (
    STREAM_STRIDE,
    AddPlayers,
    Assigned,
    Begin,
    CollectorLost,
    CollectorPlan,
    Command,
    Connected,
    EditorLeft,
    Ended,
    Flushed,
    FromPlayer,
    GameChanged,
    GameStats,
    Listening,
    NewBehaviors,
    Notice,
    PlayerGroup,
    PlayerPlan,
    PlayerReady,
    PlayPressed,
    Restarting,
    Retired,
    SampleBatch,
    SetParameters,
    SetPolicy,
    Stop,
    ToPlayers,
)
from fastagents.collection.pacing import Pacer, chunk_size
from fastagents.collection.sampling import Collected, StepLinker
from fastagents.collection.transport import Transport
from fastagents.system.stopping import StopRequest
from fastagents_comms.channels import Router
from fastagents_comms.errors import UserError
from fastagents_comms.players import NoRestartError, Restarts

logger = logging.getLogger(__name__)

WAKE_S = 0.25  # Windows delivers Ctrl+C only between waits
_FLUSH_S = 3.0  # for the last records; a closing Windows console leaves 5 s in all
_KILLED = (None, -9, -15)  # exit codes: unknown, SIGKILL and SIGTERM

Inbox = queue.SimpleQueue[Any]  # the transport's events, and requests to stop
PoolEvent = Collected | NewBehaviors | GameStats | Listening | PlayPressed | GameChanged | EditorLeft | StopRequest


@dataclass(slots=True)
class _Life:
    """Holds what decides whether a collector is replaced when it is lost."""

    restarts: Restarts  # shared with the collectors that it replaced
    began: float = field(default_factory=time.monotonic)
    delivered: bool = False


class CollectorPool:
    """Its user calls `poll` in a loop. It answers `NewBehaviors` with `add_behavior` and a `SetPolicy` for each team,
    and calls `grant` after every event. The pool remembers what it has sent, so that a new collector can catch up.
    """

    def __init__(
        self,
        transport: Transport,
        inbox: Inbox,
        plans: Sequence[CollectorPlan],
        spare_players: Iterator[PlayerPlan],
        router: Router | None = None,
    ) -> None:
        """`router` has the users' side channels, which are called during `poll`."""
        self._router = router or Router()
        plans = [replace(plan, channels=frozenset(self._router.channels)) for plan in plans]
        self.transport = transport
        self._inbox = inbox
        self._linkers: dict[str, StepLinker] = {}
        self._pacers: dict[str, Pacer] = {}
        self._pattern = plans[0]
        self._spare_players = spare_players
        self._policies: dict[str, SetPolicy] = {}
        self._parameters = plans[0].parameters
        self._lives = {plan.index: _Life(Restarts(plan.restart_limits)) for plan in plans}
        self._workers = {player.worker for plan in plans for player in plan.players}  # those that are not retired
        self._flushed: set[int] = set()  # collectors that have sent their last records
        self._next_index = len(plans)  # an index is never used again
        self.plans = {plan.index: plan for plan in plans}  # of those alive
        self.connected: set[int] = set()  # workers
        self.engine_settings = b""  # side-channel frames that beat the plans' own, from the editor's next Play on
        self._holds_play = False
        for plan in plans:
            transport.start(plan)

    @property
    def players(self) -> int:
        return sum(len(plan.players) for plan in self.plans.values())

    @property
    def is_complete(self) -> bool:
        """Says whether there are players, and all of them are connected."""
        return 0 < self.players <= len(self.connected)

    def chunk_for(self, steps_per_update: int, summary_freq: int, batches_per_update: int = 16) -> int:
        return chunk_size(steps_per_update, summary_freq, len(self.plans), batches_per_update)

    def add_behavior(
        self, name: str, chunk: int, *, lock_step: bool = False, gamma: float = 1.0, tag_episodes: bool = False
    ) -> None:
        """Its steps come in batches of `chunk` decisions. Tagging episodes costs Python work for each of them."""
        self._pacers[name] = Pacer(name, chunk, lock_step=lock_step)
        self._linkers[name] = StepLinker(gamma, tag_episodes=tag_episodes)

    def grant(self, behavior: str, *, collecting: bool) -> None:
        """Lets the behavior's agents run a few batches ahead of `poll`, or pauses them."""
        for collector, credit in self._pacers[behavior].grants(self.plans, collecting=collecting).items():
            self.send([credit], collector)

    def poll(self) -> PoolEvent | None:
        """Waits a moment for an event. Returns None for one that it settles itself, and raises if no player is left.

        After `PlayPressed` the editor stands still until the next call, so that its parameters can be changed first.
        """
        if self._holds_play:
            self._holds_play = False
            self._begin(0)
        if self._router.channels:
            self._send_queued()
        try:
            return self._handle(self._inbox.get(timeout=WAKE_S))
        except queue.Empty:
            return None

    def wake(self) -> None:
        """Makes `poll` return. Any thread may call it."""
        self._inbox.put(None)

    def stop(self) -> None:
        self.send([Stop()])

    def drain(self) -> Iterator[Collected | GameStats]:
        """After `stop`, yields what was on its way and what the collectors send as they end."""
        deadline = time.monotonic() + _FLUSH_S
        while self.plans.keys() - self._flushed:
            try:
                event = self._inbox.get(timeout=max(0.0, deadline - time.monotonic()))
            except queue.Empty:
                return
            match event:
                case SampleBatch():
                    yield self._linkers[event.behavior].add(event)
                case GameStats():
                    yield event
                case FromPlayer():
                    self._router.deliver(event.worker, event.frames)
                case Flushed() | CollectorLost():
                    self._flushed.add(event.collector)

    def send(self, commands: Sequence[Command], collector: int | None = None) -> None:
        """Sends to one collector or to all. The commands of one call take effect together."""
        for command in commands:
            if isinstance(command, SetPolicy):
                self._policies.update(dict.fromkeys(command.keys, command))
            elif isinstance(command, SetParameters):
                self._parameters = command.frames
        self.transport.send(commands, list(self.plans) if collector is None else [collector])

    def add_players(self, count: int, *, new_collectors: int) -> None:
        players = [next(self._spare_players) for _ in range(count)]
        self._workers |= {player.worker for player in players}
        if new_collectors:
            for offset in range(min(new_collectors, count)):
                self._start(replace(next(iter(self.plans.values())), players=tuple(players[offset::new_collectors])))
            return
        for player in players:
            plan = min((plan for plan in self.plans.values() if plan.players), key=lambda plan: len(plan.players))
            self.plans[plan.index] = replace(plan, players=(*plan.players, player))
            self.transport.send([AddPlayers((player,))], [plan.index])

    def _handle(self, event: Any) -> PoolEvent | None:
        match event:
            case SampleBatch():
                if life := self._lives.get(event.collector):
                    life.delivered = True
                self._pacers[event.behavior].receive(event.collector, event.decisions)
                return self._linkers[event.behavior].add(event)
            case GameStats() | NewBehaviors() | Listening() | StopRequest():
                return event
            case Connected():
                self.connected.add(event.worker)
                logger.info(
                    "Connected to Unity environment with package version %s and communication version %s",
                    event.hello.package_version,
                    event.hello.communication_version,
                )
            case Restarting():
                self.connected.discard(event.worker)
                pause = f" in {event.pause_s:g} s," if event.pause_s else ""
                logger.warning("Restarting worker[%d]%s after %s", event.worker, pause, event.reason)
            case Retired() if not self._retire(event):
                return self._handle(Ended(event.reason, event.failed))
            case Flushed():
                self._flushed.add(event.collector)
            case Notice():
                logger.log(event.level, "%s", event.text)
            case Assigned():
                self._assign(event.groups)
            case CollectorLost():
                self._replace(event)
                for linker in self._linkers.values():
                    linker.lose(event.collector)
            case PlayPressed():
                self._holds_play = True
                return event
            case PlayerReady():
                self._begin(event.worker)
            case FromPlayer():
                self._router.deliver(event.worker, event.frames)
            case GameChanged():
                self.connected.clear()
                return event
            case EditorLeft():
                self.connected.clear()
                if event.crashed:
                    logger.warning("The editor crashed or was killed. Open it and press Play, or Ctrl+C to finish.")
                else:
                    logger.info("Play was stopped. Press Play to go on, or Ctrl+C to finish.")
                return event
            case Ended(failed=True):
                raise UserError(event.reason)
            case Ended():
                logger.warning("%s", event.reason)
                return StopRequest()
        return None

    def _begin(self, worker: int) -> None:
        self._send_queued()
        self._router.has_begun = True
        messages = (*self._router.standing(worker), *self._router.connected(worker))
        self.send([Begin(self.engine_settings, worker, messages)])

    def _send_queued(self) -> None:
        if messages := self._router.take():
            self.send([ToPlayers(tuple(messages))])

    def _replace(self, loss: CollectorLost) -> None:
        """Its players died with it, so it is restarted by the rules for a player. Raises if no player is left."""
        if (collector := loss.collector) not in self.plans:  # it had been replaced before its node was lost
            return
        plan, life = self.plans.pop(collector), self._lives.pop(collector)
        workers = {player.worker for player in plan.players}
        self.connected -= workers
        if loss.with_node or not workers:
            return
        cause = f"Collector {collector} was ended from outside, perhaps for lack of memory."
        if loss.exit_code not in _KILLED:
            cause = f"Collector {collector} exited with code {loss.exit_code}. Any error that it printed is above."
        try:
            pause_s = life.restarts.pause_after_fault(life.began, time.monotonic(), progressed=life.delivered)
        except NoRestartError as why:
            self._workers -= workers
            if not self._workers:
                raise UserError(f"{cause} It {why}.") from None
            self._warn_of_fewer(f"{cause} It {why}.")
            return
        editor = plan.players[0].launch is None and not self.transport.nodes()
        logger.warning("%s Starting another%s.", cause, "" if editor else ", with new players")
        self._start(plan, life.restarts, pause_s)

    def _retire(self, retired: Retired) -> bool:
        """Returns whether any player is left."""
        self.connected.discard(retired.worker)
        self._workers.discard(retired.worker)
        if not self._workers:
            return False
        self._warn_of_fewer(retired.reason)
        for index, plan in self.plans.items():
            players = tuple(player for player in plan.players if player.worker != retired.worker)
            self.plans[index] = replace(plan, players=players)
            if plan.players and not players:
                self.send([Stop(ends_run=False)], index)
        return True

    def _warn_of_fewer(self, reason: str) -> None:
        first, newline, log = reason.partition("\n")
        logger.warning("%s The run goes on with %d player(s).%s%s", first, len(self._workers), newline, log)

    def _assign(self, groups: Sequence[PlayerGroup]) -> None:
        for group in groups:
            if players := tuple(player for player in group.players if player.worker in self._workers):
                self._start(
                    replace(self._pattern, players=players, loading_at_once=group.loading_at_once, host=group.host)
                )

    def _start(self, like: CollectorPlan, restarts: Restarts | None = None, pause_s: float = 0.0) -> None:
        index, self._next_index = self._next_index, self._next_index + 1
        if index >= STREAM_STRIDE:
            raise UserError(
                f"This run has started {STREAM_STRIDE} collectors, which is its limit. Go on with --resume."
            )
        self.plans[index] = replace(like, index=index, parameters=self._parameters, pause_s=pause_s)
        self._lives[index] = _Life(restarts or Restarts(like.restart_limits), time.monotonic() + pause_s)
        self.transport.start(self.plans[index])
        policies = {id(policy): policy for policy in self._policies.values()}.values()
        current = [replace(p, keys=tuple(key for key in p.keys if self._policies[key] is p)) for p in policies]
        self.transport.send(current, [index])
