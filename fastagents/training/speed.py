"""Measures how a run's time divides between players, collection and learning, and reports what limits it."""

from dataclasses import replace
from statistics import fmean

from fastagents.collection.messages import SampleBatch
from fastagents.collection.pool import CollectorPool
from fastagents.monitoring.bottleneck import Report
from fastagents.monitoring.meter import Meter, Totals
from fastagents.monitoring.nodes import NodeReport, network_seconds
from fastagents.system.usage import Usage, UsageMonitor


class SpeedMonitor:
    def __init__(self, pool: CollectorPool, usage: UsageMonitor, cores: float) -> None:
        self._pool = pool
        self._usage = usage
        self._cores = cores
        self._meter = Meter()
        self.at_first_step: Usage | None = None
        self._at_last_step: Usage | None = None

    def totals(self) -> Totals:
        return replace(self._meter.totals(), network_s=network_seconds(self._pool.transport.nodes()))

    def count(self, batch: SampleBatch) -> None:
        """The steps of self-play's opponents are left out, as they are from `max_steps` and every other speed."""
        self._meter.count(batch.decisions, batch.collector, batch.cpu_s, max(1, len(self._pool.plans)))

    def note(self, *, players_wait: bool, resting: bool) -> None:
        """Is called whenever the learner may have begun or ceased to hold the players up."""
        if self.at_first_step is None:
            self.at_first_step = self._usage.read(survey=True)
        if not self._pool.connected:
            self._meter.enter("waiting")
        else:
            self._meter.enter("learning" if players_wait else "resting" if resting else "collecting")

    def stop(self) -> None:
        """Must be called while the players are still there to be measured."""
        self._meter.enter("waiting")
        self._at_last_step = self._usage.read(survey=True)

    def report(self, device: str, *, editor: bool, overlap: bool) -> Report | None:
        """Returns None for a run without steps."""
        totals, first, now = self.totals(), self.at_first_step, self._at_last_step
        if first is None or now is None or not totals.steps:
            return None
        gpu = self._usage.gpu_samples
        cores = self._cores
        used, free = now.cores_since(first, cores)
        nodes, peak, shares = self._pool.transport.nodes(), self._usage.peak, totals.shares()
        loads = [node.load for node in nodes]
        return Report(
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
            device=device,
            players=self._pool.players,
            collectors=len(self._pool.plans),
            editor=editor,
            overlap=overlap,
            others_share=1 - free / cores,
            nodes=tuple(NodeReport.of(node, totals) for node in nodes),
        )
