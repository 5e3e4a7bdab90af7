"""What each node of a cluster gave to a run, and what it cost."""

from collections.abc import Sequence
from dataclasses import dataclass

from fastagents.monitoring.meter import Totals

_MB = 2**20
CROWDED = 0.2  # the share of the CPU from which other programs are worth a mention


@dataclass(frozen=True, slots=True)
class NodeLoad:
    """The load of a node since its first step, as the node measures it."""

    cores: int = 0
    cpu_share: float = 0.0
    free_cores: float = 0.0  # that no other program used
    collectors_cpu_s: float = 0.0
    players_cpu_s: float = 0.0
    collectors_mb: float = 0.0  # at their peak
    players_mb: float = 0.0
    network_s: float = 0.0  # that its average collector waited for something on its way


@dataclass(slots=True)
class NodeStats:
    """What one node has given to a run so far."""

    name: str
    players: int = 0
    lost: bool = False
    steps: int = 0
    records_bytes: int = 0
    weights_bytes: int = 0
    load: NodeLoad = NodeLoad()


def network_seconds(nodes: Sequence[NodeStats]) -> float:
    """Returns the nodes' mean wait for the network, each weighted by its share of the steps."""
    return sum(node.load.network_s * node.steps for node in nodes) / max(1, sum(node.steps for node in nodes))


@dataclass(frozen=True, slots=True)
class NodeReport:
    """One node's line in the report. Rates and shares are of the whole run's time, so those of the nodes add up."""

    name: str
    players: int
    lost: bool
    steps: int
    steps_per_s: float
    cores: int
    cpu_share: float
    idle_cores: float
    peak_memory_mb: float
    network_share: float
    records_mb: float
    weights_mb: float
    others_share: float = 0.0  # what other programs took of the cores

    @classmethod
    def of(cls, node: NodeStats, totals: Totals) -> "NodeReport":
        load, seconds = node.load, totals.seconds
        return cls(
            name=node.name,
            players=node.players,
            lost=node.lost,
            steps=node.steps,
            steps_per_s=node.steps / seconds,
            cores=load.cores,
            cpu_share=load.cpu_share,
            idle_cores=totals.idle_cores(load.free_cores, load.cpu_share * load.cores * seconds),
            peak_memory_mb=load.collectors_mb + load.players_mb,
            network_share=min(1.0, load.network_s / seconds),
            records_mb=node.records_bytes / _MB,
            weights_mb=node.weights_bytes / _MB,
            others_share=1 - load.free_cores / load.cores if load.cores else 0.0,
        )

    def __str__(self) -> str:
        cpu = f"CPU {self.cpu_share:.0%} of {self.cores} cores, {self.peak_memory_mb:,.0f} MB, " if self.cores else ""
        return (
            f"Node {self.name}{' (lost)' if self.lost else ''}: {self.players} player(s), "
            f"{self.steps_per_s:,.0f} steps/s, {cpu}network {self.network_share:.0%} "
            f"({self.records_mb:,.1f} MB of records, {self.weights_mb:,.1f} MB of weights)."
        )
