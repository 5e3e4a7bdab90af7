"""The steps of auto on two cores."""

import threading
from itertools import repeat

import pytest
import torch
from torch.testing import assert_close

from fastagents_trainers.algorithms.auto import trainer as auto
from fastagents_trainers.algorithms.auto import update_step
from fastagents_trainers.algorithms.auto.update_step import UpdateStep
from made_records import vector_spec
from replay_games import Noise, make_trainer, tensors_of

SPACES = [
    vector_spec(continuous=2),
    vector_spec(continuous=0, branches=(3, 2)),
    vector_spec(continuous=1, branches=(3,)),
]


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(auto, "_WARM_UP", 20)
    monkeypatch.setattr("fastagents_trainers.devices.products.uses_bfloat16", lambda _: False)
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize("spec", SPACES)
def test_two_cores_give_the_weights_of_one(spec, monkeypatch):
    fit_critics, names = UpdateStep.fit_critics, []

    def watched(*arguments, **keys):
        names.append(threading.current_thread().name)
        return fit_critics(*arguments, **keys)

    def trained(threads):
        torch.set_num_threads(1)
        trainer = make_trainer("auto", spec, {"steps_per_update": 9})
        trainer.smoothness = 0.5
        game = Noise(trainer)
        torch.set_num_threads(threads)
        game.update(100)
        game.update(100)
        return tensors_of(trainer)

    monkeypatch.setattr(UpdateStep, "fit_critics", watched)
    assert_close(trained(2), trained(1), rtol=0, atol=0)
    assert set(names) == {"critic_0", "MainThread"}


@pytest.mark.parametrize("spec", SPACES)
@pytest.mark.parametrize("still", ["actor", "critics"])
def test_one_side_learns_what_the_plain_steps_do_while_the_other_stands_still(spec, still, monkeypatch):
    """Otherwise they differ, because the pipeline computes targets a round ahead."""
    monkeypatch.setattr(torch, "randn_like", lambda like: torch.full_like(like, 0.5))
    monkeypatch.setattr(update_step, "TARGET_RATE", 0)

    def trained(with_pipeline):
        trainer = make_trainer("auto", spec, {"steps_per_update": 9})
        trainer.smoothness, trainer._has_pipeline = 0.5, with_pipeline
        if still == "actor":
            trainer._turns = lambda: repeat(None)
        else:
            trainer.update_step.critic_adam.param_groups[0]["eps"] = 1e30
        Noise(trainer).update(130)
        assert trainer.gradient_steps > 8
        learner = trainer.critics if still == "actor" else trainer.actor
        return learner.state_dict(), trainer.update_step.policy.coefficients()

    assert_close(trained(True), trained(False))
