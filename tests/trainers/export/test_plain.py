"""A user's own stack of layers, as a model for Unity."""

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from fastagents.collection.unity_graph import open_session
from fastagents_comms.errors import UserError
from fastagents_trainers.export.plain import plain_model
from network_cases import behavior

SPEC = behavior([(4,), (2,)], 2, [3, 2])


@pytest.mark.parametrize("package", [(3, 0, 0), (1, 9, 1)])
@pytest.mark.parametrize("kind", [nn.Tanh, nn.ReLU, nn.Sigmoid, nn.SiLU, nn.ELU, nn.LeakyReLU, nn.Hardtanh, nn.Dropout])
@torch.no_grad()
def test_the_model_clips_continuous_actions_and_takes_the_best_allowed_choices(kind, package):
    network = nn.Sequential(nn.Sequential(nn.Linear(6, 16, bias=False), kind()), nn.Linear(16, 7)).eval()
    obs, masks = 5 * torch.randn(40, 6), np.ones((40, 5), np.float32)
    masks[np.arange(40), np.arange(40) % 5] = 0
    out = network(obs).numpy()
    scores = np.where(masks, out[:, 2:], -np.inf)
    best = np.column_stack([scores[:, :3].argmax(1), scores[:, 3:].argmax(1)])

    model = plain_model(network, SPEC, package)
    onnx.checker.check_model(onnx.load_from_string(model), full_check=True)
    old, obs = package < (2, 0, 0), obs.numpy()
    feed = {"vector_observation": obs} if old else {"obs_0": obs[:, :4], "obs_1": obs[:, 4:]}
    names = ["continuous_actions", "discrete_actions" if old else "deterministic_discrete_actions"]
    continuous, discrete = open_session(model).run(names, feed | {"action_masks": masks})
    if old:  # the package draws from these log-probabilities
        discrete = np.column_stack([discrete[:, :3].argmax(1), discrete[:, 3:].argmax(1)])
    assert continuous == pytest.approx(out[:, :2].clip(-1, 1), abs=1e-5)
    assert discrete.tolist() == best.tolist()


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def diverged():
    layer = nn.Linear(6, 7)
    nn.init.constant_(layer.bias, np.nan)
    return layer


@pytest.mark.parametrize(
    ("network", "spec", "words"),
    [
        (nn.Sequential(nn.Linear(6, 7), nn.LayerNorm(7)), SPEC, "LayerNorm cannot be exported"),
        (Residual(nn.Linear(6, 7)), SPEC, "Residual cannot be exported"),
        (nn.Linear(6, 4), SPEC, "6 inputs and 4 outputs, but the behavior needs 6 and 7"),
        (nn.Linear(6, 2), behavior([(3, 20, 20)], 2, []), "is an image"),
        (diverged(), SPEC, "NaN"),
    ],
)
def test_what_does_not_fit_is_refused_by_name(network, spec, words):
    with pytest.raises(UserError, match=words):
        plain_model(network, spec, (3, 0, 0))
