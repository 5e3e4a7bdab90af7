"""The bottleneck report: what limited a run, and what to change."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from fastagents.monitoring.nodes import CROWDED, NodeReport

_IDLE_CORES = 0.3  # with less than this to spare, more processes only take turns
_FEWER_MESSAGES = "Collection is the limit: put more agents in each player, since its cost grows with messages."


@dataclass(frozen=True, slots=True)
class Report:
    steps_per_s: float
    shares: dict[str, float]  # of the run's time
    cpu_share: float  # of the cores that the run may use
    cores: float
    idle_cores: float  # what neither the run nor another program used of them, while players were free to run
    cpu_s: dict[str, float]
    peak_memory_mb: dict[str, float]
    gpu_percent: float | None
    gpu_memory_mb: float | None
    device: str
    players: int
    collectors: int
    editor: bool
    overlap: bool
    nodes: tuple[NodeReport, ...] = ()  # on a cluster, where `cpu_share` and `cores` are the learner's machine's
    others_share: float = 0.0  # what other programs took of the cores

    @property
    def limit(self) -> str:
        return max(self.shares, key=self.shares.__getitem__)

    @property
    def advice(self) -> str:
        if self.limit == "cpu limit":
            return "--cpu-limit sets the pace: raise it to go faster."
        if self.limit == "learning":
            if self.device == "cpu":
                return "Learning is the limit: use a GPU, more cores, or a smaller network; more players will not help."
            also = "" if self.overlap else ", or let players run meanwhile with --overlap"
            return f"Learning is the limit: raise batch_size, which takes fewer and fuller steps on the GPU{also}."
        if self.nodes:
            return self._cluster_advice()
        if self.limit == "collection":
            if self.idle_cores > _IDLE_CORES and self.collectors < min(self.players, self.cores // 2):
                return f"Collection is the limit: try --collectors {min(self.players, 2 * self.collectors)}."
            return _FEWER_MESSAGES
        if self.editor:
            return "The editor is the limit: make a build, and run several with --env and --num-envs auto."
        if self.idle_cores > _IDLE_CORES:
            return f"The players are the limit, and cores are idle: raise --num-envs above {self.players}."
        if self.others_share >= CROWDED:
            return f"The players are the limit, and other programs took {self.others_share:.0%} of the CPU: close them."
        return "The players are the limit, and no core is idle: make the game cheaper, or use more cores."

    def _cluster_advice(self) -> str:
        if not (nodes := [node for node in self.nodes if not node.lost]):
            return "Every node was lost: see what their own consoles say."
        idlest = max(nodes, key=lambda node: node.idle_cores)
        if self.limit == "network":
            slowest = max(nodes, key=lambda node: node.network_share)
            return (
                f"The network is the limit, most of all for node {slowest.name}: use a faster link, or smaller "
                "observations."
            )
        if self.limit == "collection":
            each = math.ceil(self.collectors / len(nodes))
            if idlest.idle_cores > _IDLE_CORES and each < min(idlest.players, idlest.cores // 2):
                return f"Collection is the limit: try --collectors {2 * each}, which counts for each node."
            return _FEWER_MESSAGES
        if idlest.idle_cores > _IDLE_CORES:
            return (
                f"The players are the limit, and node {idlest.name} has idle cores: raise --num-envs above "
                f"{self.players}, and if need be that node's --players."
            )
        if (crowded := max(nodes, key=lambda node: node.others_share)).others_share >= CROWDED:
            return (
                f"The players are the limit, and other programs took {crowded.others_share:.0%} of the CPU of node "
                f"{crowded.name}: close them, or add a node."
            )
        return "The players are the limit, and no node has an idle core: add a node, or make the game cheaper."

    def lines(self) -> list[str]:
        shares = ", ".join(f"{name} {share:.0%}" for name, share in self.shares.items())
        memory = ", ".join(f"{name} {mb:,.0f} MB" for name, mb in self.peak_memory_mb.items())
        gpu = "" if self.gpu_percent is None else f" GPU: {self.gpu_percent:.0f}% busy, {self.gpu_memory_mb:,.0f} MB."
        others = f" Other programs took {self.others_share:.0%}." if self.others_share >= CROWDED else ""
        return [
            f"{self.steps_per_s:,.0f} steps/s. The time went to: {shares}.",
            f"CPU: {self.cpu_share:.0%} of {self.cores:g} cores.{others}{gpu} Peak memory: {memory}.",
            *map(str, self.nodes),
            self.advice,
        ]

    def document(self) -> dict[str, Any]:
        return asdict(self) | {"limit": self.limit, "advice": self.advice}
