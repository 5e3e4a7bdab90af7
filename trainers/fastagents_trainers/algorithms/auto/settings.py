"""The few settings of `auto`, and how it adapts to a game."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

from fastagents_trainers.algorithms.on_policy.settings import OnPolicyHyperparameters
from fastagents_trainers.algorithms.ppo.settings import PPOHyperparameters
from fastagents_trainers.settings import NetworkSettings, TrainerSettings
from fastagents_trainers.settings.encoders import image_encoder
from fastagents_trainers.settings.rules import Count, Fraction, Positive, Schedule

if TYPE_CHECKING:  # it imports numpy, which the help of a command should not wait for
    from fastagents_comms.specs import BehaviorSpec

NETWORK = NetworkSettings(normalize=True, goal_conditioning_type="none")
USUAL_GAMMA = 0.99  # ML-Agents' default; a new actor learns faster with this than with a larger gamma
_BATCH_WITH_ENCODERS = 64  # a row of images or entities costs many times a row of vectors
_ON_POLICY_HORIZON = 256


@dataclass(frozen=True)
class AutoHyperparameters:
    steps_per_update: Positive | None = None
    learning_rate: Positive = 1e-3
    final_gamma: Fraction = 0.995
    batch_size: Count = 256
    buffer_size: Count = 1_000_000
    save_replay_buffer: bool = False

    descriptions: ClassVar = {
        "steps_per_update": "Agent steps for each gradient step. Left out, it follows the game's and machine's speed.",
        "learning_rate": "How far each gradient step changes the networks at first. It seldom needs a change.",
        "final_gamma": "What a gamma of 0.99 becomes if episodes can end before Max Step. Any other gamma is kept.",
        "batch_size": "Steps drawn for each gradient step. With images or entities, 256 becomes 64.",
        "buffer_size": "The most steps that the replay buffer remembers. It takes fewer if memory is short.",
        "save_replay_buffer": "Save the replay buffer with the run, so that --resume starts with it. It can be large.",
    }

    @property
    def is_pinned(self) -> bool:
        return self.steps_per_update is not None

    @property
    def learning_rate_schedule(self) -> Schedule:
        return "constant"


def adapt(settings: TrainerSettings, spec: "BehaviorSpec", has_groups: bool) -> tuple[TrainerSettings, str]:
    """Returns the settings with which this game is trained, and a sentence that says what was chosen and why."""
    sensors, network = spec.observation_specs, settings.network_settings
    sides = [side for sensor in sensors if len(sensor.shape) == 3 for side in sensor.shape[1:]]
    if sides and network.vis_encode_type == NETWORK.vis_encode_type:
        network = replace(network, vis_encode_type=image_encoder(sides)[0])
    settings = replace(settings, network_settings=network)
    unused = "" if settings.hyperparameters == AutoHyperparameters() else ", and your hyperparameters are not used"
    if has_groups:
        reason = "trains with poca, because its agents are in groups and poca finds what each adds to its group"
        return _on_policy(settings, "poca", OnPolicyHyperparameters()), reason + unused
    if settings.self_play:
        reason = "trains with ppo, because under self-play old steps were played against other opponents"
        return _on_policy(settings, "ppo", PPOHyperparameters()), reason + unused
    hyper = settings.hyperparameters
    assert isinstance(hyper, AutoHyperparameters)
    if hyper.batch_size == AutoHyperparameters.batch_size and any(len(sensor.shape) > 1 for sensor in sensors):
        settings = replace(settings, hyperparameters=replace(hyper, batch_size=_BATCH_WITH_ENCODERS))
    return settings, "learns from a replay buffer, which needs the fewest steps of the game"


def _on_policy(settings: TrainerSettings, trainer_type: str, defaults: OnPolicyHyperparameters) -> TrainerSettings:
    """Every schedule is constant, so that nothing hangs on `max_steps`."""
    memory = settings.network_settings.memory
    batch_size = max(256, memory.sequence_length if memory else 0)
    hyper = replace(
        defaults,
        batch_size=batch_size,
        buffer_size=8 * batch_size,
        learning_rate=5e-4,
        num_epoch=4,
        learning_rate_schedule="constant",
        beta_schedule="constant",
        epsilon_schedule="constant",
    )
    horizon = max(settings.time_horizon, _ON_POLICY_HORIZON)
    return replace(settings, trainer_type=trainer_type, hyperparameters=hyper, time_horizon=horizon)
