"""The collectors of a run as it goes on: replacing one that is lost, retiring players, and seating further players."""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from fastagents.collection.messages import (
    STREAM_STRIDE,
    AddPlayers,
    CollectorLost,
    CollectorPlan,
    Command,
    PlayerGroup,
    PlayerPlan,
    Retired,
    SetParameters,
    SetPolicy,
    Stop,
    deal,
)
from fastagents.collection.transport import Transport
from fastagents_comms.errors import UserError
from fastagents_comms.players import NoRestartError, Restarts

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class _Life:
    """Holds what decides whether a collector is replaced when it is lost."""

    restarts: Restarts  # shared with the collectors that it replaced
    began: float = field(default_factory=time.monotonic)
    delivered: bool = False


class CollectorPool:
    """Remembers what it has broadcast, so that a new collector can catch up. Each gets an index of its own."""

    def __init__(self, transport: Transport, plans: Sequence[CollectorPlan], spare_seats: Iterator[PlayerPlan]) -> None:
        self.transport = transport
        self._pattern = plans[0]
        self._spare_seats = spare_seats
        self._policies: dict[str, SetPolicy] = {}
        self._parameters = plans[0].parameters
        self._lives = {plan.index: _Life(Restarts(plan.restart_limits)) for plan in plans}
        self._workers = {seat.worker for plan in plans for seat in plan.players}  # those that are not retired
        self.flushed: set[int] = set()  # collectors that have sent their last records
        self._next_index = len(plans)
        self._successors: list[PlayerGroup] = []  # they start once every collector has gone
        self.plans = {plan.index: plan for plan in plans}  # of those alive
        self.connected: set[int] = set()  # workers
        for plan in plans:
            transport.start(plan)

    @property
    def players(self) -> int:
        return sum(len(plan.players) for plan in self.plans.values())

    def send(self, commands: Sequence[Command], collector: int | None = None) -> None:
        """To one collector or to all. The commands of one call take effect together."""
        for command in commands:
            if isinstance(command, SetPolicy):
                self._policies.update(dict.fromkeys(command.keys, command))
            elif isinstance(command, SetParameters):
                self._parameters = command.frames
        self.transport.send(commands, list(self.plans) if collector is None else [collector])

    def note_delivery(self, collector: int) -> None:
        if life := self._lives.get(collector):
            life.delivered = True

    def replace(self, loss: CollectorLost) -> None:
        """Its players died with it, so it is restarted by the rules for a player. Raises if no player is left."""
        if (collector := loss.collector) not in self.plans:  # it had been replaced before its node was lost
            return
        plan, life = self.plans.pop(collector), self._lives.pop(collector)
        workers = {seat.worker for seat in plan.players}
        self.connected -= workers
        if self._successors:
            if not self.plans:
                groups, self._successors = self._successors, []
                self.seat(groups)
            return
        if loss.with_node or not workers:
            return
        cause = f"Collector {collector} was ended from outside, perhaps for lack of memory."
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

    def retire(self, retired: Retired) -> bool:
        """Returns whether any player is left."""
        self.connected.discard(retired.worker)
        self._workers.discard(retired.worker)
        if not self._workers:
            return False
        self._warn_of_fewer(retired.reason)
        for index, plan in self.plans.items():
            seats = tuple(seat for seat in plan.players if seat.worker != retired.worker)
            self.plans[index] = replace(plan, players=seats)
            if plan.players and not seats:
                self.send([Stop()], index)
        return True

    def _warn_of_fewer(self, reason: str) -> None:
        first, newline, log = reason.partition("\n")
        logger.warning("%s The run goes on with %d player(s).%s%s", first, len(self._workers), newline, log)

    @property
    def is_complete(self) -> bool:
        return len(self.connected) >= self.players and not self._successors

    def regroup(self, collectors: int) -> None:
        """Ends every collector with its players, and starts the same players under this many."""
        seats = sorted((seat for plan in self.plans.values() for seat in plan.players), key=lambda seat: seat.worker)
        at_once = max(1, sum(plan.loading_at_once for plan in self.plans.values()) // collectors)
        self._successors = deal(seats, collectors, at_once)
        self.send([Stop()])

    def seat(self, groups: Sequence[PlayerGroup]) -> None:
        for group in groups:
            if seats := tuple(seat for seat in group.players if seat.worker in self._workers):
                self._start(
                    replace(self._pattern, players=seats, loading_at_once=group.loading_at_once, host=group.host)
                )

    def add_players(self, count: int, *, new_collectors: int) -> None:
        seats = [next(self._spare_seats) for _ in range(count)]
        self._workers |= {seat.worker for seat in seats}
        if new_collectors:
            for offset in range(min(new_collectors, count)):
                self._start(replace(next(iter(self.plans.values())), players=tuple(seats[offset::new_collectors])))
            return
        for seat in seats:
            plan = min((plan for plan in self.plans.values() if plan.players), key=lambda plan: len(plan.players))
            self.plans[plan.index] = replace(plan, players=(*plan.players, seat))
            self.transport.send([AddPlayers((seat,))], [plan.index])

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
