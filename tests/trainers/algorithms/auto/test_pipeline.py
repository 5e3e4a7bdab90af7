"""The steps of auto on two cores."""

import threading

import pytest
import torch
from torch.testing import assert_close

from fastagents_trainers.algorithms.auto import trainer as auto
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
    monkeypatch.setattr(auto, "uses_bfloat16", lambda _: False)
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize("spec", SPACES)
def test_two_cores_give_the_weights_of_one(spec, monkeypatch):
    train_critics, names = UpdateStep.train_critics, []

    def watched(*arguments):
        names.append(threading.current_thread().name)
        return train_critics(*arguments)

    def trained(threads):
        torch.set_num_threads(1)
        trainer = make_trainer("auto", spec, {"steps_per_update": 9})
        trainer.smoothness = 0.5
        game = Noise(trainer)
        torch.set_num_threads(threads)
        game.update(100)
        game.update(100)
        return tensors_of(trainer)

    monkeypatch.setattr(UpdateStep, "train_critics", watched)
    assert_close(trained(2), trained(1), rtol=0, atol=0)
    assert set(names) == {"critic_0", "MainThread"}


@pytest.mark.parametrize("spec", SPACES)
def test_it_learns_what_the_plain_steps_do_while_the_critics_stand_still(spec, monkeypatch):
    """Only then is the copy that the actor follows the same as the critics."""
    monkeypatch.setattr(torch, "randn_like", lambda like: torch.full_like(like, 0.5))

    def trained(with_pipeline):
        trainer = make_trainer("auto", spec, {"steps_per_update": 9})
        trainer.update_step._critic_adam.step = lambda: None
        trainer._pipeline = trainer._pipeline if with_pipeline else None
        Noise(trainer).update(100)
        assert trainer.gradient_steps > 8
        return tensors_of(trainer), trainer.update_step.online.gradient

    assert_close(trained(True), trained(False))
