"""Curiosity (Pathak et al., 2017) rewards an agent by how badly the next state's features were predicted."""

from collections.abc import Mapping
from math import inf
from typing import Any

import torch
from torch import Tensor, nn

from fastagents_comms.specs import BehaviorSpec
from fastagents_trainers.networks import MLP, flat_actions, flat_size, xavier
from fastagents_trainers.settings import CuriositySettings
from fastagents_trainers.signals.base import LearnedSignal, SignalBatch, mean_of_real, signal_body

WIDTH = 256
FORWARD_WEIGHT, INVERSE_WEIGHT = 2.0, 8.0
EPSILON = 1e-10


class CuriosityNetwork(nn.Module):
    def __init__(self, spec: BehaviorSpec, settings: CuriositySettings) -> None:
        super().__init__()
        self.actions = actions = spec.action_spec
        self._state_encoder = signal_body(spec, settings)
        size, choices = self._state_encoder.size, sum(actions.discrete_branches)
        self.inverse_model_action_encoding = nn.Sequential(MLP.of(2 * size, WIDTH, 1))
        self.continuous_action_prediction = xavier(WIDTH, actions.continuous_size) if actions.continuous_size else None
        self.discrete_action_prediction = xavier(WIDTH, choices) if choices else None
        self.forward_model_next_state_prediction = nn.Sequential(
            MLP.of(size + flat_size(actions), WIDTH, 1), xavier(WIDTH, size)
        )

    def update_normalizers(self, batch: SignalBatch) -> None:
        self._state_encoder.update_normalizers(batch.obs, batch.real)

    def features(self, batch: SignalBatch) -> tuple[Tensor, Tensor]:
        """Returns the features of each row's observation and of the one after it."""
        if batch.next_obs is None:
            raise ValueError("Curiosity needs the next observations.")
        return self._state_encoder.features(batch.obs), self._state_encoder.features(batch.next_obs)

    def forward_error(self, batch: SignalBatch, before: Tensor, after: Tensor) -> Tensor:
        cause = torch.cat((before, flat_actions(self.actions, batch.continuous, batch.discrete)), 1)
        predicted: Tensor = self.forward_model_next_state_prediction(cause)
        return 0.5 * (after - predicted).square().sum(1)

    def inverse_error(self, batch: SignalBatch, before: Tensor, after: Tensor) -> Tensor:
        hidden = self.inverse_model_action_encoding(torch.cat((before, after), 1))
        errors = []
        if self.continuous_action_prediction is not None:
            errors.append((self.continuous_action_prediction(hidden) - batch.continuous).square())
        if self.discrete_action_prediction is not None:
            branches = self.discrete_action_prediction(hidden).split(list(self.actions.discrete_branches), 1)
            for logits, chosen in zip(branches, batch.discrete.long().split(1, 1), strict=True):
                errors.append(-(logits.softmax(1).gather(1, chosen) + EPSILON).log())
        return torch.cat(errors, 1).sum(1)


class Curiosity(LearnedSignal):
    ignores_done = True
    needs_next_obs = True

    def __init__(self, spec: BehaviorSpec, settings: CuriositySettings, device: torch.device) -> None:
        self.network = CuriosityNetwork(spec, settings)
        super().__init__(settings, self.network, settings.learning_rate, device)
        self.updated = False

    @torch.no_grad()
    def reward(self, batch: SignalBatch) -> Tensor:
        """Returns rewards that are at most 1 after `strength`, and 0 while the model is untrained."""
        if not self.updated:
            return torch.zeros_like(batch.reward)
        error = self.network.forward_error(batch, *self.network.features(batch))
        return error.clamp_(max=1 / abs(self.strength) if self.strength else inf)

    def update(self, batch: SignalBatch) -> dict[str, Tensor]:
        self.network.update_normalizers(batch)
        features = self.network.features(batch)
        forward = mean_of_real(self.network.forward_error(batch, *features), batch.real)
        inverse = mean_of_real(self.network.inverse_error(batch, *features), batch.real)
        self._gradient_step(FORWARD_WEIGHT * forward + INVERSE_WEIGHT * inverse)
        self.updated = True
        return {"Losses/Curiosity Forward Loss": forward.detach(), "Losses/Curiosity Inverse Loss": inverse.detach()}

    def modules(self) -> dict[str, nn.Module]:
        return {"Module:Curiosity": self.network}

    def extra_state(self) -> dict[str, Any]:
        return {**super().extra_state(), "updated": self.updated}

    def load_extra_state(self, state: Mapping[str, Any]) -> None:
        super().load_extra_state(state)
        self.updated = bool(state.get("updated", self.updated))
