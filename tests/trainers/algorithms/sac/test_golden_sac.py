"""SAC against the numbers that mlagents 1.1.0 computed."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from fastagents_trainers.algorithms.base import state
from fastagents_trainers.algorithms.base.trainer import Setup
from fastagents_trainers.algorithms.off_policy.batch import ReplayBatch
from fastagents_trainers.algorithms.sac.trainer import SACTrainer
from golden_cases import GOLDEN, load_case
from replay_games import CPU, Noise, minibatches_of
from shared_data import needs_shared

pytestmark = needs_shared
CASES = {"continuous": "sac", "discrete": "sac_discrete"}


def resumed(kind):
    case = load_case(CASES[kind])
    trainer = SACTrainer(Setup(case.spec, (False,), case.settings, CPU))
    assert state.differences(trainer.modules(), case.checkpoint) == []
    assert state.load(trainer.modules(), case.checkpoint) == []
    trainer.load_extra_state({})
    return case, trainer


@pytest.mark.parametrize("kind", CASES)
def test_critics(kind):
    case, trainer = resumed(kind)
    networks, obs, continuous = trainer.networks, case.obs(), case.actions()[0]
    found = {
        "q1": networks.q.q1_network(obs, continuous)[0],
        "q2": networks.q.q2_network(obs, continuous)[0],
        "value": networks.value.values(obs)[0],
        "target_value": networks.target.values(obs)[0],
    }
    for name, values in found.items():
        assert_close(values.squeeze(), case.arrays[f"{name}_extrinsic"].squeeze(), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("fuses", [False, True])
@pytest.mark.parametrize("kind", CASES)
def test_one_step(kind, fuses):
    _, trainer = resumed(kind)
    with np.load(GOLDEN / "sac_update.npz") as saved:
        given = {k.removeprefix(f"{kind}/"): torch.from_numpy(v) for k, v in saved.items() if k.startswith(kind)}
    none = torch.zeros(64, 0)
    action_mask = given.get("action_masks", none).bool()
    batch = ReplayBatch(
        (given["obs_0"],),
        (given["next_obs_0"],),
        action_mask,
        action_mask,
        given.get("continuous_actions", none),
        given.get("discrete_actions", none).long(),
        given["rewards"],
        given["done"].float(),
    )
    trainer.fuses, trainer.sequences = fuses, 64
    trainer.prepare(0, trainer.hyper.learning_rate)
    losses = trainer.learn(minibatches_of(trainer, batch), given.get("noise", none))[:4]
    wanted = [given[f"{name}_loss"].item() for name in ("policy", "value", "q1", "q2")]
    assert losses.tolist() == pytest.approx(wanted, rel=1e-5, abs=1e-5)
    assert_close(getattr(trainer.networks.log_alpha, kind), given["log_alpha_after"], rtol=0, atol=2e-6)
    after = {tuple(key.split("/")[1:]): value for key, value in given.items() if key.startswith("after/")}
    assert len({module for module, _ in after}) == 4
    for (module, key), value in after.items():
        assert_close(trainer.modules()[module].state_dict()[key], value, rtol=0, atol=2e-6)


@pytest.mark.parametrize("kind", CASES)
def test_the_checkpoint_has_the_keys_and_adam_positions_of_ml_agents(kind):
    case = load_case(CASES[kind])
    trainer = SACTrainer(Setup(case.spec, (False,), case.settings, CPU))
    Noise(trainer).update(200)
    modules = trainer.modules()
    saved = state.save(modules)
    assert set(saved) == set(case.layout) - {"global_step"}
    names = {
        parameter: f"{key}/{name}"
        for key, module in modules.items()
        if isinstance(module, torch.nn.Module)
        for name, parameter in module.named_parameters()
    }
    for key, module in modules.items():
        if isinstance(module, torch.nn.Module):
            assert list(saved[key]) == list(case.layout[key])
            continue
        assert " ".join(map(str, sorted(saved[key]["state"]))) == case.layout[key]["positions_with_state"]
        if key != "Optimizer:entropy_optimizer":
            assert [names[p] for p in module.param_groups[0]["params"]] == case.layout[key]["positions"]
