"""One gradient step of `auto`: the critics' at every call, and the actor's and the targets' at every second."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim import Adam

from fastagents_trainers.algorithms.auto.fused import FlatNetworks, Readout
from fastagents_trainers.algorithms.auto.networks import Critics
from fastagents_trainers.algorithms.auto.policy import Policy
from fastagents_trainers.algorithms.auto.returns import Returns
from fastagents_trainers.algorithms.base.smoothness import Pairs
from fastagents_trainers.algorithms.off_policy.batch import ReplayBatch
from fastagents_trainers.networks import Actor, Memory, adam, flat_actions
from fastagents_trainers.networks.layers import joined
from fastagents_trainers.networks.optimizer import set_rate

TARGET_RATE = 0.07
PESSIMISM = 0.5  # where a target lies between the mean of two critics, at 0, and the lower one, at 1
WEIGHT_DECAY = 0.02  # without it the weights behind a LayerNorm grow, and a long run learns ever more slowly
ENCODER_RATE = 0.5  # of the learning rate, for convolutions, attention and the critics' LSTM


class Minibatch(NamedTuple):
    batch: ReplayBatch
    returns: Returns
    moves_targets: bool
    turn: int | None  # the critic that the actor follows in this step, or None to leave the actor alone
    pairs: Pairs | None = None  # for smoothness


class Outcome(NamedTuple):
    statistics: Tensor
    critic_memory: Tensor | None  # after each sequence


class Fit(NamedTuple):
    """Describes the critics before a step. The first two are of the last critic."""

    outputs: Tensor
    error: Tensor  # [rows, signals]
    by_input: list[Tensor]  # each critic's gradient, if it was asked for


class UpdateStep:
    """The critics train the sensors' encoders, and the actor reads the same encoding without changing it.

    Nothing here reads from the device, so a step can be captured as a graph.
    """

    def __init__(self, actor: Actor, critics: Critics, rate: float, precision: torch.dtype) -> None:
        self._actor, self._critics, self.rate = actor, critics, rate
        self._encoder = actor.network_body.observation_encoder
        device = critics.mean.device
        self.online, self._target = (FlatNetworks(part, precision) for part in (critics.online, critics.target))
        self.online.values.grad = self._gradient = self.online.gradient.float()
        encoding = [*self._encoder.parameters(), *(critics.lstm.parameters() if critics.lstm else ())]
        acting = [p for p in actor.parameters() if p.requires_grad and all(p is not q for q in encoding)]
        self.actor_adam = adam(acting, rate, device)
        self.critic_adam = adam([self.online.values], rate, device)
        self._encoder_adam = adam(encoding, rate * ENCODER_RATE, device) if encoding else None
        self._readout = Readout(actor.spec.action_spec.discrete_branches, critics.signals, device)
        self.policy = Policy(actor, self._readout, critics.signals, device)

    def optimizers(self) -> dict[str, Adam]:
        named = {"policy": self.actor_adam, "critic": self.critic_adam, "encoder": self._encoder_adam}
        return {f"Optimizer:auto_{name}_optimizer": one for name, one in named.items() if one is not None}

    def set_rate(self, rate: float) -> None:
        self.rate = rate
        for optimizer in self.optimizers().values():
            set_rate(optimizer, rate * (ENCODER_RATE if optimizer is self._encoder_adam else 1))

    @torch.no_grad()
    def begin_update(self, gradient_steps: int) -> None:
        """Applies these steps' weight decay at once, and notes what has changed the weights since the last update."""
        self.online.values.mul_((1 - self.rate * WEIGHT_DECAY) ** gradient_steps)
        self.online.refresh()
        self._target.refresh()

    def __call__(self, minibatch: Minibatch) -> Outcome:
        batch, lstm = minibatch.batch, self._critics.lstm
        encoding, goals = self._encoder.forward(batch.obs)
        state, critic_memory = encoding, None
        if lstm is not None:
            recalled, critic_memory = lstm.forward(encoding, batch.critic_memory, batch.length)
            state = torch.cat((encoding, recalled), 1)
        with torch.no_grad():
            target = self._targets(batch, minibatch.returns, encoding, goals)
            fit = self.fit_critics(*self.as_played(batch, state), target, batch.real, to_input=state.requires_grad)
            self._gradient.copy_(self.online.gradient)
            self.critic_adam.step()
            self.online.refresh()
        if self._encoder_adam is not None:
            self._encoder_adam.zero_grad()
            state.backward(torch.stack(fit.by_input).sum(0)[:, : state.shape[1]])
            self._encoder_adam.step()
        if minibatch.moves_targets:
            self.move_targets()
        if minibatch.turn is not None:
            body, critic = self._actor.network_body, self.online.networks[minibatch.turn]
            features = body.mix(encoding.detach(), [goal.detach() for goal in goals])
            outputs = self.policy.outputs(body.recall(features, batch.memory, batch.length)[0])
            with torch.no_grad():
                gradient = self.policy.gradient(outputs, batch.action_mask, batch.real, state, critic, fit.outputs)
            self.actor_adam.zero_grad()
            outputs.backward(gradient)
            if minibatch.pairs is not None:
                self.policy.price_of_changes(minibatch.pairs).backward()
            self.actor_adam.step()
        seen = statistics(fit.error, target, batch.real)
        return Outcome(seen, None if critic_memory is None else critic_memory.detach())

    def as_played(self, batch: ReplayBatch, state: Tensor) -> tuple[Tensor, Tensor | None]:
        """Returns the critics' input and the `Readout`'s weights for the actions that were taken."""
        spec = self._actor.spec.action_spec
        x = torch.cat((state, batch.continuous), 1) if spec.continuous_size else state
        if not spec.discrete_branches:
            return x, None
        return x, self._readout.weights(flat_actions(spec, batch.continuous[:, :0], batch.discrete))

    def scaled(self, returns: Returns) -> Tensor:
        """Returns the part of the targets that is not `discount` * `next_values`, in the critics' scale."""
        return torch.addcmul(returns.reward, returns.discount - 1, self._critics.mean).div_(self._critics.deviation)

    def next_values(self, outputs: Tensor, mask: Tensor, state: Tensor) -> Tensor:
        """Returns [rows, signals] for the actor's `outputs`, with no entropy, which would pay for staying alive."""
        x, weights = self.policy.play(outputs, mask, state)
        values = [self._readout.value(network.forward(x), weights) for network in self._target.networks]
        if len(values) == 1:
            return values[0]
        return torch.maximum(*values).lerp_(torch.minimum(*values), (1 + PESSIMISM) / 2)

    def fit_critics(
        self, x: Tensor, weights: Tensor | None, target: Tensor, real: Tensor | None = None, *, to_input: bool = False
    ) -> Fit:
        """Leaves the gradient of half the mean squared error in `online`."""
        share, by_input = 1 / len(x) if real is None else (real / real.sum())[:, None], []
        for network in self.online.networks:
            outputs = network.forward(x)
            error = self._readout.value(outputs, weights) - target
            gradient = self._readout.spread(error * share, weights)
            by_input.append(network.backward(gradient, to_weights=True, to_input=to_input))
        return Fit(outputs, error, by_input if to_input else [])

    def move_targets(self) -> None:
        self._target.values.lerp_(self.online.values, TARGET_RATE)
        self._target.refresh()

    def _targets(self, batch: ReplayBatch, returns: Returns, encoding: Tensor, goals: list[Tensor]) -> Tensor:
        body, lstm, length = self._actor.network_body, self._critics.lstm, batch.length
        following, following_goals = self._encoder.forward(batch.next_obs)
        features, state = body.mix(following, following_goals), following
        if body.lstm is not None and lstm is not None:
            first = body.mix(encoding[::length], [goal[::length] for goal in goals])
            features = _recalled(body.lstm, first, features, batch.memory)
            state = torch.cat((following, _recalled(lstm, encoding[::length], following, batch.critic_memory)), 1)
        value = self.next_values(self.policy.outputs(features), batch.next_action_mask, state)
        if length > 1:
            value = value[torch.arange(len(value), device=value.device) + returns.ahead]
        return self.scaled(returns).addcmul_(returns.discount, value)


def statistics(error: Tensor, target: Tensor, real: Tensor | None) -> Tensor:
    """Returns the value loss, then for each signal the targets' mean and mean square in the critics' scale."""
    columns = torch.cat((error.square().sum(1, keepdim=True), target, target.square()), 1)
    return columns.mean(0) if real is None else real @ columns / real.sum()


def _recalled(lstm: Memory, first: Tensor, following: Tensor, memory: Tensor | None) -> Tensor:
    """Returns the LSTM's output at each next observation. `memory` is from before each sequence's first step."""
    whole = joined((first[:, None], following.unflatten(0, (len(first), -1))))
    outputs, _ = lstm.forward(whole.flatten(0, 1), memory, whole.shape[1])
    return outputs.view(*whole.shape[:2], -1)[:, 1:].flatten(0, 1)
