"""A collector's end of acting in the learner's process, and what crosses the pipe for it."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from fastagents.collection.messages import Weights
from fastagents_comms.errors import UserError

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True, slots=True)
class Load:
    """This collector's agents of these keys now act with these weights. It gets no answer."""

    keys: tuple[str, ...]
    weights: Weights


@dataclass(frozen=True, slots=True)
class Ask:
    """Answered by the acting graph's outputs, or by the text of a failure."""

    serial: int
    feed: Arrays


class ServedNetwork:
    """The weights pass through the collector so that they change exactly when its policy does."""

    def __init__(self, pipe: Any, keys: tuple[str, ...], weights: Weights, sensors: int) -> None:
        self.sensors = list(range(sensors))
        self.memory_size = weights.memory_size
        self._pipe = pipe
        self._serial = weights.serial
        self._exchange(Load(keys, weights))

    def run(self, feed: Arrays) -> Arrays:
        answer: Arrays | str = self._exchange(Ask(self._serial, feed))
        if isinstance(answer, str):
            raise UserError(answer)
        return answer

    def _exchange(self, request: Load | Ask) -> Any:
        try:
            self._pipe.send(request)
            return self._pipe.recv() if isinstance(request, Ask) else None
        except (EOFError, OSError):
            raise UserError("The learner's process has stopped acting for the collectors.") from None
