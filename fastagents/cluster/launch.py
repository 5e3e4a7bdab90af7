"""Starts a pool of players on a cluster."""

import contextlib
import logging
import queue
from contextlib import ExitStack, closing
from pathlib import Path

from fastagents.cluster.messages import Job
from fastagents.cluster.transport import ClusterCollectors
from fastagents.collection.assignment import plan_groups
from fastagents.collection.messages import Assigned, Ended, Notice
from fastagents.collection.pool import WAKE_S, CollectorPool, Inbox
from fastagents.config import RunOptions
from fastagents.system.stopping import StopRequest
from fastagents_comms.channels import Router
from fastagents_comms.errors import UserError

logger = logging.getLogger(__name__)


def cluster_pool(
    options: RunOptions, seed: int, logs: Path, parameters: bytes, inbox: Inbox, resources: ExitStack, router: Router
) -> CollectorPool | None:
    """Waits until every player has a node that holds the build. Returns None if the run is stopped before that."""
    logger.info("Connecting to the cluster at %s.", options.fastagents.ray)
    transport = resources.enter_context(closing(ClusterCollectors(Job(options, seed, str(logs.absolute())), inbox.put)))
    while True:
        with contextlib.suppress(queue.Empty):
            match inbox.get(timeout=WAKE_S):
                case Assigned(groups):
                    plans = plan_groups(options, groups, seed, parameters)
                    return CollectorPool(transport, inbox, plans, iter(()), router)
                case Notice(text, level):
                    logger.log(level, "%s", text)
                case Ended(reason):
                    raise UserError(reason)
                case StopRequest():
                    return None
