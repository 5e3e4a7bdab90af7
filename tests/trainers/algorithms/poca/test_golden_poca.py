from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from fastagents_trainers.algorithms.base import state
from fastagents_trainers.algorithms.base.trainer import Setup
from fastagents_trainers.algorithms.on_policy import maths
from fastagents_trainers.algorithms.on_policy.batch import RolloutBatch
from fastagents_trainers.algorithms.on_policy.maths import VALUE_LOSS
from fastagents_trainers.algorithms.on_policy.update_step import Targets
from fastagents_trainers.algorithms.on_policy.values import Estimates
from fastagents_trainers.algorithms.poca import sets
from fastagents_trainers.algorithms.poca.trainer import POCATrainer
from fastagents_trainers.algorithms.poca.update_step import BASELINE_LOSS
from fastagents_trainers.data.assembly import Assembler
from golden_cases import GOLDEN, load_case
from made_records import make_records
from shared_data import needs_shared

pytestmark = needs_shared
CPU = torch.device("cpu")


@pytest.fixture
def case():
    return load_case("poca")


@pytest.fixture
def trainer(case):
    trainer = POCATrainer(Setup(case.spec, (False,), case.settings, CPU))
    assert state.load(trainer.modules(), case.checkpoint) == []
    return trainer


@pytest.fixture(params=["padded", "a pass for each size"])
def either_layout(request, monkeypatch):
    if request.param != "padded":
        monkeypatch.setattr(sets, "WORTH_A_PASS", 0)


def arrays(prefix):
    with np.load(GOLDEN / "poca_update.npz") as file:
        return {key.removeprefix(prefix): file[key] for key in file if key.startswith(prefix)}


def close(got, expected, atol=1e-5):
    assert_close(got.detach(), torch.as_tensor(expected, dtype=got.dtype), rtol=1e-5, atol=atol)


def batch_of(trainer, given):
    """Each row and its mates form a group that plays one step. The rows are the first steps of the batch."""
    rows = len(given["obs_0"])
    row, mate = np.nonzero(~np.isnan(given["groupmate_obs_0"][:, :, 0]))
    names = ("obs_0", "continuous_actions", "discrete_actions")
    obs, continuous, discrete = (np.vstack([given[name], given[f"groupmate_{name}"][row, mate]]) for name in names)
    count = len(obs)
    records = make_records(
        count,
        trainer.setup.spec,
        obs=(obs,),
        continuous=continuous,
        discrete=discrete,
        action_mask=np.vstack([given["action_masks"], np.ones((len(row), 5))]),
        agent_id=np.arange(count),
        group_id=1 + np.append(np.arange(rows), row),
    )[np.tile(np.arange(count), 2)]
    message = np.repeat([0, 1], count)
    trainer.add(Assembler().add(replace(records, message=message, done=message == 1)))
    return RolloutBatch(trainer.take(), CPU)


def test_values_and_baselines(case, trainer, either_layout):
    given = {key: tensor.numpy() for key, tensor in case.arrays.items()}
    estimates = trainer._estimate(batch_of(trainer, given))
    close(estimates.values[:16, 0], given["value_extrinsic"])
    close(estimates.baselines[:16, 0], given["baseline_extrinsic"])


def test_returns_and_advantages_of_a_member_that_ends_before_its_group(trainer, monkeypatch):
    given = arrays("trajectory/")
    count = len(given["values"]) + 1
    rewards = np.append([0, *given["own_rewards"]], [0, *given["groupmate_reward_sums"]])
    records = make_records(
        2 * count,
        trainer.setup.spec,
        agent_id=np.repeat([0, 1], count),
        message=np.tile(np.arange(count), 2),
        group_id=np.ones(2 * count),
        reward=rewards,
        group_reward=np.tile([0, *given["group_rewards"]], 2),
        done=np.arange(2 * count) == count - 1,
    )
    values, baselines = (
        torch.tensor(np.append(given[key], given["bootstrap_value"])).float().repeat(2)[:, None]
        for key in ("values", "baselines")
    )
    monkeypatch.setattr(trainer, "_estimate", lambda batch: Estimates(values, None, baselines))
    trainer.add(Assembler().add(records))
    targets = trainer.prepare(RolloutBatch(trainer.take(), CPU))[0]
    close(targets.returns[: count - 1, 0], given["returns"])
    close(targets.advantage[: count - 1, 0], maths.standardized(torch.tensor(given["advantages"])), atol=1e-4)


def test_one_gradient_step(case, trainer, either_layout):
    given = arrays("update/")
    batch = batch_of(trainer, given)
    names = ("old_log_probs", "advantages", "returns", "old_baselines")
    anchor, advantage, returns, baselines = (torch.tensor(given[name]).float().view(32, -1) for name in names)
    targets, rates = Targets(anchor, advantage, returns, None, baselines), trainer.rates(int(case.arrays["step"]))
    (losses,) = trainer.update_step.steps(batch, targets, rates, torch.arange(32)[None])
    close(losses[VALUE_LOSS], given["value_loss"])
    close(losses[BASELINE_LOSS], given["baseline_loss"])
    for module in ("Policy", "Optimizer:critic"):
        for key, parameter in trainer.modules()[module].named_parameters():
            if parameter.requires_grad:
                close(parameter, given[f"after/{module}/{key}"], atol=2e-6)


def test_a_saved_checkpoint_has_the_keys_and_adam_positions_of_the_layout(case, trainer):
    saved = state.save(trainer.modules())
    assert {*saved, "global_step"} == set(case.layout)
    names = {}
    for module in ("Policy", "Optimizer:critic"):
        kinds = {key: f"{str(t.dtype).removeprefix('torch.')}{list(t.shape)}" for key, t in saved[module].items()}
        assert kinds == case.layout[module]
        names |= {parameter: f"{module}/{key}" for key, parameter in trainer.modules()[module].named_parameters()}
    adam = case.layout["Optimizer:adam"]
    assert [names[p] for p in trainer.optimizer.param_groups[0]["params"]] == adam["positions"]
    assert " ".join(map(str, sorted(saved["Optimizer:adam"]["state"]))) == adam["positions_with_state"]
