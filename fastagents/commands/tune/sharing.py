"""Divides the machine between the runs of a study."""

from dataclasses import dataclass, replace

import psutil

from fastagents.collection.pacing import overlaps
from fastagents.commands.tune.space import behaviors_of
from fastagents.config import RunOptions
from fastagents.system.cpu_limit import pin_to_cores
from fastagents.system.plan import make_plan

_PROCESS_BYTES = 600 * 2**20  # a guess, for a trainer or a player


@dataclass(frozen=True, slots=True)
class Share:
    jobs: int
    torch_threads: int  # for each run
    cpu_limit: str | None  # for each run, where it does not inherit the study's


def share_machine(options: RunOptions, jobs: int | None) -> Share:
    """Gives a run one core for each player, and another if it learns while they play. Applies `--cpu-limit`."""
    own, players = options.fastagents, options.env_settings.num_envs
    overlap = any(overlaps(own, settings) for settings in behaviors_of(options).values())
    whole = make_plan(own, players, overlap=overlap)
    # Runs that each kept a part of the limit would all pin themselves to the same few cores.
    limit = None if whole.cpu_limit is None or pin_to_cores(whole.cpu_limit) else whole.cpu_limit
    in_memory = psutil.virtual_memory().available // (_PROCESS_BYTES * (players + 1))
    jobs = jobs or (1 if limit else max(1, min(whole.cores // (players + overlap), in_memory)))
    one = make_plan(replace(own, cpu_limit=None), players, overlap=overlap, cores=max(1, whole.cores // jobs))
    return Share(jobs, one.torch_threads, None if limit is None else f"{limit / jobs:g}")
