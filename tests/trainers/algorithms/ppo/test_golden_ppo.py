from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from fastagents_trainers.algorithms.base import state
from fastagents_trainers.algorithms.base.trainer import Setup
from fastagents_trainers.algorithms.on_policy import maths
from fastagents_trainers.algorithms.on_policy.batch import RolloutBatch
from fastagents_trainers.algorithms.on_policy.maths import POLICY_LOSS, VALUE_LOSS
from fastagents_trainers.algorithms.on_policy.update_step import Targets
from fastagents_trainers.algorithms.ppo.trainer import PPOTrainer
from fastagents_trainers.algorithms.ppo.update_step import EagerStep
from fastagents_trainers.data.assembly import Assembler
from golden_cases import GOLDEN, PPO_CASES, load_case
from made_records import make_records
from shared_data import needs_shared

pytestmark = needs_shared
CPU = torch.device("cpu")
CASES = {"continuous": "continuous_normalized", "discrete": "discrete_masked"}


def loaded(name, **changes):
    case = load_case(name)
    trainer = PPOTrainer(Setup(case.spec, (False,) * len(case.obs()), replace(case.settings, **changes), CPU))
    assert state.load(trainer.modules(), case.checkpoint) == []
    return trainer


def arrays(prefix):
    with np.load(GOLDEN / "ppo_update.npz") as file:
        return {key.removeprefix(prefix): file[key] for key in file if key.startswith(prefix)}


def close(got, expected, atol=1e-5):
    assert_close(got.detach(), torch.as_tensor(expected, dtype=got.dtype), rtol=1e-5, atol=atol)


def batch_of(trainer, obs, **columns):
    trainer.add(Assembler().add(make_records(len(obs[0]), trainer.setup.spec, obs=obs, **columns)))
    return RolloutBatch(trainer.take(), CPU)


@pytest.mark.parametrize("ending", ["horizon", "terminal", "interrupted"])
@pytest.mark.parametrize("kind", CASES)
def test_normalisers_and_returns(kind, ending):
    trainer, given = loaded(CASES[kind]), arrays(f"{kind}/gae/{ending}/")
    sensors = range(len(trainer.setup.byte_images))
    last = np.arange(len(given["rewards"]) + 1) == len(given["rewards"])
    batch = batch_of(
        trainer,
        tuple(np.vstack([given[f"obs_{i}"], given[f"next_obs_{i}"]]) for i in sensors),
        reward=[0, *given["rewards"]],
        done=last & (ending != "horizon"),
        interrupted=last & (ending == "interrupted"),
    )
    targets = trainer.prepare(batch)[0]
    close(targets.returns[:, 0], given["returns"])
    close(targets.advantage[:, 0], maths.standardized(torch.tensor(given["advantages"])), atol=1e-4)
    for key, expected in arrays(f"{kind}/gae/{ending}/normalizer_after/").items():
        close(trainer.actor.state_dict()[key], expected)


@pytest.mark.parametrize("kind", CASES)
def test_standardised_advantages(kind):
    given = arrays(f"{kind}/buffer/")
    close(maths.standardized(torch.tensor(given["advantages"])), given["advantages_normalized"])


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("kind", CASES)
def test_one_gradient_step(kind, fused):
    trainer, given = loaded(CASES[kind], time_horizon=32), arrays(f"{kind}/update/")
    rates = trainer.rates(int(given["step"]))
    assert [rates.learning_rate, rates.epsilon, rates.beta] == pytest.approx(
        [float(given[key]) for key in ("learning_rate", "epsilon", "beta")]
    )
    rows = np.arange(33) % 32
    masks = {"action_mask": given["action_masks"][rows]} if kind == "discrete" else {}
    obs = tuple(given[f"obs_{i}"][rows] for i in range(len(trainer.setup.byte_images)))
    batch = batch_of(trainer, obs, **{kind: given["actions"][rows]}, **masks)
    anchor, advantage, returns = (torch.tensor(given[k]).float() for k in ("old_log_probs", "advantages", "returns"))
    targets = Targets(anchor, advantage[:, None].expand_as(anchor), returns[:, None], None)
    update_step = trainer.update_step if fused else EagerStep(trainer.actor, trainer.critic, trainer.optimizer)
    (losses,) = update_step.steps(batch, targets, rates, torch.arange(32)[None])
    close(losses[POLICY_LOSS], given["policy_loss"])
    close(losses[VALUE_LOSS], given["value_loss"])
    for module in ("Policy", "Optimizer:critic"):
        for key, parameter in trainer.modules()[module].named_parameters():
            if parameter.requires_grad:
                network = fused and (update_step.actor if module == "Policy" else update_step.critic)
                gradient = network.adam.gradient_of(parameter) if fused else parameter.grad
                close(gradient, given[f"gradient/{module}/{key}"])
                close(parameter, given[f"after/{module}/{key}"], atol=2e-6)


@pytest.mark.parametrize("name", [name for name in PPO_CASES if name != "reward_signals"])
def test_a_saved_checkpoint_has_the_keys_and_adam_positions_of_the_layout(name):
    trainer, layout = loaded(name), load_case(name).layout
    saved = state.save(trainer.modules())
    assert {*saved, "global_step"} == set(layout)
    names = {
        parameter: f"{module}/{key}"
        for module in ("Policy", "Optimizer:critic")
        for key, parameter in trainer.modules()[module].named_parameters()
    }
    adam = layout["Optimizer:value_optimizer"]
    assert [names[p] for p in trainer.optimizer.param_groups[0]["params"]] == adam["positions"]
    assert " ".join(map(str, sorted(saved["Optimizer:value_optimizer"]["state"]))) == adam["positions_with_state"]
    assert saved["Optimizer:value_optimizer"]["param_groups"][0]["fused"] is None
