"""A training run, from checked options to saved models."""

import gc
import logging
import os
import queue
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from fastagents import __version__
from fastagents.cluster.launch import cluster_pool
from fastagents.collection.assignment import local_pool
from fastagents.collection.pacing import overlaps
from fastagents.collection.pool import Inbox
from fastagents.config import RunOptions
from fastagents.monitoring.console import live_progress
from fastagents.monitoring.progress import Progress
from fastagents.monitoring.publisher import ProgressPublisher
from fastagents.results.folder import RunFolder
from fastagents.results.plugins import Plugins
from fastagents.results.status import Status
from fastagents.results.timers import Timers
from fastagents.system.cpu_limit import CpuThrottle, pin_to_cores
from fastagents.system.plan import make_plan, plan_for_cluster
from fastagents.system.stopping import StopRequest, stop_requests
from fastagents.system.usage import UsageMonitor
from fastagents.training.autoscaling import Autoscaler
from fastagents.training.channels import open_channels
from fastagents.training.curriculum import Curricula
from fastagents.training.speed import SpeedMonitor
from fastagents_comms.channels import SideChannel
from fastagents_trainers.algorithms.registry import default_settings

logger = logging.getLogger(__name__)

# OpenMP's idle threads otherwise spin for up to 200 ms after each update, on cores that the players need.
_BRIEF_SPIN = {"KMP_BLOCKTIME": "1", "GOMP_SPINCOUNT": "30000"}


def train(
    options: RunOptions, stop_is_wanted: Callable[[], bool] = lambda: False, channels: Sequence[SideChannel] = ()
) -> Progress:
    """Returns how it ended. Raises UserError for anything that the user can put right."""
    timers = Timers()
    folder = RunFolder(options)
    start = options.checkpoint_settings
    inbox: Inbox = queue.SimpleQueue()
    with folder.claimed(), live_progress(debug=options.debug) as show:
        publisher = ProgressPublisher(
            None if start.inference else folder.logs, start.run_id, show, lambda: inbox.put(StopRequest())
        )
        with publisher.publishing(stop_is_wanted):
            status = Status(folder.logs, resume=start.resume)
            if start.resume:
                with _loading_torch():
                    from fastagents.training.resuming import prepare_resume

                if finished := prepare_resume(options, folder, status):
                    publisher.progress = finished
                    return finished
            _train(options, folder, status, timers, publisher, inbox, channels)
    return publisher.progress


@contextmanager
def _loading_torch() -> Iterator[None]:
    """The variables have an effect only before torch is imported."""
    for name, value in _BRIEF_SPIN.items():
        os.environ.setdefault(name, value)
    os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")  # an operation that MPS lacks runs on the CPU
    gc.disable()  # its passes over all the new objects would take a quarter of the import's time
    try:
        yield
    finally:
        gc.freeze()  # or every full collection, and the exit, walks all of torch's modules
        gc.enable()


def _train(
    options: RunOptions,
    folder: RunFolder,
    status: Status,
    timers: Timers,
    publisher: ProgressPublisher,
    inbox: Inbox,
    channels: Sequence[SideChannel],
) -> None:
    env, own = options.env_settings, options.fastagents
    seed = random.randrange(10000) if env.seed == -1 else env.seed
    curricula = Curricula(options.environment_parameters or {}, seed, status)
    known = [*options.behaviors.values(), options.default_settings or default_settings()]
    overlap = any(overlaps(own, settings) for settings in known)
    plan = make_plan(own, env.num_envs, overlap=overlap)
    router = open_channels(options, folder.path, channels)

    with ExitStack() as resources:
        resources.enter_context(stop_requests(inbox.put))
        pinned = plan.cpu_limit is None or pin_to_cores(plan.cpu_limit)
        usage = resources.enter_context(UsageMonitor())
        throttle = CpuThrottle(plan.cpu_limit, lambda: usage.read().cpu_s) if plan.cpu_limit and not pinned else None
        if own.ray is None:
            pool = local_pool(options, plan, seed, folder.player_logs, curricula.frames(), inbox, resources, router)
        elif remote := cluster_pool(options, seed, folder.player_logs, curricula.frames(), inbox, resources, router):
            pool, plan = remote, plan_for_cluster(plan, own, remote.players, len(remote.plans))
        else:
            publisher.progress = replace(publisher.progress, state="stopped")
            return

        # Importing torch takes seconds, during which the players are already loading.
        with _loading_torch():
            import torch

            from fastagents.training.acting_server import ActingServer
            from fastagents.training.diagnostics import Diagnostics
            from fastagents.training.editing import EditorLoop
            from fastagents.training.inference import Inference
            from fastagents.training.loop import Training
            from fastagents.training.placement import Placement
            from fastagents.training.supervisor import Supervisor
            from fastagents_trainers.devices.choice import choose_device, set_threads
            from fastagents_trainers.devices.precision import set_precision

        set_threads(1, plan.interop_threads)  # the learner's thread sets its own count before each update
        set_precision(options.fastagents.precision)
        device, reason, advice = choose_device(options.torch_settings.device)
        acting = resources.enter_context(closing(ActingServer(device, pool.transport.acting_pipes)))
        placement = Placement(options, plan, device, acting)
        if device.type == "cuda":
            usage.watch_gpu(device.index or 0)
        torch.manual_seed(seed)
        logger.info("fastagents %s with torch %s. Seed: %d.", __version__, torch.__version__, seed)
        logger.info("Device: %s (%s).", device, reason)
        if advice:
            logger.warning("%s", advice)
        logger.info("Plan for %s. Players %s during updates.", plan, "keep running" if overlap else "pause")
        curricula.announce()
        plugins = resources.enter_context(closing(Plugins(options, folder.path)))
        speed = SpeedMonitor(pool, usage, plan.cpu_limit or plan.cores)
        autoscaler = Autoscaler(options, plan, pool, usage, speed, throttle)
        kind = Inference if options.checkpoint_settings.inference else Training
        loop = kind(options, folder, status, timers, curricula, pool, placement, seed)
        diagnostics = Diagnostics(options, curricula, folder.logs)
        watchers = speed, autoscaler, publisher, diagnostics
        editor = EditorLoop(loop.behaviors, curricula, pool, folder)
        loop.run(Supervisor(options, pool, loop.behaviors, curricula, timers, plugins, editor, *watchers))
