"""Chooses the learner's threads for each update. Threads that share a product all wait for one that has no core."""

import logging
import math
import time

from fastagents.config import RunOptions
from fastagents.system.contention import Contention, Reading, allowed_cores, busy_seconds
from fastagents.system.plan import Plan

logger = logging.getLogger(__name__)


class LearnerThreads:
    def __init__(self, options: RunOptions, plan: Plan, overall: Contention) -> None:
        """`overall` is kept up to date by the caller, with the players counted as part of the run."""
        env, own = options.env_settings, options.fastagents
        self._chosen = own.torch_threads
        self._plan = plan
        self._overall = overall
        self._in_pauses = Contention(len(allowed_cores()))
        self._paused_at: Reading | None = None
        self._has_own_players = own.ray is None  # a cluster's look like other programs, also on this machine
        # Another count adds numbers up in another order, and a run with a seed and one player promises to repeat.
        self._must_repeat = env.seed != -1 and env.num_envs == 1 and not own.auto_envs
        self._has_advised = False

    def note(self, *, players_wait: bool) -> None:
        """Measures the pauses apart, because the editor looks like another program but rests in them."""
        if players_wait == (self._paused_at is not None):
            return
        now = Reading(time.perf_counter(), time.process_time(), busy_seconds())
        if self._paused_at is not None:
            self._in_pauses.add(self._paused_at, now)
        self._paused_at = now if players_wait else None

    def while_players_wait(self, useful: int) -> int:
        if self._chosen:
            return self._chosen
        wanted, is_measured = min(useful, self._plan.most_torch_threads), self._in_pauses.share is not None
        free = (self._in_pauses if is_measured else self._overall).free_cores
        if not self._must_repeat:
            return min(wanted, free)
        if is_measured and free < wanted and not self._has_advised:
            self._has_advised = True
            logger.info(
                "Other programs are busy, so --torch-threads %d may be faster. This run keeps its %d threads, so "
                "that its --seed repeats it.",
                *(free, wanted),
            )
        return wanted

    def beside_players(self, useful: int, cpu_share: float) -> int:
        """Gives the learner at least its `cpu_share` of the run's CPU time, in cores that other programs leave."""
        if self._chosen:
            return self._chosen
        plan = self._plan
        free = min(plan.cores, self._overall.free_cores) if self._has_own_players else plan.cores
        threads = max(math.ceil(free * plan.torch_threads / plan.cores), math.ceil(free * cpu_share))
        return min(useful, threads, plan.most_torch_threads)
