"""Records a function's kernels as a CUDA graph."""

import contextlib
import gc
from collections.abc import Callable
from typing import TypeVar

import torch

Result = TypeVar("Result")


class CudaRecorder:
    """Warms up and records on one side stream, so that libraries set up their workspaces before the recording."""

    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device)
        self._device = self._stream.device

    def warm_up(self, function: Callable[[], Result]) -> Result:
        main = torch.cuda.current_stream(self._device)
        self._stream.wait_stream(main)
        try:
            with torch.cuda.device(self._device), torch.cuda.stream(self._stream):
                return function()
        finally:
            main.wait_stream(self._stream)

    def record(self, function: Callable[[], Result]) -> tuple[Callable[[], None], Result]:
        gc.collect()  # an old graph that was freed during the capture would break it
        graph = torch.cuda.CUDAGraph()
        try:
            # torch.cuda.graph leaves its stream current if the capture ends in an error; the outer context undoes that.
            with (
                torch.cuda.device(self._device),
                torch.cuda.stream(self._stream),
                torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"),
            ):
                result = function()
        except Exception:
            self._recover()
            raise
        return graph.replay, result

    def _recover(self) -> None:
        """A broken capture can leave an error for the next kernel, and a generator that refuses to draw."""
        with contextlib.suppress(RuntimeError):
            torch.zeros(1, device=self._device).add_(1)
        generator = torch.cuda.default_generators[self._device.index]
        fresh = generator.clone_state()
        fresh.manual_seed(generator.initial_seed() + 1)  # earlier graphs go on drawing from the old state
        generator.graphsafe_set_state(fresh)
