"""GAIL (Ho and Ermon, 2016) rewards a row by how much it looks like a demonstration."""

import torch
from torch import Tensor, nn

from fastagents_comms.specs import BehaviorSpec
from fastagents_trainers.networks import as_float, dense, flat_actions, flat_size, xavier
from fastagents_trainers.settings import GAILSettings
from fastagents_trainers.signals.base import LearnedSignal, SignalBatch, mean_of_real, signal_body
from fastagents_trainers.signals.experts import ExpertRows

EPSILON = 1e-7
PENALTY_WEIGHT = 10.0
CODE_SIZE = 128
KL_TARGET = 0.5
BETA_RATE = 5e-4


class Discriminator(nn.Module):
    """Estimates the probability that a row is a demonstration's. With `use_vail` it judges a noisy code of it."""

    def __init__(self, spec: BehaviorSpec, settings: GAILSettings) -> None:
        super().__init__()
        self.actions = spec.action_spec
        self.use_actions, self.use_vail = settings.use_actions, settings.use_vail
        self.encoder = signal_body(spec, settings, flat_size(self.actions) + 1 if self.use_actions else 0)
        if self.use_vail:
            self._z_sigma = nn.Parameter(torch.ones(CODE_SIZE))
            self._beta = nn.Parameter(torch.tensor(0.0), requires_grad=False)
            self._z_mu_layer = dense(self.encoder.size, CODE_SIZE, gain=0.1)
        self._estimator = nn.Sequential(xavier(CODE_SIZE if self.use_vail else self.encoder.size, 1, 0.2), nn.Sigmoid())

    def inputs(self, batch: SignalBatch) -> list[Tensor]:
        """Returns the observations, then with `use_actions` one more tensor of the action and `done`."""
        if not self.use_actions:
            return list(batch.obs)
        actions = flat_actions(self.actions, batch.continuous, batch.discrete)
        return [*batch.obs, torch.cat((actions, batch.done[:, None].float()), 1)]

    def forward(self, inputs: list[Tensor], noisy: bool) -> tuple[Tensor, Tensor]:
        """Returns the probability [n], and the code before any noise."""
        code = self.encoder.features(inputs[:-1], inputs[-1]) if self.use_actions else self.encoder.features(inputs)
        if self.use_vail:
            code = self._z_mu_layer(code)
        judged = torch.addcmul(code, self._z_sigma, torch.randn_like(code)) if self.use_vail and noisy else code
        return self._estimator(judged).squeeze(1), code

    def penalty(self, policy: list[Tensor], expert: list[Tensor]) -> Tensor:
        """Returns, per row, how far from 1 the slope is at a blend of the two, drawn anew for every element."""
        blends = []
        for ours, theirs in zip(policy, expert, strict=True):
            start = as_float(ours)
            blends.append(start.lerp(as_float(theirs), torch.rand_like(start)).requires_grad_())
        estimate, _ = self.forward(blends, noisy=True)
        slopes = torch.autograd.grad(estimate.sum(), [x for x in blends if x.numel()], create_graph=True)
        squares = torch.stack([slope.flatten(1).square().sum(1) for slope in slopes]).sum(0)
        return ((squares + EPSILON).sqrt() - 1).square()

    def divergence(self, policy_code: Tensor, expert_code: Tensor) -> Tensor:
        """Returns, per row, the information that the two codes carry."""
        variance = self._z_sigma.square()
        return 0.5 * (policy_code.square() + expert_code.square()).sum(1) + (variance - variance.log() - 1).sum()

    def bottleneck_loss(self, divergence: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the loss, and its weight, which rises for as long as the divergence is above its target."""
        excess = divergence - KL_TARGET
        loss = self._beta.clone() * excess
        self._beta.add_(excess.detach(), alpha=BETA_RATE).clamp_(min=0)
        return loss, self._beta.clone()


class GAIL(LearnedSignal):
    def __init__(self, spec: BehaviorSpec, settings: GAILSettings, experts: ExpertRows, device: torch.device) -> None:
        self.network = Discriminator(spec, settings)
        super().__init__(settings, self.network, settings.learning_rate, device)
        self.experts = experts

    @torch.no_grad()
    def reward(self, batch: SignalBatch) -> Tensor:
        estimate, _ = self.network.forward(self.network.inputs(batch), noisy=False)
        return -(1 - estimate * (1 - EPSILON)).log()

    def update(self, batch: SignalBatch) -> dict[str, Tensor]:
        network, real = self.network, batch.real
        shown = self.experts.sample(len(batch.done))
        network.encoder.update_normalizers(shown.obs)
        policy, expert = network.inputs(batch), network.inputs(shown)
        policy_estimate, policy_code = network.forward(policy, noisy=True)
        expert_estimate, expert_code = network.forward(expert, noisy=True)

        confusion = -mean_of_real((expert_estimate + EPSILON).log() + (1 - policy_estimate + EPSILON).log(), real)
        penalty = PENALTY_WEIGHT * mean_of_real(network.penalty(policy, expert), real)
        loss = confusion + penalty
        stats = {
            "Losses/GAIL Loss": confusion,
            "Policy/GAIL Policy Estimate": mean_of_real(policy_estimate.detach(), real),
            "Policy/GAIL Expert Estimate": expert_estimate.detach().mean(),
            "Policy/GAIL Grad Mag Loss": penalty,
        }
        if network.use_vail:
            stats["Losses/GAIL KL Loss"] = divergence = mean_of_real(network.divergence(policy_code, expert_code), real)
            bottleneck, stats["Policy/GAIL Beta"] = network.bottleneck_loss(divergence)
            loss = loss + bottleneck
        self._gradient_step(loss)
        return {tag: value.detach() for tag, value in stats.items()}

    def modules(self) -> dict[str, nn.Module]:
        return {"Module:GAIL": self.network}
