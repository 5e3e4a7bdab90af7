"""How far ahead `auto` looks."""

import logging
from collections.abc import Mapping

from torch import Tensor

from fastagents_trainers.signals.base import RewardSignal

logger = logging.getLogger(__name__)

_FIRST_GAMMA = 0.99  # ML-Agents' default; a new actor learns faster with this than with a larger gamma
_FULL_GAMMA_AT = 100_000  # steps


class Discounting:
    """Raises the usual gamma of the game's rewards to `final_gamma` once an episode ends before its time limit.

    At 0.99 a walker trades a fall in every few hundred steps for speed. With no falls, more only slows learning.
    """

    def __init__(self, signals: Mapping[str, RewardSignal], gammas: Tensor, final_gamma: float) -> None:
        """`gammas` has each signal's, and is changed in place."""
        self._signals, self._gammas, self._final_gamma = signals, gammas, final_gamma
        self.ends_early = False

    def note_early_end(self) -> None:
        extrinsic = self._signals.get("extrinsic")
        if not self.ends_early and extrinsic and extrinsic.gamma == _FIRST_GAMMA != self._final_gamma:
            self._gammas[list(self._signals).index("extrinsic")] = self._final_gamma
            logger.info(
                "Episodes end before Max Step, so auto moves gamma from %g to %g. To keep it, set final_gamma: %g "
                "under hyperparameters.",
                *(_FIRST_GAMMA, self._final_gamma, _FIRST_GAMMA),
            )
        self.ends_early = True


def at_age(discount: Tensor, age: float) -> Tensor:
    """Holds a large discount down while the actor is young."""
    return discount.clamp(max=_FIRST_GAMMA).lerp(discount, min(age / _FULL_GAMMA_AT, 1.0))
