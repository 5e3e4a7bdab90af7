"""Builds the reward signals that a behavior's settings name."""

from collections.abc import Mapping

import torch

from fastagents_comms.errors import UserError
from fastagents_comms.specs import BehaviorSpec, Demonstrations
from fastagents_trainers.settings import CuriositySettings, GAILSettings, RNDSettings, TrainerSettings
from fastagents_trainers.signals.base import Extrinsic, RewardSignal
from fastagents_trainers.signals.curiosity import Curiosity
from fastagents_trainers.signals.experts import ExpertRows, find_demonstrations
from fastagents_trainers.signals.gail import GAIL
from fastagents_trainers.signals.rnd import RND


def make_signals(
    spec: BehaviorSpec,
    settings: TrainerSettings,
    demonstrations: Mapping[str, Demonstrations],
    device: torch.device,
    action_scale: float,
) -> dict[str, RewardSignal]:
    """The signals in the config's order, which is that of the value heads.

    `demonstrations` is keyed by `demo_path`. `action_scale` is the policy's action for which Unity gets 1.
    """
    if not settings.reward_signals:
        raise UserError("reward_signals is empty, so there is nothing to learn from. Remove the key, or add a signal.")
    signals: dict[str, RewardSignal] = {}
    for name, options in settings.reward_signals.items():
        if isinstance(options, CuriositySettings):
            signals[name] = Curiosity(spec, options, device)
        elif isinstance(options, RNDSettings):
            signals[name] = RND(spec, options, device)
        elif isinstance(options, GAILSettings):
            recorded = find_demonstrations(spec, demonstrations, options.demo_path, with_actions=options.use_actions)
            signals[name] = GAIL(spec, options, ExpertRows(recorded, device, action_scale), device)
        else:
            signals[name] = Extrinsic(options)
    return signals
