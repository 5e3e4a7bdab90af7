"""A fast drop-in replacement for Unity ML-Agents' mlagents-learn."""

import importlib
import os
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["BehaviorResults", "EvaluationError", "Results", "TrainingError", "evaluate", "train"]

# Or each process that imports ONNX Runtime, so each collector on each machine, reports to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from fastagents.commands.api.evaluation import evaluate
    from fastagents.commands.api.outcome import BehaviorResults, EvaluationError, Results, TrainingError
    from fastagents.commands.api.training import train
else:

    def __getattr__(name: str) -> Any:
        """Every process of a run imports this package, and none needs these."""
        if name not in __all__:
            raise AttributeError(f"module 'fastagents' has no attribute '{name}'")
        module = {"train": "training", "evaluate": "evaluation"}.get(name, "outcome")
        return getattr(importlib.import_module(f"fastagents.commands.api.{module}"), name)
