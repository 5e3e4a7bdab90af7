"""Measures what players deliver to a trainer that only replies. Each has a process of its own to answer it."""

import multiprocessing
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace

from fastagents.collection.transport import ONE_THREAD
from fastagents.envs import StatsSideChannel
from fastagents.envs.game import Game
from fastagents.envs.launching import EnvOptions

_LOADING_S = 120


def delivered_per_s(command: Sequence[str], players: int, seconds: float, base_port: int | None) -> float:
    """Returns the steps a second of players that are started with this `command`, once all have loaded."""
    context = multiprocessing.get_context("spawn")
    games = [EnvOptions(list(command), index, base_port, timeout_wait=_LOADING_S) for index in range(players)]
    with context.Manager() as manager, ProcessPoolExecutor(players, context) as pool:
        together = manager.Barrier(players, timeout=_LOADING_S)
        jobs = [pool.submit(_reply, game, together, seconds) for game in games]
        for failure in (job.exception() for job in jobs):
            if failure and not isinstance(failure, threading.BrokenBarrierError):
                raise failure
        return sum(job.result() for job in jobs)


def _reply(options: EnvOptions, together: threading.Barrier, seconds: float) -> float:
    os.environ.update(ONE_THREAD)  # as the players of a run have it
    try:
        with closing(Game(replace(options, side_channels=[StatsSideChannel()]))) as game:
            game.reset()
            ((player, _),) = game.receive()
            together.wait()
            began, steps = time.perf_counter(), 0
            while (passed := time.perf_counter() - began) < seconds:
                game.answer(player, {})
                steps += sum(rows.decisions for _, agents in game.receive() for rows in agents)
            return steps / passed
    except Exception:
        together.abort()
        raise
