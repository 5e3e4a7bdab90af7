"""Watches a run's speed: limits it, grows it, shares its cores out, and reports on it."""

import logging
import math
import time
from dataclasses import replace
from statistics import fmean

import psutil

from fastagents.collection.messages import SampleBatch
from fastagents.config import durations
from fastagents.monitoring.bottleneck import Report
from fastagents.monitoring.meter import Meter, Totals
from fastagents.monitoring.nodes import NodeReport, network_seconds
from fastagents.system.files import warning_if_unwritten, write_json
from fastagents.system.usage import Usage
from fastagents.training.context import RunContext
from fastagents.training.division import Division
from fastagents.training.growth import Growth

logger = logging.getLogger(__name__)

_TICK_S = 0.1
_BUSY_COLLECTOR = 0.4  # twice the players would then be too many for it
_RESERVED_MEMORY = 0.15  # of the machine's, for buffers that fill later and for the desktop


class Autoscaler:
    def __init__(self, run: RunContext) -> None:
        self._run = run
        self._meter = Meter()
        self.resting = False
        own = run.options.fastagents
        self._growth = Growth() if own.auto_envs and own.ray is None else None  # a cluster is filled from the start
        self._division = Division(run.plan.cores) if own.collectors is None and own.ray is None else None
        self._start_s: float | None = None  # until every player was connected
        self._grown_at = Totals()
        self._ticked = 0.0
        self._at_first_step: Usage | None = None
        self._at_last_step: Usage | None = None

    def totals(self) -> Totals:
        return replace(self._meter.totals(), network_s=network_seconds(self._run.pool.transport.nodes()))

    def count(self, delivery: SampleBatch) -> None:
        """The steps of self-play's opponents are left out, as they are from `max_steps` and every other speed."""
        self._meter.count(delivery.decisions, delivery.collector, delivery.cpu_s, max(1, len(self._run.pool.plans)))

    def note(self, *, players_wait: bool) -> None:
        """Called whenever the learner may have begun or ceased to hold the players up."""
        if self._at_first_step is None:
            self._at_first_step = self._run.usage.read(survey=True)
        if not self._run.pool.connected:
            self._meter.enter("waiting")
        else:
            self._meter.enter("learning" if players_wait else "resting" if self.resting else "collecting")

    def stop(self) -> None:
        """While the players are still there to be measured."""
        self._meter.enter("waiting")
        self._at_last_step = self._run.usage.read(survey=True)

    def tick(self) -> bool:
        """Returns whether every behavior's grants need another look."""
        if self._at_first_step is None or (now := time.monotonic()) - self._ticked < _TICK_S:
            return False
        self._ticked = now
        self._divide()
        grew, was_resting = self._grow(), self.resting
        self.resting = self._run.governor is not None and self._run.governor.must_rest()
        return grew or self.resting != was_resting

    def learner_threads(self, useful: int, *, overlap: bool) -> int:
        """With overlap, a learner that players have had to wait for gets its share of the CPU time, in cores."""
        plan, now, first = self._run.plan, self._run.usage.peak, self._at_first_step
        if chosen := self._run.options.fastagents.torch_threads:
            return chosen
        if not overlap:
            return min(useful, plan.most_torch_threads)
        threads = plan.torch_threads
        if first and now.cpu_s > first.cpu_s and self._meter.totals().learning_s:
            share = (now.learner_cpu_s - first.learner_cpu_s) / (now.cpu_s - first.cpu_s)
            threads = max(threads, math.ceil(plan.cores * share))
        return min(useful, threads, plan.most_torch_threads)

    def report(self, *, overlap: bool) -> None:
        """On the console and, unless the run only infers, in `run_logs/bottleneck.json`."""
        run, totals, first, now = self._run, self.totals(), self._at_first_step, self._at_last_step
        if first is None or now is None or not totals.steps:
            return
        gpu = run.usage.gpu_samples
        cores = run.plan.cpu_limit or run.plan.cores
        used, free = now.cores_since(first, cores)
        nodes, peak, shares = run.pool.transport.nodes(), run.usage.peak, totals.shares()
        loads, editor = [node.load for node in nodes], run.options.uses_editor
        report = Report(
            steps_per_s=totals.steps / totals.seconds,
            shares={**shares, "network": shares.get("network", 0.0)} if nodes else shares,
            cpu_share=used / cores,
            cores=cores,
            idle_cores=totals.idle_cores(free, now.cpu_s - first.cpu_s - totals.paused_cpu_s),
            cpu_s={
                "learner": now.learner_cpu_s,
                "collectors": now.collectors_cpu_s + sum(load.collectors_cpu_s for load in loads),
                "players": now.players_cpu_s + sum(load.players_cpu_s for load in loads),
            },
            peak_memory_mb={"trainer": peak.trainer_mb}
            | ({} if editor else {"players": peak.players_mb + sum(load.players_mb for load in loads)}),
            gpu_percent=fmean(busy for busy, _ in gpu) if gpu else None,
            gpu_memory_mb=max(used for _, used in gpu) if gpu else None,
            device=run.placement.used.type,
            players=run.pool.players,
            collectors=len(run.pool.plans),
            editor=editor,
            overlap=overlap,
            others_share=1 - free / cores,
            nodes=tuple(NodeReport.of(node, totals) for node in nodes),
        )
        for line in report.lines():
            logger.info("%s", line)
        if not run.inference:
            with warning_if_unwritten():
                write_json(run.folder.logs / "bottleneck.json", report.document())

    def _divide(self) -> None:
        run, pool = self._run, self._run.pool
        if self._division is None or not pool.is_complete or not pool.players:
            return
        self._start_s = self._start_s or run.timers.elapsed_s
        if self._growth and not self._growth.done:
            return
        left_s = max((behavior.seconds_left or 0 for behavior in run.publisher.progress.behaviors), default=0)
        if max_time := run.options.fastagents.max_time:
            left_s = min(left_s, durations.seconds(max_time) - run.timers.elapsed_s)
        now, cpu_s = len(pool.plans), run.usage.peak.players_cpu_s
        wanted = self._division.collectors_wanted(
            self.totals(), cpu_s, now, pool.players, left_s=left_s, restart_s=self._start_s
        )
        if wanted != now:
            logger.info(
                "Collection is the limit, so the players restart under %d collectors in place of %d. "
                "--collectors %d starts that way.",
                *(wanted, now, wanted),
            )
            pool.regroup(wanted)

    def _grow(self) -> bool:
        pool, plan = self._run.pool, self._run.plan
        if self._growth is None or self._growth.done or not pool.is_complete or not pool.players:
            return False
        totals, memory = self._meter.totals(), psutil.virtual_memory()
        spare_mb = (memory.available - _RESERVED_MEMORY * memory.total) / 2**20
        mb_per_player = self._run.usage.peak.players_mb / pool.players
        if not (count := self._growth.players_to_add(totals, pool.players, mb_per_player, spare_mb)):
            return False
        recent, self._grown_at = totals - self._grown_at, totals
        room = (self._run.options.fastagents.collectors or max(1, plan.cores // 2)) - len(pool.plans)
        busy = recent.collector_s > _BUSY_COLLECTOR * recent.collecting_s
        logger.info("--num-envs auto goes from %d to %d players.", pool.players, pool.players + count)
        pool.add_players(count, new_collectors=max(0, min(room, len(pool.plans))) if busy else 0)
        return True
