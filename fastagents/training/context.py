"""What the behaviors of a run share."""

from contextlib import ExitStack
from dataclasses import dataclass

from fastagents.collection.pacing import overlaps
from fastagents.collection.pool import CollectorPool
from fastagents.config import RunOptions
from fastagents.monitoring.publisher import ProgressPublisher
from fastagents.results.folder import RunFolder
from fastagents.results.plugins import Plugins
from fastagents.results.status import Status
from fastagents.results.timers import Timers
from fastagents.system.cpu_limit import Governor
from fastagents.system.plan import Plan
from fastagents.system.usage import UsageMonitor
from fastagents.training.acting_server import ActingServer
from fastagents.training.curriculum import Curricula
from fastagents.training.placement import Placement
from fastagents_trainers.settings import TrainerSettings


@dataclass(frozen=True, slots=True)
class RunContext:
    options: RunOptions
    seed: int
    placement: Placement
    acting: ActingServer
    folder: RunFolder
    status: Status
    timers: Timers
    curricula: Curricula
    pool: CollectorPool
    plan: Plan
    usage: UsageMonitor
    governor: Governor | None  # only where --cpu-limit needs one
    resources: ExitStack  # closed when the run ends
    publisher: ProgressPublisher
    plugins: Plugins

    @property
    def inference(self) -> bool:
        return self.options.checkpoint_settings.inference

    @property
    def one_player(self) -> bool:
        return self.options.env_settings.num_envs == 1 and not self.options.fastagents.auto_envs

    def overlaps(self, settings: TrainerSettings) -> bool:
        return overlaps(self.options.fastagents, settings)
