"""How far ahead `auto` looks."""

import logging
from collections.abc import Mapping

import torch
from torch import Tensor

from fastagents_trainers.algorithms.auto.settings import USUAL_GAMMA
from fastagents_trainers.signals.base import RewardSignal

logger = logging.getLogger(__name__)

_FULL_GAMMA_AT = 100_000  # steps


class Discounting:
    """Raises the usual gamma of the game's rewards to `final_gamma` once an episode ends before its time limit.

    At 0.99 a walker trades a fall in every few hundred steps for speed. With no falls, more only slows learning.
    """

    def __init__(self, signals: Mapping[str, RewardSignal], final_gamma: float, device: torch.device) -> None:
        moves = [name == "extrinsic" and signal.gamma == USUAL_GAMMA for name, signal in signals.items()]
        self._factors = torch.tensor([final_gamma / USUAL_GAMMA if one else 1.0 for one in moves], device=device)
        self._final_gamma = final_gamma if any(moves) else USUAL_GAMMA
        self.ends_early = False

    def note_early_end(self) -> None:
        if not self.ends_early and self._final_gamma != USUAL_GAMMA:
            logger.info(
                "Episodes end before Max Step, so auto moves gamma from %g to %g. To stay at %g, write "
                "trainer_type: auto in the config, with final_gamma: %g under hyperparameters.",
                *(USUAL_GAMMA, self._final_gamma, USUAL_GAMMA, USUAL_GAMMA),
            )
        self.ends_early = True

    def in_force(self, discount: Tensor, age: float) -> Tensor:
        """Takes the signals' own discounts, [..., signals]. A large one is held down while the actor is young."""
        if self.ends_early:
            discount = discount * self._factors
        return discount.clamp(max=USUAL_GAMMA).lerp(discount, min(age / _FULL_GAMMA_AT, 1.0))
