"""The loss of `auto`'s actor, as its derivative by the outputs of the heads."""

from math import log

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fastagents_trainers.algorithms.auto.fused import FusedQ, Readout
from fastagents_trainers.algorithms.base.smoothness import PRICE_IN_ENTROPY, Pairs, action_changes
from fastagents_trainers.networks import Actor
from fastagents_trainers.networks.continuous import LOG_STD_RANGE, log_tanh_slope
from fastagents_trainers.networks.layers import joined
from fastagents_trainers.signals.base import mean_of_real

# Both kinds of exploration are measured in deviations of the value, so they do not depend on the rewards' scale.
FIRST_ENTROPY_COEFFICIENT = 0.05
FIRST_NOISE = 0.45  # the deviation of a continuous action; with less, a new agent keeps the first gait that it finds
USUAL_NOISE = 0.15
HALF_LIFE = 10_000  # steps of the game, in which exploration goes half way from the first to the usual
USUAL_NOISE_UNTIL = 40_000  # steps of one lesson; an agent that stays so shaky only learns what is safe to do shakily
NOISE_FALL = 0.7  # the power of those steps
LEAST_NOISE = 0.06
COEFFICIENT_RATE = 0.01
TEMPERATURE = 0.006  # of discrete choices
INERTIA = 0.5  # how much of its own log-probabilities a discrete policy keeps, which averages the critic's noise
MOST_ENTROPY = 0.2  # of a random choice's; where choices are nearly as good, the critic's noise would keep it higher
SHARPENING_RATE = 0.02

_MOST_SHARPENING = 3.0
_CHOICE_WEIGHT = TEMPERATURE / (1 - INERTIA)  # puts the loss of choices in the scale of values, as that of actions is
_LOG_COEFFICIENT_RANGE = (log(1e-6), 0.0)


