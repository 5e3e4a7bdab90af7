"""Summaries as TensorBoard events."""

import io
import itertools
import json
import logging
import os
import socket
import time
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary as encode

from fastagents.results.names import file_name
from fastagents.results.stats import START, Summary
from fastagents_comms.side_channels import Aggregation

logger = logging.getLogger(__name__)

# TensorBoard's usual bins: each is a tenth wider than the one before, from 1e-12 to 1e20 on both sides of zero.
_EDGES = 1e-12 * 1.1 ** np.arange(774)
_BINS = np.concatenate((-_EDGES[::-1], [0], _EDGES))
_HISTOGRAM_LIMIT = 1e19  # encoding raises if no value falls into a bin
_serials = itertools.count()


class TensorBoardWriter:
    """One behavior's event file. Events that a full disk refuses wait in memory for the next summary.

    TensorBoard's own writer has a thread that dies at the first failed write.
    """

    def __init__(self, folder: Path, settings_text: str) -> None:
        origin = f"{file_name(socket.gethostname())}.{os.getpid()}.{next(_serials)}"
        self._path = folder / f"events.out.tfevents.{int(time.time()):010d}.{origin}"
        self._waiting = io.BytesIO()
        self._written = 0
        self._failing = False
        self._add(file_version="brain.Event:2")
        self._add(summary=encode.text("Hyperparameters", settings_text))
        self._flush()

    def record_start(self, seed: int, elapsed_s: float) -> None:
        """Tells `fastagents report` the seed and the console's clock, in a file that outlasts a kill and a resume."""
        self._add(summary=encode.text(START, json.dumps({"seed": seed, "elapsed_s": elapsed_s})))
        self._flush()

    def write(self, summary: Summary) -> None:
        for tag, series in summary.series.items():
            self._add(step=summary.step, summary=encode.scalar(tag, series.value))
            if series.aggregation is Aggregation.HISTOGRAM:
                values = np.array(series.values)
                if (values := values[np.abs(values) < _HISTOGRAM_LIMIT]).size:
                    self._add(step=summary.step, summary=encode.histogram(f"{tag}_hist", values, _BINS))
        self._flush()

    def close(self) -> None:
        if self._failing:
            self._flush()

    def _add(self, **fields: Any) -> None:
        RecordWriter(self._waiting).write(Event(wall_time=time.time(), **fields).SerializeToString())

    def _flush(self) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                if file.tell() > self._written:  # readers stop for good at half a record
                    file.truncate(self._written)
                    file.seek(self._written)
                file.write(self._waiting.getvalue())
                end = file.tell()
        except OSError as error:
            if not self._failing:
                logger.warning("Cannot write %s: %s. TensorBoard lags until it can be.", self._path, error.strerror)
            self._failing = True
        else:
            self._waiting, self._written, self._failing = io.BytesIO(), end, False
