"""Summaries as TensorBoard events."""

from pathlib import Path

import numpy as np
from torch.utils import tensorboard

from fastagents.results.stats import Summary
from fastagents_comms.side_channels import Aggregation

_HISTOGRAM_LIMIT = 1e19  # TensorBoard's bins end soon after this, and it raises if no value falls into one


class BoardWriter:
    """One behavior's event file."""

    def __init__(self, folder: Path, settings_text: str) -> None:
        self._events = tensorboard.SummaryWriter(str(folder))
        self._events.add_text("Hyperparameters", settings_text)

    def write(self, summary: Summary) -> None:
        for tag, series in summary.series.items():
            self._events.add_scalar(tag, series.value, summary.step)
            if series.aggregation is Aggregation.HISTOGRAM:
                values = np.array(series.values)
                if (values := values[np.abs(values) < _HISTOGRAM_LIMIT]).size:
                    self._events.add_histogram(f"{tag}_hist", values, summary.step)
        self._events.flush()

    def close(self) -> None:
        self._events.close()
