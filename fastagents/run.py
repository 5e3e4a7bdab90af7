"""A training run, from checked options to saved models."""

import logging
import queue
import random
from contextlib import ExitStack
from typing import Any

from fastagents import __version__
from fastagents.collection.transport import LocalCollectors
from fastagents.config import RunOptions
from fastagents.plan import make_plan
from fastagents.results.folder import RunFolder
from fastagents.results.status import Status
from fastagents.results.timers import Timers
from fastagents.seating import plan_collectors, plan_seats
from fastagents.stopping import stop_requests
from fastagents.training.curriculum import Curricula
from fastagents.training.pacing import overlaps
from fastagents_trainers.settings import TrainerSettings

logger = logging.getLogger(__name__)


def train(options: RunOptions) -> None:
    """Raises UserError for anything that the user can put right."""
    timers = Timers()
    env = options.env_settings
    seed = random.randrange(10000) if env.seed == -1 else env.seed
    folder = RunFolder(options)
    folder.check()
    seats = plan_seats(options, seed, folder.logs)
    status = Status(folder.logs, resume=options.checkpoint_settings.resume)
    curricula = Curricula(options.environment_parameters or {}, seed, status)
    known = [*options.behaviors.values(), options.default_settings or TrainerSettings()]
    overlap = any(overlaps(options.fastagents, settings) for settings in known)
    plan = make_plan(options.fastagents, len(seats), overlap=overlap)
    collectors = plan_collectors(options, seats, plan.collectors, seed, curricula.frames())
    folder.create()

    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    with ExitStack() as resources:
        resources.enter_context(stop_requests(inbox.put))
        transport = resources.enter_context(LocalCollectors(collectors, inbox.put))

        # Importing torch takes seconds, during which the players are already loading.
        import torch

        from fastagents.training.context import RunContext
        from fastagents.training.supervisor import Supervisor
        from fastagents_trainers.devices import choose_device, set_threads

        set_threads(plan.torch_threads, plan.interop_threads)
        device, reason = choose_device(options.torch_settings.device)
        torch.manual_seed(seed)
        logger.info("fastagents %s with torch %s. Seed: %d.", __version__, torch.__version__, seed)
        logger.info("Device: %s (%s).", device, reason)
        logger.info("Plan for %s. Players %s during updates.", plan, "keep running" if overlap else "pause")
        curricula.announce()
        run = RunContext(options, seed, device, folder, status, timers, curricula, transport, resources)
        Supervisor(run, inbox).run()
