"""Fits a run to its machine as it goes on: its players, its learner's threads, and its rests under `--cpu-limit`."""

import logging
import time

import psutil

from fastagents.collection.pool import CollectorPool
from fastagents.config.options import RunOptions
from fastagents.monitoring.meter import Totals
from fastagents.system.contention import Contention, allowed_cores
from fastagents.system.cpu_limit import CpuThrottle
from fastagents.system.plan import Plan
from fastagents.system.usage import UsageMonitor
from fastagents.training.division import Division
from fastagents.training.growth import Growth
from fastagents.training.priority import PlayerPriority
from fastagents.training.speed import SpeedMonitor
from fastagents.training.threads import LearnerThreads

logger = logging.getLogger(__name__)

_TICK_S = 0.1
_BUSY_COLLECTOR = 0.4  # twice the players would then be too many for it
_RESERVED_MEMORY = 0.15  # of the machine's, for buffers that fill later and for the desktop


class Autoscaler:
    def __init__(
        self,
        options: RunOptions,
        plan: Plan,
        pool: CollectorPool,
        usage: UsageMonitor,
        speed: SpeedMonitor,
        throttle: CpuThrottle | None,
    ) -> None:
        """A `throttle` is given only where pinning cannot keep `--cpu-limit`."""
        self.resting = False
        self._own = own = options.fastagents
        self._plan = plan
        self._pool = pool
        self._usage = usage
        self._speed = speed
        self._throttle = throttle
        self._growth = Growth() if own.auto_envs and own.ray is None else None  # a cluster is filled from the start
        self._division = Division(plan.cores) if own.collectors is None and own.ray is None else None
        self._grown_at = Totals()
        self._ticked = 0.0
        cores = len(allowed_cores())
        self._contention, self._measured = Contention(cores), usage.first.reading
        self._priority = PlayerPriority(cores) if plan.learner_first and not plan.cpu_limit else None
        self.threads = LearnerThreads(options, plan, self._contention)

    def tick(self) -> None:
        if self._speed.at_first_step is None or (now := time.monotonic()) - self._ticked < _TICK_S:
            return
        self._ticked = now
        self._follow_other_programs()
        if self._pool.is_complete:
            if self._growth and not self._growth.done:
                self._grow(self._growth)
            elif self._division:
                self._advise(self._division)
        self.resting = self._throttle is not None and self._throttle.must_rest()

    def learner_threads(self, useful: int, overlap: bool) -> int:
        """With overlap, a learner that players have had to wait for gets its share of the CPU time, in cores."""
        if not overlap:
            return self.threads.while_players_wait(useful)
        now, first, share = self._usage.peak, self._speed.at_first_step, 0.0
        if first and now.cpu_s > first.cpu_s and self._speed.totals().learning_s:
            share = (now.learner_cpu_s - first.learner_cpu_s) / (now.cpu_s - first.cpu_s)
        return self.threads.beside_players(useful, share)

    def _follow_other_programs(self) -> None:
        """The first measurement covers the run's start, so it is there for the first update."""
        now = self._usage.peak.reading
        self._contention.add(self._measured, now)
        self._measured = now
        if self._priority and (share := self._contention.share) is not None:
            self._priority.follow(share, self._pool.players + len(self._pool.plans) + 1)

    def _advise(self, division: Division) -> None:
        """Says once that more collectors would help. A player cannot move to another without a restart."""
        now, cpu_s = len(self._pool.plans), self._usage.peak.players_cpu_s
        if (wanted := division.collectors_wanted(self._speed.totals(), cpu_s, now, self._pool.players)) != now:
            self._division = None
            logger.info("Collection is the limit: try --collectors %d. With --resume, the run keeps its steps.", wanted)

    def _grow(self, growth: Growth) -> None:
        pool, totals, memory = self._pool, self._speed.totals(), psutil.virtual_memory()
        spare_mb = (memory.available - _RESERVED_MEMORY * memory.total) / 2**20
        if not (
            count := growth.players_to_add(totals, pool.players, self._usage.peak.players_mb / pool.players, spare_mb)
        ):
            return
        recent, self._grown_at = totals - self._grown_at, totals
        allowed = (self._own.collectors or max(1, self._plan.cores // 2)) - len(pool.plans)
        busy = recent.collector_s > _BUSY_COLLECTOR * recent.collecting_s
        logger.info("--num-envs auto goes from %d to %d players.", pool.players, pool.players + count)
        pool.add_players(count, new_collectors=max(0, min(allowed, len(pool.plans))) if busy else 0)
