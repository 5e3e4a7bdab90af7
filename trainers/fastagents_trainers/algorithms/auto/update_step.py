"""One gradient step of `auto`: the critics' at every call, and the actor's and the targets' at every second."""

from math import log
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.optim import Adam

from fastagents_trainers.algorithms.auto.fused import FlatNetworks, FusedQ
from fastagents_trainers.algorithms.auto.networks import Critics
from fastagents_trainers.algorithms.auto.returns import Returns
from fastagents_trainers.algorithms.base.smoothness import PRICE_IN_ENTROPY, Pairs, action_changes
from fastagents_trainers.algorithms.off_policy.batch import ReplayBatch
from fastagents_trainers.networks import Actor, Memory, adam, flat_actions
from fastagents_trainers.networks.continuous import log_tanh_slope
from fastagents_trainers.networks.layers import joined
from fastagents_trainers.networks.optimizer import set_rate
from fastagents_trainers.signals.base import mean_of_real

TARGET_RATE = 0.07
PESSIMISM = 0.5  # where a target lies between the mean of two critics, at 0, and the lower one, at 1
WEIGHT_DECAY = 0.02  # without it the weights behind a LayerNorm grow, and a long run learns ever more slowly
ENCODER_RATE = 0.5  # of the learning rate, for convolutions, attention and the critics' LSTM

# Both kinds of exploration are measured in deviations of the value, so they do not depend on the rewards' scale.
FIRST_ENTROPY_COEFFICIENT = 0.05
TARGET_NOISE = 0.15  # the deviation of a continuous action, which the entropy coefficient is tuned to keep
FIRST_NOISE = 0.45  # with less, a new agent keeps the first gait that it finds
HALF_LIFE = 10_000  # steps of the game, in which exploration goes half way to its target
COEFFICIENT_RATE = 0.01
TEMPERATURE = 0.006  # of discrete choices
INERTIA = 0.5  # how much of its own log-probabilities a discrete policy keeps, which averages the critic's noise
MOST_ENTROPY = 0.2  # of a random choice's; where choices are nearly as good, the critic's noise would keep it higher
SHARPENING_RATE = 0.02

_MOST_SHARPENING = 3.0
_CHOICE_WEIGHT = TEMPERATURE / (1 - INERTIA)  # puts the loss of choices in the scale of values, as that of actions is
_LOG_COEFFICIENT_RANGE = (log(1e-6), 0.0)


class Minibatch(NamedTuple):
    batch: ReplayBatch
    returns: Returns
    moves_targets: bool
    turn: int | None  # the critic that the actor follows in this step, or None to leave the actor alone
    pairs: Pairs | None = None  # for smoothness


class Outcome(NamedTuple):
    statistics: Tensor
    critic_memory: Tensor | None  # after each sequence


