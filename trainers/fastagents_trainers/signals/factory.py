"""Builds the reward signals that a behavior's settings name."""

import torch

from fastagents_comms.errors import UserError
from fastagents_comms.specs import BehaviorSpec
from fastagents_trainers.settings import CuriositySettings, GAILSettings, RNDSettings, TrainerSettings
from fastagents_trainers.signals.base import Extrinsic, RewardSignal
from fastagents_trainers.signals.curiosity import Curiosity
from fastagents_trainers.signals.experts import DemosByPath, ExpertRows, find_demonstrations
from fastagents_trainers.signals.gail import GAIL
from fastagents_trainers.signals.rnd import RND


def make_signals(
    spec: BehaviorSpec, settings: TrainerSettings, demos: DemosByPath, device: torch.device, action_scale: float
) -> dict[str, RewardSignal]:
    """Returns the signals in the config's order, as the value heads are. Unity gets 1 for `action_scale`."""
    if not settings.reward_signals:
        raise UserError("reward_signals is empty, so there is nothing to learn from. Remove the key, or add a signal.")
    signals: dict[str, RewardSignal] = {}
    for name, options in settings.reward_signals.items():
        if isinstance(options, CuriositySettings):
            signals[name] = Curiosity(spec, options, device)
        elif isinstance(options, RNDSettings):
            signals[name] = RND(spec, options, device)
        elif isinstance(options, GAILSettings):
            recorded = find_demonstrations(spec, demos, options.demo_path, with_actions=options.use_actions)
            signals[name] = GAIL(spec, options, ExpertRows(recorded, device, action_scale), device)
        else:
            signals[name] = Extrinsic(options)
    return signals
