"""Implements the reward signals: the game's own reward, curiosity, random network distillation and GAIL."""

from fastagents_trainers.signals.base import RewardSignal, SignalBatch
from fastagents_trainers.signals.factory import make_signals

__all__ = ["RewardSignal", "SignalBatch", "make_signals"]
