"""Models whose skill is known, for the scenes in which an agent repeats a cue."""

import math

import numpy as np
import torch

from fastagents.evaluation.models import Model
from fastagents_trainers.export import unity_model
from fastagents_trainers.networks import Actor
from network_cases import behavior, network


@torch.no_grad()
def cue_model(chance, inputs=3, package=(3, 0, 0)):
    """Returns a model that repeats the cue in its first three inputs with this chance, and else guesses another."""
    actor = Actor(behavior([(inputs,)], 0, [3]), network(hidden_units=3, num_layers=1))
    (hidden,) = (layer for layer in actor.network_body.modules() if isinstance(layer, torch.nn.Linear))
    hidden.weight.copy_(20 * torch.eye(3, inputs))  # the activation leaves 0 and 20 as they are
    actor.action_model.discrete.branches[0].weight.copy_(torch.eye(3) * math.log(2 * chance / (1 - chance)) / 20)
    return unity_model(actor, package)


def write_cue_model(path, chance, **form):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cue_model(chance, **form))
    return path


def as_model(data, label="model"):
    return Model(label, data, "Pick")


def hit_rate(model, rows=30_000):
    """Returns how often a cue model of version 3 is right, by ONNX Runtime alone."""
    import onnxruntime

    onnxruntime.set_seed(1)
    session, cues = onnxruntime.InferenceSession(model), np.arange(rows) % 3
    size = session.get_inputs()[0].shape[1]
    feed = {"obs_0": np.eye(size, dtype=np.float32)[cues], "action_masks": np.ones((rows, 3), np.float32)}
    return float((session.run(["discrete_actions"], feed)[0][:, 0] == cues).mean())
