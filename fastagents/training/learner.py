"""Runs a trainer's updates on its device, undoes those that break it, and gives the collectors their models."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor

from fastagents.collection.messages import Weights
from fastagents.training.acting_server import ActingServer
from fastagents.training.placement import CPU
from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms.base.guard import Guard
from fastagents_trainers.algorithms.base.trainer import Report, Trainer
from fastagents_trainers.devices.locking import using

logger = logging.getLogger(__name__)

_UNDONE_IN_A_ROW = 5  # end the run
_WARN_EVERY = 100  # undone updates, after the first few
_NAN_ADVICE = "Look for huge rewards or observations, set normalize: true or lower learning_rate"


class Learner:
    def __init__(self, name: str, trainer: Trainer[Any], server: ActingServer | None) -> None:
        """`server` is given if this process acts for the collectors."""
        self._name = name
        self._trainer = trainer
        self._device = trainer.setup.device
        self._server = server
        self._guard = Guard(trainer)
        self._undone = self._undone_in_a_row = 0

    def weights(self) -> dict[str, Tensor]:
        return self._trainer.weights()

    def acting_model(self, weights: Mapping[str, Tensor] | None = None) -> bytes | Weights:
        """The model of an earlier copy of the weights may be asked for during an update."""
        if self._server:
            return self._server.weights(self._name, self.weights() if weights is None else weights)
        with using(self._device if weights is None else CPU):
            return self._trainer.acting_model(weights)

    def update(self, work: Any, step: int, *, may_defer: bool = False) -> Report:
        """With `may_defer`, it may return once the actor has learnt. Then `has_deferred` asks for `catch_up`."""
        self._trainer.may_defer = may_defer
        with using(self._device):
            return self._checked(lambda: self._trainer.update(work, step), step)

    @property
    def has_deferred(self) -> bool:
        return self._trainer.deferred is not None

    def catch_up(self, step: int) -> Report:
        """Takes the deferred steps. If they are undone, the actor stays as it was published."""
        deferred, self._trainer.deferred = self._trainer.deferred, None
        assert deferred is not None
        with using(self._device):
            return self._checked(deferred, step)

    def _checked(self, learn: Callable[[], Report], step: int) -> Report:
        """However it ends, the trainer is left with finite numbers."""
        try:
            report = learn()
        finally:
            stands = self._guard.keep_or_undo()
        if stands:
            if not self.has_deferred:
                self._undone_in_a_row = 0
            return report
        self._trainer.deferred = None
        self._undone += 1
        self._undone_in_a_row += 1
        if self._undone_in_a_row >= _UNDONE_IN_A_ROW:
            raise UserError(
                f"{_UNDONE_IN_A_ROW} updates of {self._name} in a row made its weights NaN or infinite, so the run "
                f"stops with the last good model. {_NAN_ADVICE}, and use --resume."
            )
        if self._undone < _UNDONE_IN_A_ROW or self._undone % _WARN_EVERY == 0:
            logger.warning(
                "An update of %s at step %d made its weights NaN or infinite, and was undone (%d so far). %s.",
                *(self._name, step, self._undone, _NAN_ADVICE),
            )
        return {}
