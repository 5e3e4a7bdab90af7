"""What the behaviors of a run share."""

from contextlib import ExitStack
from dataclasses import dataclass

import torch

from fastagents.collection.transport import Transport
from fastagents.config import RunOptions
from fastagents.results.folder import RunFolder
from fastagents.results.status import Status
from fastagents.results.timers import Timers
from fastagents.training.curriculum import Curricula
from fastagents.training.pacing import overlaps
from fastagents_trainers.settings import TrainerSettings


@dataclass(frozen=True, slots=True)
class RunContext:
    options: RunOptions
    seed: int
    device: torch.device
    folder: RunFolder
    status: Status
    timers: Timers
    curricula: Curricula
    transport: Transport
    resources: ExitStack  # closed when the run ends

    @property
    def inference(self) -> bool:
        return self.options.checkpoint_settings.inference

    @property
    def players(self) -> int:
        return self.options.env_settings.num_envs

    def overlaps(self, settings: TrainerSettings) -> bool:
        return overlaps(self.options.fastagents, settings)
