"""Starts a run's first collectors: on this machine, or on a cluster."""

import contextlib
import itertools
import logging
import queue
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from fastagents.cluster.messages import Job
from fastagents.cluster.transport import ClusterCollectors
from fastagents.collection.assignment import plan_collectors, plan_groups, players_in_order
from fastagents.collection.messages import Assigned, Caution, Ended, Notice
from fastagents.collection.pool import CollectorPool
from fastagents.collection.transport import LocalCollectors
from fastagents.config import RunOptions
from fastagents.system.plan import Plan
from fastagents.system.stopping import StopRequest
from fastagents_comms.errors import UserError

logger = logging.getLogger(__name__)

_WAKE_S = 0.25  # Windows delivers Ctrl+C only between waits


def local_crew(
    options: RunOptions,
    plan: Plan,
    seed: int,
    logs: Path,
    parameters: bytes,
    inbox: queue.SimpleQueue[Any],
    resources: ExitStack,
) -> CollectorPool:
    spare_seats = players_in_order(options, seed, logs)
    seats = list(itertools.islice(spare_seats, plan.players))
    if options.fastagents.bind is not None:
        logger.warning(
            "Serving %s. The protocol has no authentication or encryption: anyone who can reach it can act as a "
            "player, spoil the model or end the run. Use it only on a network that you trust.",
            options.fastagents.bind,
        )
    transport = resources.enter_context(closing(LocalCollectors(inbox.put)))
    return CollectorPool(transport, plan_collectors(options, seats, plan, seed, parameters), spare_seats)


def cluster_crew(
    options: RunOptions, seed: int, logs: Path, parameters: bytes, inbox: queue.SimpleQueue[Any], resources: ExitStack
) -> CollectorPool | None:
    """Waits until every player has a node that holds the build. None if the run is stopped before that."""
    logger.info("Connecting to the cluster at %s.", options.fastagents.ray)
    transport = resources.enter_context(closing(ClusterCollectors(Job(options, seed, str(logs.absolute())), inbox.put)))
    while True:
        with contextlib.suppress(queue.Empty):
            match inbox.get(timeout=_WAKE_S):
                case Assigned(groups):
                    return CollectorPool(transport, plan_groups(options, groups, seed, parameters), iter(()))
                case Notice(text):
                    logger.info("%s", text)
                case Caution(text):
                    logger.warning("%s", text)
                case Ended(reason):
                    raise UserError(reason)
                case StopRequest():
                    return None
