"""Defines the DQN trainer: its networks, its exploration, and the choice of gradient step."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Adam

from fastagents_comms.specs import BehaviorSpec
from fastagents_trainers.algorithms.base.schedules import scheduled
from fastagents_trainers.algorithms.base.trainer import Report, Setup
from fastagents_trainers.algorithms.dqn.fused import FusedStep
from fastagents_trainers.algorithms.dqn.losses import loss
from fastagents_trainers.algorithms.dqn.networks import QActor
from fastagents_trainers.algorithms.dqn.settings import DQNHyperparameters
from fastagents_trainers.algorithms.off_policy.batch import ReplayBatch
from fastagents_trainers.algorithms.off_policy.minibatches import Minibatches
from fastagents_trainers.algorithms.off_policy.target import soft_update
from fastagents_trainers.algorithms.off_policy.trainer import OffPolicyTrainer
from fastagents_trainers.devices.capture import Captured, device_scalar
from fastagents_trainers.fused import can_fuse
from fastagents_trainers.networks import Actor, adam
from fastagents_trainers.networks.optimizer import set_rate
from fastagents_trainers.settings import NetworkSettings, TrainerSettings


class DQNTrainer(OffPolicyTrainer):
    live_hyperparameters = (
        *OffPolicyTrainer.live_hyperparameters,
        *("exploration_schedule", "exploration_initial_eps", "exploration_final_eps", "target_update_interval", "tau"),
    )
    actor: QActor
    hyper: DQNHyperparameters

    def __init__(self, setup: Setup) -> None:
        spec, settings, device = setup.spec, setup.settings, setup.device
        assert isinstance(settings.hyperparameters, DQNHyperparameters)
        self.hyper = settings.hyperparameters
        network, names = settings.network_settings, list(settings.reward_signals)
        super().__init__(setup, QActor(spec, network, names), _with_gamma(settings, self.hyper.gamma))
        self.fuses = can_fuse(self.actor.network_body, device) and len(names) == 1
        self.target = QActor(spec, network, names).to(device)
        self.target.load_state_dict(self.actor.state_dict())
        self.optimizer = adam(self.actor.parameters(), self.hyper.learning_rate, device)
        self._fused: FusedStep | None = None
        self._step = self._new_step()
        self._explore(0)

    @staticmethod
    def make_actor(spec: BehaviorSpec, network: NetworkSettings) -> Actor:
        return QActor(spec, network, [])

    def start(self, step: int, resumed_from: Path | None) -> None:
        self._explore(step)
        if resumed_from is None:  # the first weights may be from a checkpoint that has no target
            self.target.load_state_dict(self.actor.state_dict())
        super().start(step, resumed_from)

    def prepare(self, step: int, learning_rate: float) -> None:
        self.share_normalizers(self.target)
        set_rate(self.optimizer, learning_rate)
        self._explore(step)

    def learn(self, minibatches: Minibatches) -> Tensor:
        taus = [self._tau(number) for number in minibatches.numbers]
        if self.fuses:
            self._fused = self._fused or FusedStep(self.actor, self.target, self.optimizer, self.sequences)
            return self._fused.steps(minibatches, self.optimizer.param_groups[0]["lr"], taus)
        (tau,) = taus
        return self._step(
            minibatches.batch, minibatches.reward, minibatches.discount, device_scalar(tau, self.setup.device)
        )

    def _new_step(self) -> Captured[Tensor]:
        return Captured(self._gradient_step, self.setup.device, "DQN's gradient step")

    def _gradient_step(self, batch: ReplayBatch, reward: Tensor, discount: Tensor, tau: float | Tensor) -> Tensor:
        error, mean_values = loss(self.actor, self.target, batch, reward, discount)
        self.optimizer.zero_grad()
        error.backward()
        self.optimizer.step()
        soft_update(self.target, self.actor, tau)
        return torch.cat((error.detach()[None], mean_values))

    def report(self, means: list[float]) -> Report:
        tags = ("Losses/Value Loss", *(f"Policy/{name.capitalize()} Value" for name in self.signals))
        exploration = {"Policy/Exploration Rate": [self.actor.head.exploration.item()]}
        return {tag: [mean] for tag, mean in zip(tags, means, strict=True)} | exploration

    def modules(self) -> dict[str, nn.Module | Adam]:
        return {
            "Policy": self.actor,
            "Optimizer:target_network": self.target,
            "Optimizer:q_optimizer": self.optimizer,
            **self.signal_modules(),
        }

    def load_extra_state(self, state: Mapping[str, Any]) -> None:
        super().load_extra_state(state)
        self._fused, self._step = None, self._new_step()  # loading has replaced the Adam's moments

    def _explore(self, step: int) -> None:
        hyper, end = self.hyper, self.setup.settings.max_steps
        first, last = hyper.exploration_initial_eps, hyper.exploration_final_eps
        self.actor.head.exploration.fill_(scheduled(hyper.exploration_schedule, first, last, step, end))

    def _tau(self, number: int) -> float:
        """The target becomes an exact copy at the gradient step that completes each `target_update_interval`."""
        steps, interval = self.hyper.steps_per_update, self.hyper.target_update_interval
        return 1.0 if number * steps // interval > (number - 1) * steps // interval else self.hyper.tau


def _with_gamma(settings: TrainerSettings, gamma: float) -> TrainerSettings:
    """Applies the gamma of `hyperparameters` to the extrinsic signal, unless it is the default."""
    signals = settings.reward_signals
    if gamma == DQNHyperparameters().gamma or "extrinsic" not in signals:
        return settings
    return replace(settings, reward_signals=signals | {"extrinsic": replace(signals["extrinsic"], gamma=gamma)})
