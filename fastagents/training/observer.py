"""Reads a run's progress off its behaviors, for the publisher."""

import time
from collections import deque
from collections.abc import Callable, Iterable

from fastagents.collection.pool import CollectorPool
from fastagents.monitoring.diagnosis.findings import FindingLog
from fastagents.monitoring.meter import Totals
from fastagents.monitoring.progress import BehaviorProgress, Progress, State
from fastagents.monitoring.publisher import ProgressPublisher
from fastagents.monitoring.speedometer import seconds_left
from fastagents.training.behavior import Behavior
from fastagents.training.curriculum import Curricula

_LOOK_S = 0.5
_LOOKS_KEPT = 120  # a minute, which holds both collection and an update


class Observer:
    def __init__(
        self,
        publisher: ProgressPublisher,
        pool: CollectorPool,
        curricula: Curricula,
        behaviors: Iterable[Behavior],
        totals: Callable[[], Totals],
        findings: FindingLog,
    ) -> None:
        self._publisher = publisher
        self._pool = pool
        self._curricula = curricula
        self._behaviors = behaviors
        self._totals = totals
        self._findings = findings
        self._looked = 0.0
        self._recent: deque[tuple[Totals, dict[Behavior, int]]] = deque(maxlen=_LOOKS_KEPT)

    def look_if_due(self) -> None:
        if (now := time.monotonic()) - self._looked >= _LOOK_S:
            self._looked = now
            self.look("training" if self._pool.connected else "waiting")

    def look(self, state: State) -> None:
        totals, steps = self._totals(), {behavior: behavior.step for behavior in self._behaviors}
        if not self._recent or totals.seconds > self._recent[-1][0].seconds:
            self._recent.append((totals, steps))
        first_totals, first_steps = self._recent[0]
        lately = totals - first_totals
        shares = lately.shares()
        behaviors = []
        for behavior, step in steps.items():
            speed = (step - first_steps.get(behavior, behavior.first_step)) / (lately.seconds or float("inf"))
            behaviors.append(_progress_of(behavior, speed, going_on=state == "training"))
        self._publisher.progress = Progress(
            state=state,
            players=len(self._pool.connected),
            limit=max(shares, key=shares.__getitem__) if lately.seconds else None,
            lessons=self._curricula.progress(),
            behaviors=tuple(behaviors),
            findings=self._findings.standing,
        )


def _progress_of(behavior: Behavior, steps_per_s: float, *, going_on: bool) -> BehaviorProgress:
    history, most, model = behavior.board.history, behavior.settings.max_steps, behavior.exported
    return BehaviorProgress(
        name=behavior.name,
        step=behavior.step,
        max_steps=most,
        steps_per_s=steps_per_s,
        seconds_left=seconds_left(most - behavior.step, steps_per_s) if going_on and behavior.training else None,
        reward=history.reward,
        elo=history.elo,
        history=history.points,
        model=None if model is None else str(model.absolute()),
    )
