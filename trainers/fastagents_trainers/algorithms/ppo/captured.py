"""The eager gradient step as a captured graph. Only the gathering of each minibatch's rows stays outside it."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.optim import Adam

from fastagents_trainers.algorithms.on_policy.batch import Inputs, RolloutBatch
from fastagents_trainers.algorithms.on_policy.update_step import (
    POLICY_LOSS,
    VALUE_LOSS,
    EagerStep,
    Rates,
    Targets,
    minibatch_losses,
)
from fastagents_trainers.devices.capture import Captured
from fastagents_trainers.networks import Actor, Critic, SharedActorCritic
from fastagents_trainers.networks.optimizer import set_rate


class CapturedStep(EagerStep):
    def __init__(self, actor: Actor, critic: Critic | SharedActorCritic, optimizer: Adam, device: torch.device) -> None:
        super().__init__(actor, critic, optimizer)
        self._epsilon, self._beta = torch.zeros((), device=device), torch.zeros((), device=device)
        self._step = Captured(self._gradient_step, device, "PPO's gradient step")

    def steps(
        self, batch: RolloutBatch, targets: Targets, rates: Rates, minibatches: Tensor
    ) -> Iterator[dict[str, Tensor]]:
        set_rate(self._optimizer, rates.learning_rate)
        self._epsilon.fill_(rates.epsilon)
        self._beta.fill_(rates.beta)
        for sequences in minibatches:
            inputs = batch.inputs(sequences)
            yield self._step(inputs, targets.of(inputs.steps, sequences), batch.sequence_length)

    def _gradient_step(self, inputs: Inputs, rows: Targets, sequence_length: int) -> dict[str, Tensor]:
        self._optimizer.zero_grad()
        outputs = self._forward(inputs, rows.critic_memory, sequence_length)
        losses = minibatch_losses(*outputs, inputs, rows, self._epsilon, self._beta)
        losses.total.backward()
        self._optimizer.step()
        return {POLICY_LOSS: losses.policy.detach(), VALUE_LOSS: losses.value.detach()}
