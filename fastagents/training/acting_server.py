"""One thread that acts for all collectors, with one forward pass for all who are ready."""

import contextlib
import copy
import itertools
import logging
import queue
import threading
from collections.abc import Mapping
from multiprocessing.connection import wait
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor

from fastagents.collection.messages import Weights
from fastagents.collection.served import Arrays, Ask, Load
from fastagents_trainers.export import act
from fastagents_trainers.networks import Actor

logger = logging.getLogger(__name__)

_WAKE_S = 0.25  # to notice a new collector, or the end


class ActingServer:
    """`arrivals` brings one pipe per collector. The thread starts with the first behavior that is served."""

    def __init__(self, device: torch.device, arrivals: queue.SimpleQueue[Any]) -> None:
        self._device = device
        self._arrivals = arrivals
        self._templates: dict[str, Actor] = {}
        self._serials = itertools.count()
        self._held: dict[Any, dict[str, Actor]] = {}  # by pipe, then by key
        self._networks: WeakValueDictionary[int, Actor] = WeakValueDictionary()  # by serial, for as long as held
        self._failure: str | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="acting", daemon=True)

    def serve(self, behavior: str, actor: Actor) -> None:
        self._templates[behavior] = copy.deepcopy(actor).cpu()
        if self._thread.ident is None:
            self._thread.start()

    def weights(self, behavior: str, tensors: Mapping[str, Tensor]) -> Weights:
        """What to publish in place of an acting graph. `tensors` are on the CPU, and stay as they are."""
        arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
        return Weights(next(self._serials), behavior, arrays, self._templates[behavior].memory_size)

    def close(self) -> None:
        self._closing.set()
        if self._thread.ident is not None:
            self._thread.join(20 * _WAKE_S)

    def _run(self) -> None:
        """However it ends, it closes the pipes, which wakes the collectors that wait."""
        try:
            torch.get_num_threads()  # a thread's first call into torch resets its count
            torch.set_num_threads(1)
            if self._device.type == "cuda":
                # Acting goes ahead of an update's kernels. Streams of this priority are never those of a capture.
                torch.cuda.set_device(self._device)
                torch.cuda.set_stream(torch.cuda.Stream(self._device, priority=-1))
            while not self._closing.is_set():
                self._admit()
                if self._held:
                    self._answer(wait(list(self._held), _WAKE_S))
                else:
                    self._closing.wait(_WAKE_S)
        finally:
            self._admit()
            for pipe in list(self._held):
                self._drop(pipe)

    def _admit(self) -> None:
        while not self._arrivals.empty():
            self._held[self._arrivals.get()] = {}

    def _drop(self, pipe: Any) -> None:
        del self._held[pipe]
        pipe.close()

    def _answer(self, ready: list[Any]) -> None:
        batches: dict[int, dict[Any, Arrays]] = {}
        for pipe in ready:
            try:
                request: Load | Ask = pipe.recv()
            except (EOFError, OSError):
                self._drop(pipe)
                continue
            if isinstance(request, Load):
                self._load(pipe, request)
            else:
                batches.setdefault(request.serial, {})[pipe] = request.feed
        for serial, feeds in batches.items():
            for pipe, answer in zip(feeds, self._act(serial, list(feeds.values())), strict=True):
                with contextlib.suppress(OSError):  # the next read finds that it is gone
                    pipe.send(answer)

    def _load(self, pipe: Any, request: Load) -> None:
        weights = request.weights
        try:
            if (network := self._networks.get(weights.serial)) is None:
                network = copy.deepcopy(self._templates[weights.behavior])
                network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.arrays.items()})
                self._networks[weights.serial] = network.to(self._device)
            self._held[pipe].update(dict.fromkeys(request.keys, network))
        except Exception as error:
            self._fail(error)

    def _act(self, serial: int, feeds: list[Arrays]) -> list[Arrays | str]:
        try:
            if self._failure is None:
                out = act(self._networks[serial], {name: np.concatenate([f[name] for f in feeds]) for name in feeds[0]})
                bounds = itertools.accumulate((len(feed["obs_0"]) for feed in feeds), initial=0)
                return [{name: rows[a:b] for name, rows in out.items()} for a, b in itertools.pairwise(bounds)]
        except Exception as error:
            self._fail(error)
        return [str(self._failure)] * len(feeds)

    def _fail(self, error: Exception) -> None:
        logger.debug("Acting failed.", exc_info=error)
        cause = str(error).strip().partition("\n")[0]
        self._failure = f"Acting on {self._device} failed ({cause}). Use --resume with --acting collectors."
