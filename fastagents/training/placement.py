"""Where each behavior learns and acts: as the flags say, or wherever its own network is timed to be faster."""

import copy
import gc
import logging
import pickle
from dataclasses import replace

import numpy as np
import torch

from fastagents.collection.served import Arrays
from fastagents.collection.unity_graph import open_session
from fastagents.config import RunOptions
from fastagents.system.plan import Plan
from fastagents.training.acting_server import ActingServer
from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms.base.trainer import Setup
from fastagents_trainers.algorithms.benchmark import least_seconds, step_seconds, synthetic_records
from fastagents_trainers.devices.locking import turn_on_the_gpu, using
from fastagents_trainers.export import act, acting_model
from fastagents_trainers.networks import Actor

logger = logging.getLogger(__name__)

CPU = torch.device("cpu")
_AGENTS = 16  # in the message that acting is timed with
_ACTING_BUDGET_S = 0.1
_DETOUR_S = 0.001  # allowed for waking two processes, and for sharing the interpreter with the learner
_ACTING_MARGIN = 2  # allowed for sharing the GPU with updates


class Placement:
    """Chooses for each behavior between the CPU and `device`, which was asked for or is the best there is."""

    def __init__(self, options: RunOptions, plan: Plan, device: torch.device, server: ActingServer) -> None:
        self._server = server
        self._options = options
        self._plan = plan
        self._device = device
        self.used = CPU  # `device`, once a behavior learns on it
        if options.fastagents.acting == "learner" and device.type == "mps":
            raise UserError("--acting learner cannot share mps with the updates. Use --acting collectors.")

    def learner(self, name: str, setup: Setup) -> torch.device:
        device = self._device
        if device.type != "cpu" and self._options.torch_settings.device is None:
            device = self._faster_learner(name, setup)
        if device != CPU:
            self.used = device
        return device

    def server_for(self, name: str, actor: Actor, setup: Setup) -> ActingServer | None:
        """Returns the server if it acts for this behavior from now on, or None if the collectors do."""
        if not self.is_served(name, actor, setup):
            return None
        self._server.serve(name, actor)
        return self._server

    def is_served(self, name: str, actor: Actor, setup: Setup) -> bool:
        """Says whether the learner's process acts for the collectors."""
        choice, device = self._options.fastagents.acting, self._device
        if choice == "learner":
            logger.info("%s acts in the learner's process, on %s (as --acting asks).", name, device)
        if choice != "auto" or device.type != "cuda" or self._options.fastagents.ray is not None:
            return choice == "learner"
        try:
            with using(device):
                own, served = acting_seconds(actor, setup, device, self._plan.collectors)
        except Exception as error:
            logger.warning("%s acts in the collectors, because a trial on %s failed: %s", name, device, error)
            return False
        wins = served is not None and served * _ACTING_MARGIN + _DETOUR_S < own
        logger.info(
            "%s acts %s (%d agents take %.2f ms in a collector%s).%s",
            name,
            f"in the learner's process, on {device}" if wins else "in the collectors",
            _AGENTS,
            own * 1000,
            "" if served is None else f", and those of all collectors {served * 1000:.2f} ms on {device}",
            "" if served is None else self._pin(f"--acting {'learner' if wins else 'collectors'}"),
        )
        return wins

    def _faster_learner(self, name: str, setup: Setup) -> torch.device:
        gpu, threads = self._device, self._options.fastagents.torch_threads or self._plan.most_torch_threads
        with turn_on_the_gpu:  # which keeps other behaviors' updates off it
            on_cpu = step_seconds(replace(setup, device=CPU), threads)
            try:
                with using(gpu):
                    try:
                        on_gpu = step_seconds(replace(setup, device=gpu), 1)
                    finally:
                        gc.collect()  # the trial's graphs and networks, before a replay buffer looks for free memory
                        torch.cuda.empty_cache()  # it raises too after an error that sticks to CUDA
            except Exception as error:
                logger.warning("%s learns on cpu, because a trial on %s failed: %s", name, gpu, error)
                return CPU
        device = gpu if on_gpu < on_cpu else CPU
        logger.info(
            "%s learns on %s (a gradient step takes %.2f ms on %s and %.2f ms on cpu).%s",
            *(name, device, on_gpu * 1000, gpu, on_cpu * 1000, self._pin(f"--torch-device {device}")),
        )
        return device

    def _pin(self, flag: str) -> str:
        seeded = self._options.env_settings.seed != -1
        return f" Timings vary, so to repeat this seeded run, add {flag}." if seeded else ""


def acting_seconds(actor: Actor, setup: Setup, device: torch.device, collectors: int) -> tuple[float, float | None]:
    """Times one message in a collector, and one from each collector on `device` unless that cannot win."""
    session = open_session(acting_model(actor, setup.byte_images))
    feed = _feed(setup, _AGENTS)
    feed = {tensor.name: feed[tensor.name] for tensor in session.get_inputs()}
    own = least_seconds(lambda: session.run(None, feed), _ACTING_BUDGET_S)
    if own <= _DETOUR_S:
        return own, None
    actor, everyone = copy.deepcopy(actor).to(device), _feed(setup, _AGENTS * collectors)
    act(actor, everyone)  # loads kernels
    return own, least_seconds(lambda: act(actor, pickle.loads(pickle.dumps(everyone))), _ACTING_BUDGET_S)


def _feed(setup: Setup, agents: int) -> Arrays:
    records = synthetic_records(setup, agents)
    masks = records.action_mask.astype(np.float32)
    feed = {f"obs_{index}": sensor for index, sensor in enumerate(records.obs)}
    feed |= {"normal_noise": records.continuous, "action_masks": masks, "gumbel_noise": masks}
    return feed | ({"recurrent_in": records.memory} if records.memory.size else {})
