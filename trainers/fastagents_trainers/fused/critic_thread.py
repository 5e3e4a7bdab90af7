"""Runs one network's steps on a thread of its own, beside another's.

Threads that share each product wait for each other hundreds of times a step. Two networks that share nothing never do.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch


class CriticThread:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "critic", initializer=torch.set_flush_denormal, initargs=(True,))
        self._threads = 0  # of torch, that it has at present

    @contextmanager
    def sharing_cores(self) -> Iterator[None]:
        """Gives it half of the calling thread's cores, which is none of one."""
        threads = torch.get_num_threads()
        self._threads = threads // 2
        torch.set_num_threads(threads - self._threads)
        try:
            yield
        finally:
            self._threads = 0
            torch.set_num_threads(threads)

    def run_both(self, ours: Iterable[object], theirs: Iterable[object]) -> None:
        """Exhausts both iterables: at once within `sharing_cores`, or else one after the other."""
        if not self._threads:
            deque(ours, maxlen=0)
            deque(theirs, maxlen=0)
            return
        other = self._thread.submit(_run, theirs, self._threads)
        try:
            deque(ours, maxlen=0)
        finally:
            other.exception()  # waits
        other.result()


def _run(steps: Iterable[object], threads: int) -> None:
    if torch.get_num_threads() != threads:  # a thread's first call into torch resets its count, so this comes first
        torch.set_num_threads(threads)
    deque(steps, maxlen=0)
