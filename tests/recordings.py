"""Made-up demonstrations, and a round trip through a checkpoint."""

import io

import numpy as np
import torch

from fastagents_comms.specs import Demonstrations

CPU = torch.device("cpu")


def recording(spec, obs, continuous, discrete, done=None):
    """One row per observation. A last record is added, which is only something to follow the last row."""
    rows = len(continuous)
    return Demonstrations(
        spec=spec,
        obs=tuple(torch.cat((sensor, sensor[:1])).numpy() for sensor in obs),
        record=np.arange(rows),
        continuous=continuous.numpy(),
        discrete=discrete.numpy(),
        reward=np.zeros(rows, np.float32),
        done=np.zeros(rows, bool) if done is None else np.array(done, bool),
    )


def saved_and_loaded(state):
    file = io.BytesIO()
    torch.save(state, file)
    file.seek(0)
    return torch.load(file, weights_only=True)
