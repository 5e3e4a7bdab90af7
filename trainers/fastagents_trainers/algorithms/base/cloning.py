"""Implements behavioural cloning: supervised steps that pull the actor towards the demonstrations."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fastagents_comms.specs import Demonstrations
from fastagents_trainers.algorithms.base.schedules import LEARNING_RATE_FLOOR, scheduled
from fastagents_trainers.devices.capture import Captured
from fastagents_trainers.networks import Actor, adam, restore_adam
from fastagents_trainers.networks.discrete import EPSILON
from fastagents_trainers.networks.optimizer import set_rate
from fastagents_trainers.settings import TrainerSettings
from fastagents_trainers.signals.base import mean_of_real
from fastagents_trainers.signals.experts import DemosByPath, ExpertRows, find_demonstrations

DEFAULT_EPOCHS = 3  # not the trainer's num_epoch, as in ML-Agents
LOSS_TAG = "Losses/Pretraining Loss"


def split_into_pieces(recorded: Demonstrations, length: int) -> NDArray[np.int64]:
    """Returns row numbers as [pieces, length]. Each episode starts a piece, and its last is padded with -1."""
    rows = np.arange(len(recorded.record))
    starts_episode = np.concatenate(([True], recorded.done[:-1] | (np.diff(recorded.record) != 1)))
    place = (rows - np.maximum.accumulate(rows * starts_episode)) % length
    piece = np.cumsum(place == 0) - 1
    pieces = np.full((piece[-1] + 1, length), -1, np.int64)
    pieces[piece, place] = rows
    return pieces


class Cloning:
    """Trains `actor` with an Adam of its own. `action_scale` is the policy's action for which Unity gets 1."""

    def __init__(
        self, actor: Actor, settings: TrainerSettings, demos: DemosByPath, device: torch.device, action_scale: float
    ) -> None:
        options, network = settings.behavioral_cloning, settings.network_settings
        if options is None:
            raise ValueError("These settings have no behavioral_cloning.")
        recorded = find_demonstrations(actor.spec, demos, options.demo_path)
        length = 1 if network.memory is None else network.memory.sequence_length
        self._actor = actor
        self._deterministic = network.deterministic
        self._experts = ExpertRows(recorded, device, action_scale)
        self._pieces = torch.as_tensor(split_into_pieces(recorded, length), device=device)

        batch_size = options.batch_size or settings.hyperparameters.batch_size
        self._batch_pieces = min(max(batch_size // length, 1), len(self._pieces))
        self._batches = len(self._pieces) // self._batch_pieces
        if limit := options.samples_per_update // (self._batch_pieces * length):
            self._batches = min(self._batches, limit)
        self._epochs = options.num_epoch or DEFAULT_EPOCHS

        self._first_rate = settings.hyperparameters.learning_rate * options.strength
        self._last_step = options.steps
        self._previous_step = 0
        self.optimizer = adam(actor.parameters(), self._first_rate, device)
        self._step = Captured(self._gradient_step, device, "Cloning's gradient step")

    def update(self, step: int) -> dict[str, float]:
        """Runs all epochs. As in ML-Agents, their rate is the one scheduled for the previous call's step."""
        rate = self._first_rate
        if self._last_step:
            rate = scheduled("linear", rate, LEARNING_RATE_FLOOR, self._previous_step, self._last_step)
        self._previous_step = step
        if rate <= LEARNING_RATE_FLOOR:
            return {LOSS_TAG: 0.0}
        set_rate(self.optimizer, rate)

        # The trainer may rely on its gradient tensors staying the same ones, as a captured CUDA graph does.
        gradients = [(parameter, parameter.grad) for parameter in self._actor.parameters()]
        losses = [self._step(pieces) for pieces in self._minibatches()]
        for parameter, gradient in gradients:
            parameter.grad = gradient
        return {LOSS_TAG: torch.stack(losses).mean().item()}

    def extra_state(self) -> dict[str, Any]:
        """Returns what a resume needs beyond the actor. It loads with `weights_only=True`."""
        return {"optimizer": self.optimizer.state_dict(), "previous_step": int(self._previous_step)}

    def load_extra_state(self, state: Mapping[str, Any]) -> None:
        if "optimizer" in state:
            restore_adam(self.optimizer, state["optimizer"])
        self._previous_step = state.get("previous_step", self._previous_step)

    def _minibatches(self) -> Iterator[Tensor]:
        for _ in range(self._epochs):
            order = torch.randperm(len(self._pieces), device=self._pieces.device)
            yield from self._pieces[order[: self._batches * self._batch_pieces]].split(self._batch_pieces)

    def _gradient_step(self, pieces: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        loss = self._loss(pieces)
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def _loss(self, pieces: Tensor) -> Tensor:
        """Returns the cloning loss. Every piece starts from zero memory, and no action is masked."""
        rows, length = pieces.flatten(), pieces.shape[1]
        shown = self._experts.take(rows)  # padding reads the last row, and is left out of the mean
        encoding, _ = self._actor.network_body.forward(shown.obs, None, None, length)
        errors = []
        if (gaussian := self._actor.action_model.continuous) is not None:
            mean, std = gaussian.forward(encoding)
            sample = mean if self._deterministic else torch.addcmul(mean, std, torch.randn_like(mean))
            errors.append((gaussian.action(sample) - shown.continuous).square().mean(1))
        if (branches := self._actor.action_model.discrete) is not None:
            chosen = branches.forward(encoding, None).softmax(2).gather(2, shown.discrete[:, :, None])
            errors.append(-(chosen + EPSILON).log().mean((1, 2)))
        return mean_of_real(torch.stack(errors).sum(0), (rows >= 0).float() if length > 1 else None)
