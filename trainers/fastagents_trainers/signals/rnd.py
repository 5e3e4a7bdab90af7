"""Random network distillation (Burda et al., 2018) rewards a row by how badly a fixed random network is imitated."""

import torch
from torch import Tensor, nn

from fastagents_comms.specs import BehaviorSpec
from fastagents_trainers.settings import RNDSettings
from fastagents_trainers.signals.base import LearnedSignal, SignalBatch, mean_of_real, signal_body


class RND(LearnedSignal):
    ignores_done = True

    def __init__(self, spec: BehaviorSpec, settings: RNDSettings, device: torch.device) -> None:
        self.target = signal_body(spec, settings).requires_grad_(False).to(device)
        self.predictor = signal_body(spec, settings)
        super().__init__(settings, self.predictor, settings.learning_rate, device)
        self.rewards_change_it = settings.network_settings.normalize

    @torch.no_grad()
    def reward(self, batch: SignalBatch) -> Tensor:
        return self._error(batch)

    def update(self, batch: SignalBatch) -> dict[str, Tensor]:
        loss = mean_of_real(self._error(batch), batch.real)
        self._gradient_step(loss)
        return {"Losses/RND Loss": loss.detach()}

    def modules(self) -> dict[str, nn.Module]:
        return {
            "Module:RND-pred": nn.ModuleDict({"_encoder": self.predictor}),
            "Module:RND-target": nn.ModuleDict({"_encoder": self.target}),
        }

    def _error(self, batch: SignalBatch) -> Tensor:
        """Returns each row's error. As in ML-Agents, the normalisers then take in the rows, in training too."""
        error = (self.predictor.features(batch.obs) - self.target.features(batch.obs)).square().sum(1)
        for body in (self.predictor, self.target):
            body.update_normalizers(batch.obs, batch.real)
        return error
