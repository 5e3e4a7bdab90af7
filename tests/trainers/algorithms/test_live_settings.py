"""A trainer that is given edited settings learns as one that had them from the start."""

import pytest
import torch
from torch.testing import assert_close

from changed_games import game
from fastagents_trainers.settings import RewardSignalSettings
from replay_games import Noise, make_trainer, tensors_of

LINEAR = {"learning_rate": 0.01, "learning_rate_schedule": "linear"}
ON_POLICY = LINEAR | {"beta": 0.3, "epsilon": 0.01, "lambd": 0.5, "num_epoch": 2}
ON_POLICY |= {"beta_schedule": "constant", "epsilon_schedule": "constant"}
EXPLORATION = {"exploration_schedule": "constant", "exploration_initial_eps": 0.5, "exploration_final_eps": 0.2}
EDITS = {
    "ppo": ON_POLICY,
    "poca": ON_POLICY,
    "sac": LINEAR,
    "dqn": LINEAR | EXPLORATION | {"target_update_interval": 50, "tau": 0.3},
    "auto": {"learning_rate": 0.01, "steps_per_update": 50},
}


def trained(trainer):
    torch.manual_seed(1)
    trainer.start(0, None)
    noise = Noise(trainer)
    for _ in range(4):
        noise.update(200)
    return tensors_of(trainer)


@pytest.mark.parametrize("kind", EDITS)
def test_every_live_setting_takes_effect(kind):
    spec, hyper = game({"V": (2,)}, int(kind != "dqn")), {} if EDITS[kind] is ON_POLICY else {"steps_per_update": 20}
    signals = {"extrinsic": RewardSignalSettings(strength=3)}
    born = make_trainer(kind, spec, hyper | EDITS[kind], max_steps=1000, reward_signals=signals)
    edited, unedited = (make_trainer(kind, spec, hyper) for _ in range(2))
    assert set(edited.live_hyperparameters) == set(EDITS[kind])
    edited.reconfigure(born.setup.settings)
    expected = trained(born)
    assert_close(trained(edited), expected)
    with pytest.raises(AssertionError):
        assert_close(trained(unedited), expected)
