"""Replays a gradient step as one graph, which saves the launch of each of its hundreds of kernels."""

import contextlib
import gc
import logging
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Generic, Protocol, TypeVar

import torch
from torch import Tensor

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

WARM_UP_CALLS = 3
MOST_GRAPHS = 4  # of one step; each holds the memory of all its intermediate values


class Recorder(Protocol):
    def warm_up(self, function: Callable[[], Result]) -> Result:
        """Runs the function as it will later be recorded."""

    def record(self, function: Callable[[], Result]) -> tuple[Callable[[], None], Result]:
        """Runs nothing on the device. Returns a replay, and the result that each replay overwrites."""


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
        """Clears what a broken capture can leave: an error for the next kernel, and a generator that cannot draw."""
        with contextlib.suppress(RuntimeError):
            torch.zeros(1, device=self._device).add_(1)
        generator = torch.cuda.default_generators[self._device.index]
        fresh = generator.clone_state()
        fresh.manual_seed(generator.initial_seed() + 1)  # earlier graphs go on drawing from the old state
        generator.graphsafe_set_state(fresh)


RECORDERS: dict[str, Callable[[torch.device], Recorder]] = {"cuda": CudaRecorder}  # by type of device


def captures(device: torch.device) -> bool:
    return device.type in RECORDERS


def device_scalar(number: float, device: torch.device) -> float | Tensor:
    """Returns a number in a form that a step on this device reads anew each time."""
    return torch.full((), number, device=device) if captures(device) else number


@dataclass(slots=True)
class _Graph:
    calls: int = 0
    inputs: list[Tensor] = field(default_factory=list)
    replay: Callable[[], None] | None = None
    result: Any = None


class Captured(Generic[Result]):
    """Calls `step`, through a graph where the device has them. Every call is exactly one real step.

    Arguments and results are tensors, or tuples, lists, dicts and dataclasses of them. Each combination of shapes and
    plain values gets a graph of its own. The step must not read from the device or change its arguments, must begin
    by dropping its gradients, and may otherwise use only constants and tensors that are changed in place.
    """

    def __init__(self, step: Callable[..., Result], device: torch.device, name: str) -> None:
        self._step = step
        self._name = name
        self._recorder = RECORDERS[device.type](device) if captures(device) else None
        self._graphs: dict[Hashable, _Graph] = {}

    def __call__(self, *arguments: Any) -> Result:
        if self._recorder is None:
            return self._step(*arguments)
        tensors: list[Tensor] = []
        form = _form(arguments, tensors)
        if form not in self._graphs and len(self._graphs) == MOST_GRAPHS:
            return self._step(*arguments)
        graph = self._graphs.setdefault(form, _Graph())
        graph.calls += 1
        if graph.calls <= WARM_UP_CALLS:
            return self._recorder.warm_up(lambda: self._step(*arguments))
        if graph.replay is None:
            self._record(self._recorder, graph, arguments)
        if graph.replay is None:
            return self._step(*arguments)
        for static, tensor in zip(graph.inputs, tensors, strict=True):
            static.copy_(tensor)
        graph.replay()
        result: Result = _cloned(graph.result)
        return result

    def _record(self, recorder: Recorder, graph: _Graph, arguments: tuple[Any, ...]) -> None:
        """Tries to record the step. A failure changes no weight or moment, and the next step drops its gradients."""
        try:
            static = _cloned(arguments)
            _form(static, graph.inputs)
            graph.replay, graph.result = recorder.record(lambda: self._step(*static))
        except Exception as error:
            cause = str(error.__context__ or error).strip().partition("\n")[0]
            logger.warning(
                "%s cannot be captured as a CUDA graph, so it runs eagerly and slower: %s", self._name, cause
            )
            self._recorder = None
            graph.inputs.clear()


def _form(value: Any, tensors: list[Tensor]) -> Hashable:
    """Returns all of `value` that a graph freezes, and appends its tensors to `tensors`."""
    if isinstance(value, Tensor):
        tensors.append(value)
        return value.shape, value.dtype
    if isinstance(value, dict):
        return tuple((key, _form(item, tensors)) for key, item in value.items())
    if isinstance(value, tuple | list):
        return tuple(_form(item, tensors) for item in value)
    if is_dataclass(value):
        return tuple(_form(getattr(value, part.name), tensors) for part in fields(value))
    plain: Hashable = value
    return plain


def _cloned(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.detach().clone()
    if isinstance(value, dict):
        return {key: _cloned(item) for key, item in value.items()}
    kind: Any = type(value)
    if isinstance(value, tuple | list):
        return getattr(kind, "_make", kind)(map(_cloned, value))
    if is_dataclass(value):
        return kind(*(_cloned(getattr(value, part.name)) for part in fields(value)))
    return value
