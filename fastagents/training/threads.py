"""Chooses the learner's threads for each update. Threads that share a product all wait for one that has no core."""

import logging
import math
import time
from collections import deque

from fastagents.config import RunOptions
from fastagents.system.contention import Contention, Reading, allowed_cores, busy_seconds
from fastagents.system.plan import Plan

logger = logging.getLogger(__name__)

_SPANS_KEPT = 3  # a pause, a collection and the next pause


class LearnerThreads:
    def __init__(self, options: RunOptions, plan: Plan, overall: Contention) -> None:
        """`overall` is kept up to date by the caller, with the players counted as part of the run."""
        env, own = options.env_settings, options.fastagents
        self._chosen = own.torch_threads
        self._plan = plan
        self._overall = overall
        self._in_pauses = Contention(len(allowed_cores()))
        self._in_play = Contention(len(allowed_cores()))  # in both, the players count as other programs
        self._spans_began: deque[Reading] = deque(maxlen=_SPANS_KEPT)
        self._players_wait = False
        self._has_own_players = own.ray is None  # a cluster's look like other programs, also on this machine
        # Another count adds numbers up in another order, and a run with a seed and one player promises to repeat.
        self._must_repeat = env.seed != -1 and env.num_envs == 1 and not own.auto_envs
        self._has_advised = False

    def note(self, *, players_wait: bool) -> None:
        """Measures the pauses apart, because the editor looks like another program but rests in them."""
        if self._spans_began and players_wait == self._players_wait:
            return
        now = Reading(time.perf_counter(), time.process_time(), busy_seconds())
        if self._spans_began:
            (self._in_pauses if self._players_wait else self._in_play).add(self._spans_began[-1], now)
        self._spans_began.append(now)
        self._players_wait = players_wait

    def spare(self, most: int, critics_share: float) -> int:
        """Returns the threads for a critic that learns while the players run, or 0 if they leave it too little.

        It may outlast the collection by half of what it would take on the update's `most` threads: only half, because
        beside the actor it uses those threads better. This goes by the last pause and the collection after it, and is
        called as a pause begins.
        """
        self.note(players_wait=True)
        if self._must_repeat or len(self._spans_began) < _SPANS_KEPT or self._in_play.share is None:
            return 0
        paused, resumed, now = self._spans_began
        threads = min(most, self._in_play.left_of(self._plan.most_torch_threads))
        critic_cpu_s = critics_share * (now.own_cpu_s - paused.own_cpu_s)
        allowed_s = now.time_s - resumed.time_s + critic_cpu_s / most / 2
        return threads if threads * allowed_s > critic_cpu_s else 0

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
