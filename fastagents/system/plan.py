"""How a run divides the machine between collectors and the learner."""

import contextlib
import math
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from fastagents.config.hints import counted
from fastagents.config.options import OwnSettings
from fastagents.system.contention import allowed_cores
from fastagents.system.cpu_limit import limit_in_cores

_PLAYERS_PER_COLLECTOR = 4
_CORES_PER_COLLECTOR = 4


@dataclass(frozen=True, slots=True)
class Plan:
    cores: int
    players: int
    collectors: int
    torch_threads: int
    interop_threads: int
    most_torch_threads: int  # with overlap, the learner takes more while players have to wait for it
    cpu_limit: float | None  # in cores
    learner_first: bool  # players that crowd the machine during updates do so at low priority, if it is otherwise quiet

    def __str__(self) -> str:
        return (
            f"{counted(self.cores, 'core')}: {counted(self.players, 'player')}, "
            f"{counted(self.collectors, 'collector process', 'es')}, and a learner with "
            f"{counted(self.torch_threads, 'intra-op thread')} and {counted(self.interop_threads, 'inter-op thread')}"
        )


def make_plan(own: OwnSettings, players: int, *, overlap: bool, cores: int | None = None) -> Plan:
    """Divides the cores. A collector serves thousands of messages a second, so most are left to the players.

    Players rest while the learner works, unless they `overlap`, so it gets every physical core.
    """
    cores = cores or usable_cores()
    limit = limit_in_cores(own.cpu_limit, cores) if own.cpu_limit else None
    cores = max(1, math.floor(limit)) if limit else cores
    wanted = min(math.ceil(players / _PLAYERS_PER_COLLECTOR), max(1, cores // _CORES_PER_COLLECTOR))
    collectors = min(own.collectors or wanted, players)
    physical = min(cores, psutil.cpu_count(logical=False) or cores)
    threads = max(1, min(physical, (cores - collectors) // 2)) if overlap else physical
    threads = own.torch_threads or threads
    learner_first = overlap and (own.auto_envs or players + threads > cores)
    return Plan(cores, players, collectors, threads, own.interop_threads or 1, physical, limit, learner_first)


def plan_for_cluster(plan: Plan, own: OwnSettings, players: int, collectors: int) -> Plan:
    """Gives this machine's cores to the learner, since each node has made its own plan for its collectors."""
    threads = own.torch_threads or plan.most_torch_threads
    return replace(plan, players=players, collectors=collectors, torch_threads=threads, learner_first=False)


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """Counts the cores that affinity and a container's quota leave to this process."""
    cores = len(allowed_cores())
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with contextlib.suppress(OSError, ValueError):  # no such file, or the quota is "max"
            quota, period = map(int, " ".join((cgroup / name).read_text() for name in files).split())
            if quota > 0:
                cores = min(cores, max(1, quota // period))
    return cores
