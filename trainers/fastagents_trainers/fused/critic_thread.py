"""Runs one network's steps on a thread of its own, beside another's.

Threads that share each product wait for each other hundreds of times a step. Two networks that share nothing never do.
"""

from collections import deque
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import torch


class CriticThread:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "critic", initializer=torch.set_flush_denormal, initargs=(True,))

    def run_both(self, ours: Iterable[object], theirs: Iterable[object]) -> None:
        """Exhausts both iterables at once, each with half of this thread's two or more cores."""
        threads = torch.get_num_threads()
        other = self._thread.submit(_run, theirs, threads // 2)
        try:
            _run(ours, threads - threads // 2)
        finally:
            other.exception()  # waits
            torch.set_num_threads(threads)
        other.result()


def _run(steps: Iterable[object], threads: int) -> None:
    if torch.get_num_threads() != threads:  # a thread's first call into torch resets its count, so this comes first
        torch.set_num_threads(threads)
    deque(steps, maxlen=0)
