"""A behavior's section of the config resolves to these. Fields are named and ordered as in `configuration.yaml`.

The config loader reads its rules from the annotations here, so a new field or class needs no code there.
"""

from dataclasses import dataclass, field
from typing import Annotated, Literal, Protocol

from fastagents_trainers.settings.rules import Amount, Count, FilePath, Follows, NonNegative, Required, Schedule

RATE_HELP = "Size of each gradient step. Lower it if the reward jumps about or collapses. Usually 1e-5 to 1e-3."
RATE_SCHEDULE_HELP = "linear lowers the learning rate to zero at max_steps; constant keeps it."

EncoderType = Literal["simple", "nature_cnn", "resnet", "match3", "fully_connected"]
ConditioningType = Literal["hyper", "none"]


@dataclass(frozen=True)
class MemorySettings:
    sequence_length: Count = 64
    memory_size: Count = 128


@dataclass(frozen=True)
class NetworkSettings:
    normalize: bool = False
    hidden_units: Count = 128
    num_layers: Amount = 2
    vis_encode_type: EncoderType = "simple"
    memory: MemorySettings | None = None
    goal_conditioning_type: ConditioningType = "hyper"
    deterministic: bool = False


@dataclass(frozen=True)
class RewardSignalSettings:
    """Configures the extrinsic signal. Every other signal has these settings too."""

    gamma: NonNegative = 0.99
    strength: float = 1.0
    network_settings: NetworkSettings = NetworkSettings()


@dataclass(frozen=True)
class CuriositySettings(RewardSignalSettings):
    learning_rate: NonNegative = 3e-4
    encoding_size: Count | None = None  # only a record: the loader applies it to `network_settings`


@dataclass(frozen=True)
class RNDSettings(RewardSignalSettings):
    learning_rate: NonNegative = 1e-4
    encoding_size: Count | None = None


@dataclass(frozen=True)
class GAILSettings(RewardSignalSettings):
    learning_rate: NonNegative = 3e-4
    encoding_size: Count | None = None
    use_actions: bool = False
    use_vail: bool = False
    demo_path: Annotated[FilePath, Required()] = ""


REWARD_SIGNALS: dict[str, type[RewardSignalSettings]] = {
    "extrinsic": RewardSignalSettings,
    "curiosity": CuriositySettings,
    "rnd": RNDSettings,
    "gail": GAILSettings,
}


@dataclass(frozen=True)
class CloningSettings:
    demo_path: Annotated[FilePath, Required()] = ""
    steps: Amount = 0
    strength: NonNegative = 1.0
    samples_per_update: Amount = 0
    num_epoch: Amount | None = None  # None or 0: 3, not the trainer's
    batch_size: Amount | None = None  # None or 0: the trainer's own


@dataclass(frozen=True)
class SelfPlaySettings:
    save_steps: Amount = 20000
    team_change: Annotated[Amount, Follows("save_steps", times=5)] = 100000
    swap_steps: Amount = 2000
    window: Count = 10
    play_against_latest_model_ratio: float = 0.5
    initial_elo: float = 1200.0


class Hyperparameters(Protocol):
    """The hyperparameters of every algorithm have these in common."""

    @property
    def batch_size(self) -> int: ...
    @property
    def buffer_size(self) -> int: ...
    @property
    def learning_rate(self) -> float: ...
    @property
    def learning_rate_schedule(self) -> Schedule: ...


@dataclass(frozen=True)
class TrainerSettings:
    trainer_type: str = "ppo"
    hyperparameters: Hyperparameters = field(kw_only=True)  # of the class that the algorithm names
    checkpoint_interval: Count = 500000
    network_settings: NetworkSettings = NetworkSettings()
    reward_signals: dict[str, RewardSignalSettings] = field(
        default_factory=lambda: {"extrinsic": RewardSignalSettings()}
    )
    init_path: FilePath | None = None
    keep_checkpoints: int = 5  # 0 or less keeps all
    even_checkpoints: bool = False  # only a record: the loader applies it to `checkpoint_interval`
    max_steps: Amount = 500000  # may exceed 64 bits
    time_horizon: Count = 64
    summary_freq: Count = 50000
    threaded: bool = False
    self_play: SelfPlaySettings | None = None
    behavioral_cloning: CloningSettings | None = None