class UpdateStep:
    """The critics train the sensors' encoders, and the actor reads the same encoding without changing it.

    Nothing here reads from the device, so a step can be captured as a graph.
    """

    def __init__(self, actor: Actor, critics: Critics, rate: float, precision: torch.dtype) -> None:
        self._actor, self._critics, self._rate = actor, critics, rate
        self._encoder = actor.network_body.observation_encoder
        device, branches = critics.mean.device, actor.spec.action_spec.discrete_branches
        self.online, self._target = (FlatNetworks(part, precision) for part in (critics.online, critics.target))
        self.online.values.grad = self._gradient = self.online.gradient.float()
        encoding = [*self._encoder.parameters(), *(critics.lstm.parameters() if critics.lstm else ())]
        self._acting = [p for p in actor.parameters() if p.requires_grad and all(p is not q for q in encoding)]
        self._actor_adam = adam(self._acting, rate, device)
        self._critic_adam = adam([self.online.values], rate, device)
        self._encoder_adam = adam(encoding, rate * ENCODER_RATE, device) if encoding else None
        self.log_coefficient = torch.full((), log(FIRST_ENTROPY_COEFFICIENT), device=device)
        self._log_noise = torch.full((), log(TARGET_NOISE), device=device)
        self.sharpening = torch.zeros((), device=device)  # the weight of a discrete policy's entropy in its loss
        self._most_entropy = torch.ones((), device=device)
        self._random_entropy = sum(map(log, branches)) or 1.0
        self.smoothness = 0.0
        self._uniform = torch.tensor([1 / size for size in branches for _ in range(size)], device=device)
        head = actor.action_model.discrete
        self._slots = head.exists.flatten().nonzero()[:, 0] if head is not None and head.uneven else None

    def optimizers(self) -> dict[str, Adam]:
        named = {"policy": self._actor_adam, "critic": self._critic_adam, "encoder": self._encoder_adam}
        return {f"Optimizer:auto_{name}_optimizer": one for name, one in named.items() if one is not None}

    def set_rate(self, rate: float) -> None:
        self._rate = rate
        for optimizer in self.optimizers().values():
            set_rate(optimizer, rate * (ENCODER_RATE if optimizer is self._encoder_adam else 1))

    def coefficients(self) -> dict[str, Tensor]:
        """Returns the weights of the actor's loss that the steps tune."""
        return {"log_entropy_coefficient": self.log_coefficient, "sharpening": self.sharpening}

    @torch.no_grad()
    def begin_update(self, gradient_steps: int, age: float) -> None:
        """Applies these steps' weight decay at once, and notes what has changed the weights since the last update.

        `age` is how many steps of the game the actor has learnt from.
        """
        youth = 0.5 ** (age / HALF_LIFE)
        self._log_noise.fill_(log(TARGET_NOISE + (FIRST_NOISE - TARGET_NOISE) * youth))
        self._most_entropy.fill_(MOST_ENTROPY + (1 - MOST_ENTROPY) * youth)
        self.online.values.mul_((1 - self._rate * WEIGHT_DECAY) ** gradient_steps)
        self.online.refresh()
        self._target.refresh()

    @property
    def trains_encoders(self) -> bool:
        return self._encoder_adam is not None

    def __call__(self, minibatch: Minibatch) -> Outcome:
        batch = minibatch.batch
        encoding, goals = self._encoder.forward(batch.obs)
        state, critic_memory = self._critic_state(encoding, batch.critic_memory, batch.length)
        with torch.no_grad():
            target = self.targets(batch, minibatch.returns, encoding, goals)
        loss, outputs = self.train_critics(batch, state, target)
        if minibatch.moves_targets:
            self.move_targets()
        if minibatch.turn is not None:
            critic, goals = self.online.networks[minibatch.turn], [goal.detach() for goal in goals]
            self.train_actor(minibatch, encoding.detach(), goals, state.detach(), critic, outputs)
        return Outcome(statistics(loss, target, batch.real), None if critic_memory is None else critic_memory.detach())

    def move_targets(self) -> None:
        self._target.values.lerp_(self.online.values, TARGET_RATE)
        self._target.refresh()

    def targets(self, batch: ReplayBatch, returns: Returns, encoding: Tensor, goals: list[Tensor]) -> Tensor:
        """Returns [rows, signals] in the critics' scale. They hold no entropy, which would pay for staying alive."""
        body, heads, critics, length = self._actor.network_body, self._actor.action_model, self._critics, batch.length
        following, following_goals = self._encoder.forward(batch.next_obs)
        features, state = body.mix(following, following_goals), following
        if body.lstm is not None and critics.lstm is not None:
            first = body.mix(encoding[::length], [goal[::length] for goal in goals])
            features = _recalled(body.lstm, first, features, batch.memory)
            recalled = _recalled(critics.lstm, encoding[::length], following, batch.critic_memory)
            state = torch.cat((following, recalled), 1)
        if heads.continuous is not None:
            mean, std = heads.continuous.forward(features)
            state = torch.cat((state, torch.addcmul(mean, std, torch.randn_like(mean)).tanh_()), 1)
        weights = None
        if heads.discrete is not None:
            weights = self._weights(heads.discrete.forward(features, batch.next_action_mask).softmax(2))
        values = [self._value(network.forward(state), weights) for network in self._target.networks]
        value = values[0]
        if len(values) > 1:
            value = torch.add(value.lerp(values[1], 0.5), (value - values[1]).abs_(), alpha=-PESSIMISM / 2)
        if length > 1:
            value = value[torch.arange(len(value), device=value.device) + returns.ahead]
        value = torch.addcmul(critics.mean, value, critics.deviation)
        return (torch.addcmul(returns.reward, returns.discount, value) - critics.mean) / critics.deviation

    def _critic_state(self, encoding: Tensor, memory: Tensor | None, length: int) -> tuple[Tensor, Tensor | None]:
        if self._critics.lstm is None:
            return encoding, None
        recalled, memory = self._critics.lstm.forward(encoding, memory, length)
        return torch.cat((encoding, recalled), 1), memory

    def train_critics(self, batch: ReplayBatch, state: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """Descends half the squared error. Returns the last critic's mean squared error and its outputs."""
        spec, to_state = self._actor.spec.action_spec, []
        with torch.no_grad():
            x = torch.cat((state, batch.continuous), 1) if spec.continuous_size else state
            weights = None
            if spec.discrete_branches:
                weights = self._centred(flat_actions(spec, batch.continuous[:, :0], batch.discrete))
            share = 1 / len(x) if batch.real is None else (batch.real / batch.real.sum())[:, None]
            for network in self.online.networks:
                outputs = network.forward(x)
                error = self._value(outputs, weights) - target
                slope = error * share
                gradient = _spread(slope, weights)
                to_state.append(network.backward(gradient, to_weights=True, to_input=state.requires_grad))
            if self._gradient is not self.online.gradient:
                self._gradient.copy_(self.online.gradient)
        if self._encoder_adam is not None:
            self._encoder_adam.zero_grad()
            state.backward(torch.stack(to_state).sum(0)[:, : state.shape[1]])
            self._encoder_adam.step()
        self._critic_adam.step()
        self.online.refresh()
        return (error * slope).sum(), outputs

    def train_actor(
        self,
        minibatch: Minibatch,
        encoding: Tensor,
        goals: list[Tensor],
        state: Tensor,
        critic: FusedQ,
        outputs: Tensor | None = None,
    ) -> None:
        """`outputs` are the critic's for this state, if they are at hand. Only a purely discrete actor uses them."""
        batch = minibatch.batch
        body, heads, critics = self._actor.network_body, self._actor.action_model, self._critics
        features, _ = body.recall(body.mix(encoding, goals), batch.memory, batch.length)
        importance = critics.deviation / critics.deviation.sum()  # of each signal in their sum
        log_probs, losses = None, []
        if heads.discrete is not None:
            log_probs = heads.discrete.forward(features, batch.action_mask).log_softmax(2)
        if heads.continuous is not None:
            mean, std = heads.continuous.forward(features)
            sample = torch.addcmul(mean, std, torch.randn_like(mean))
            action, entropy = sample.tanh(), std.log() + log_tanh_slope(sample)  # the entropy, but for a constant
            with torch.no_grad():
                outputs = critic.forward(torch.cat((state, action), 1))
                weights = None if log_probs is None else self._weights(log_probs.exp())
                gradient = _spread(importance.expand(len(state), -1), weights)
                slope = critic.backward(gradient, to_weights=False, to_input=True)[:, state.shape[1] :]
                shortfall = self._log_noise - mean_of_real(entropy.mean(1), batch.real)
                self.log_coefficient.add_(shortfall.clamp(-1, 1), alpha=COEFFICIENT_RATE)
                self.log_coefficient.clamp_(*_LOG_COEFFICIENT_RANGE)
            losses.append(-torch.addcmul(action * slope, entropy, self.log_coefficient.exp()).sum(1))
        if heads.discrete is not None and log_probs is not None:
            entropy = -(log_probs.exp() * log_probs).sum((1, 2))
            with torch.no_grad():
                outputs = critic.forward(state) if outputs is None else outputs
                excess = mean_of_real(entropy, batch.real) / self._random_entropy - self._most_entropy
                self.sharpening.add_(excess, alpha=SHARPENING_RATE).clamp_(0, _MOST_SHARPENING)
                advantages = (outputs.view(len(state), critics.signals, -1)[:, :, 1:] * importance[:, None]).sum(1)
                # A masked choice stays out, because its log-probability is hugely negative.
                wanted = torch.add(heads.discrete.by_branch(advantages) / TEMPERATURE, log_probs, alpha=INERTIA)
            losses.append((self.sharpening * entropy - (wanted.softmax(2) * log_probs).sum((1, 2))) * _CHOICE_WEIGHT)
        self._actor_adam.zero_grad()
        mean_of_real(losses[0] if len(losses) == 1 else losses[0] + losses[1], batch.real).backward()
        if minibatch.pairs is not None:
            self._price_of_changes(minibatch.pairs).backward()
        self._actor_adam.step()

    def _price_of_changes(self, pairs: Pairs) -> Tensor:
        changes = action_changes(self._actor, pairs, trains_encoder=False)
        size = self._actor.spec.action_spec.continuous_size
        price = changes[:size].sum() * self.log_coefficient.exp() + changes[size:].sum() * _CHOICE_WEIGHT
        return price * (self.smoothness * PRICE_IN_ENTROPY)

    def _weights(self, probabilities: Tensor) -> Tensor:
        """Returns `_centred` for a policy's probabilities, [rows, branches, widest]."""
        flat = probabilities.flatten(1)
        return self._centred(flat if self._slots is None else flat.index_select(1, self._slots))

    def _centred(self, probabilities: Tensor) -> Tensor:
        """Returns what each output of a signal counts for: 1 for the value, and advantages relative to their mean."""
        return nn.functional.pad(probabilities - self._uniform, (1, 0), value=1.0)

    def _value(self, outputs: Tensor, weights: Tensor | None) -> Tensor:
        if weights is None:
            return outputs
        return (outputs.view(len(outputs), self._critics.signals, -1) * weights[:, None]).sum(2)


def statistics(loss: Tensor, target: Tensor, real: Tensor | None) -> Tensor:
    """Returns the value loss, then for each signal the targets' mean and mean square in the critics' scale."""
    moments = torch.cat((target, target.square()), 1)
    return torch.cat((loss[None], moments.mean(0) if real is None else real @ moments / real.sum()))


def _spread(slope: Tensor, weights: Tensor | None) -> Tensor:
    """Turns a gradient of the values, [rows, signals], into that of a network's outputs."""
    return slope if weights is None else (slope[:, :, None] * weights[:, None]).flatten(1)


def _recalled(lstm: Memory, first: Tensor, following: Tensor, memory: Tensor | None) -> Tensor:
    """Returns the LSTM's output at each next observation. `memory` is from before each sequence's first step."""
    whole = joined((first[:, None], following.unflatten(0, (len(first), -1))))
    outputs, _ = lstm.forward(whole.flatten(0, 1), memory, whole.shape[1])
    return outputs.view(*whole.shape[:2], -1)[:, 1:].flatten(0, 1)