class Policy:
    """Works on the outputs of `heads` side by side: the means, the log-deviations and the logits.

    Continuous actions climb the critic's value. Discrete choices move toward a softmax of its advantages.
    """

    def __init__(self, actor: Actor, readout: Readout, signals: int, device: torch.device) -> None:
        self._actor, self._readout = actor, readout
        gaussian, self._branches = actor.action_model.continuous, actor.action_model.discrete
        self.heads: list[nn.Linear] = []
        if gaussian is not None:
            assert isinstance(gaussian.log_sigma, nn.Linear)
            self.heads += [gaussian.mu, gaussian.log_sigma]
        self.heads += self._branches.layers if self._branches else []
        size, branches = actor.spec.action_spec.continuous_size, actor.spec.action_spec.discrete_branches
        self._size, self._widths = size, [size, size, sum(branches)]
        self._random_entropy = sum(map(log, branches)) or 1.0
        self.log_coefficient = torch.full((), log(FIRST_ENTROPY_COEFFICIENT), device=device)
        self.sharpening = torch.zeros((), device=device)  # the weight of a discrete policy's entropy in its loss
        self.smoothness = 0.0
        self._log_noise = torch.full((), log(USUAL_NOISE), device=device)
        self._most_entropy = torch.ones((), device=device)
        self._importance = torch.ones(1, signals, device=device)  # of each signal in their sum

    def coefficients(self) -> dict[str, Tensor]:
        """Returns the weights of the loss that the steps tune."""
        return {"log_entropy_coefficient": self.log_coefficient, "sharpening": self.sharpening}

    def begin_update(self, age: float, practice: float, value_deviations: Tensor) -> None:
        """`age` is how many steps of the game the actor has learnt from, and `practice` how many of this lesson."""
        youth = 0.5 ** (age / HALF_LIFE)
        settled = max(USUAL_NOISE / max(practice / USUAL_NOISE_UNTIL, 1) ** NOISE_FALL, LEAST_NOISE)
        self._log_noise.fill_(log(settled + (FIRST_NOISE - USUAL_NOISE) * youth))  # the coefficient is tuned to keep it
        self._most_entropy.fill_(MOST_ENTROPY + (1 - MOST_ENTROPY) * youth)
        self._importance.copy_(value_deviations / value_deviations.sum())

    def outputs(self, features: Tensor) -> Tensor:
        weight, bias = joined([head.weight for head in self.heads], 0), joined([head.bias for head in self.heads], 0)
        return F.linear(features, weight, bias)

    def play(self, outputs: Tensor, mask: Tensor, state: Tensor) -> tuple[Tensor, Tensor | None]:
        """Returns a critic's input with a drawn action, and the `Readout`'s weights for the expected choice."""
        mean, log_std, logits = outputs.split_with_sizes(self._widths, 1)
        if self._size:
            sample = torch.addcmul(mean, log_std.clamp(*LOG_STD_RANGE).exp_(), torch.randn_like(mean))
            state = torch.cat((state, sample.tanh_()), 1)
        if self._branches is None:
            return state, None
        return state, self._readout.weights(self._branches.side_by_side(self._branches.masked(logits, mask).softmax(2)))

    def gradient(
        self, outputs: Tensor, mask: Tensor, real: Tensor | None, state: Tensor, critic: FusedQ, judged: Tensor
    ) -> Tensor:
        """Also tunes the `coefficients`. `judged` is the critic's output for these rows as they were played."""
        mean, log_std, logits = outputs.split_with_sizes(self._widths, 1)
        parts, log_probs, weights = list[Tensor](), None, None
        if self._branches is not None:
            log_probs = self._branches.masked(logits, mask).log_softmax(2)
            weights = self._readout.weights(self._branches.side_by_side(log_probs.exp())) if self._size else None
        if self._size:
            parts, judged = self._of_actions(mean, log_std, real, state, critic, weights)
        if log_probs is not None:
            parts.append(self._of_choices(log_probs, real, judged).mul_(mask))
        return joined(parts).mul_(1 / len(outputs) if real is None else (real / real.sum())[:, None])

    def price_of_changes(self, pairs: Pairs) -> Tensor:
        """Returns the part of the loss that smoothness adds, for autograd."""
        changes = action_changes(self._actor, pairs, trains_encoder=False)
        price = changes[: self._size].sum() * self.log_coefficient.exp() + changes[self._size :].sum() * _CHOICE_WEIGHT
        return price * (self.smoothness * PRICE_IN_ENTROPY)

    def _of_actions(
        self, mean: Tensor, raw: Tensor, real: Tensor | None, state: Tensor, critic: FusedQ, weights: Tensor | None
    ) -> tuple[list[Tensor], Tensor]:
        """Differentiates -(value + coefficient * entropy). Also returns the critic's output for the drawn actions."""
        log_std = raw.clamp(*LOG_STD_RANGE)
        offset = log_std.exp().mul_(torch.randn_like(mean))
        sample = mean + offset
        action, log_slope = sample.tanh(), log_tanh_slope(sample)
        judged = critic.forward(torch.cat((state, action), 1))
        by_value = self._readout.spread(self._importance.expand(len(state), -1), weights)
        by_action = critic.backward(by_value, to_weights=False, to_input=True)[:, state.shape[1] :]
        shortfall = self._log_noise - mean_of_real(log_std + log_slope, real)  # of the entropy, but for a constant
        self.log_coefficient.add_(shortfall.clamp_(-1, 1), alpha=COEFFICIENT_RATE).clamp_(*_LOG_COEFFICIENT_RANGE)
        coefficient = self.log_coefficient.exp()
        by_sample = log_slope.exp_().mul_(by_action).neg_().addcmul_(action, coefficient, value=2)
        return [by_sample, offset.mul_(by_sample).sub_(coefficient).mul_(log_std == raw)], judged

    def _of_choices(self, log_probs: Tensor, real: Tensor | None, judged: Tensor) -> Tensor:
        """Differentiates the cross-entropy to the wanted policy, plus `sharpening` * entropy."""
        assert self._branches is not None
        probs = log_probs.exp()
        terms = probs * log_probs
        certainty = terms.sum(2, keepdim=True)  # minus each branch's entropy
        excess = mean_of_real(certainty, real) * (-probs.shape[1] / self._random_entropy) - self._most_entropy
        self.sharpening.add_(excess, alpha=SHARPENING_RATE).clamp_(0, _MOST_SHARPENING)
        advantages = self._branches.by_branch(self._readout.advantages(judged, self._importance))
        # A masked choice stays out, because its log-probability is hugely negative.
        wanted = (log_probs * INERTIA).add_(advantages, alpha=1 / TEMPERATURE).softmax(2)
        terms.addcmul_(probs, certainty, value=-1)
        by_logits = probs.sub_(wanted).addcmul_(terms, self.sharpening, value=-1)
        return self._branches.side_by_side(by_logits).mul_(_CHOICE_WEIGHT)
