"""Defines the SAC trainer: its networks, its checkpoint, and the choice of gradient step."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Adam

from fastagents_comms.specs import BehaviorSpec
from fastagents_trainers.algorithms.base.trainer import Report, Setup
from fastagents_trainers.algorithms.off_policy.batch import ReplayBatch
from fastagents_trainers.algorithms.off_policy.minibatches import Minibatches
from fastagents_trainers.algorithms.off_policy.trainer import OffPolicyTrainer
from fastagents_trainers.algorithms.sac.fused import FusedStep
from fastagents_trainers.algorithms.sac.losses import Networks
from fastagents_trainers.algorithms.sac.networks import EntropyCoefficients, TwinQ
from fastagents_trainers.algorithms.sac.settings import SACHyperparameters
from fastagents_trainers.algorithms.sac.update_step import Optimizers, gradient_step
from fastagents_trainers.devices.capture import Captured
from fastagents_trainers.fused import can_fuse
from fastagents_trainers.networks import Actor, Critic, adam
from fastagents_trainers.networks.optimizer import set_rate
from fastagents_trainers.settings import NetworkSettings

_LOSSES = ("Losses/Policy Loss", "Losses/Value Loss", "Losses/Q1 Loss", "Losses/Q2 Loss")


class SACTrainer(OffPolicyTrainer):
    repeats_interrupted = True
    critics_with_memory = 3
    hyper: SACHyperparameters

    def __init__(self, setup: Setup) -> None:
        spec, settings, device = setup.spec, setup.settings, setup.device
        assert isinstance(settings.hyperparameters, SACHyperparameters)
        self.hyper = settings.hyperparameters
        network, names = settings.network_settings, list(settings.reward_signals)
        super().__init__(setup, self.make_actor(spec, network), settings)
        self.fuses = can_fuse(self.actor.network_body, device)
        self.networks = networks = Networks(
            actor=self.actor,
            q=TwinQ(spec, network, names).to(device),
            value=Critic(spec, network, names).to(device),
            target=Critic(spec, network, names).to(device),
            log_alpha=EntropyCoefficients(spec.action_spec, self.hyper.init_entcoef).to(device),
        )
        networks.target.load_state_dict(networks.value.state_dict())
        trained = (self.actor, nn.ModuleList([networks.q, networks.value]), networks.log_alpha)
        self.optimizers = Optimizers(*(adam(part.parameters(), self.hyper.learning_rate, device) for part in trained))
        self._rate = self.hyper.learning_rate
        self._fused: FusedStep | None = None
        self._step = self._new_step()

    @staticmethod
    def make_actor(spec: BehaviorSpec, network: NetworkSettings) -> Actor:
        return Actor(spec, network, squashed=True)

    def start(self, step: int, resumed_from: Path | None) -> None:
        """A run that only takes its first weights from another explores as its own `init_entcoef` says."""
        if resumed_from is None:
            self.networks.log_alpha.reset()
        super().start(step, resumed_from)

    def prepare(self, step: int, learning_rate: float) -> None:
        networks = self.networks
        self.share_normalizers(networks.q.q1_network, networks.q.q2_network, networks.value, networks.target)
        self._rate = learning_rate
        for optimizer in self.optimizers:
            set_rate(optimizer, learning_rate)

    def learn(self, minibatches: Minibatches, noise: Tensor | None = None) -> Tensor:
        noise = torch.randn_like(minibatches.batch.continuous) if noise is None else noise
        if self.fuses:
            self._fused = self._fused or FusedStep(self.networks, self.optimizers, self.sequences, self.smoothness)
            return self._fused.steps(minibatches, noise, self._rate, self.hyper.tau)
        statistics, critic_memory = self._step(minibatches.batch, minibatches.reward, minibatches.discount, noise)
        if critic_memory is not None:
            finite = critic_memory.nan_to_num(0, 0, 0)  # undoing an update leaves the buffer as it is
            self.buffer.store_critic_memory(minibatches.rows, finite)
        return statistics

    def report(self, means: list[float]) -> Report:
        tags = (*_LOSSES, *(f"Policy/{name.capitalize()} Value" for name in self.signals))
        coefficients = {
            f"Policy/{kind.capitalize()} Entropy Coeff": [log_alpha.exp().mean().item()]
            for kind, log_alpha in self.networks.log_alpha.named_parameters()
            if len(log_alpha)
        }
        return {tag: [mean] for tag, mean in zip(tags, means, strict=True)} | coefficients

    def modules(self) -> dict[str, nn.Module | Adam]:
        return {
            "Policy": self.actor,
            "Optimizer:q_network": self.networks.q,
            "Optimizer:value_network": self.networks.value,
            "Optimizer:target_network": self.networks.target,
            "Optimizer:policy_optimizer": self.optimizers.policy,
            "Optimizer:value_optimizer": self.optimizers.value,
            "Optimizer:entropy_optimizer": self.optimizers.entropy,
            **self.signal_modules(),
        }

    def extra_state(self) -> dict[str, Any]:
        return super().extra_state() | {"log_alpha": dict(self.networks.log_alpha.state_dict())}

    def load_extra_state(self, state: Mapping[str, Any]) -> None:
        super().load_extra_state(state)
        self._fused, self._step = None, self._new_step()  # loading has replaced the Adams' moments
        for kind, ours in self.networks.log_alpha.state_dict().items():
            saved = state.get("log_alpha", {}).get(kind)
            if saved is not None and saved.shape == ours.shape:
                ours.copy_(saved)

    def _new_step(self) -> Captured[tuple[Tensor, Tensor | None]]:
        def step(batch: ReplayBatch, *columns: Tensor) -> tuple[Tensor, Tensor | None]:
            return gradient_step(self.networks, self.optimizers, self.hyper.tau, self.smoothness, batch, *columns)

        return Captured(step, self.setup.device, "SAC's gradient step")
