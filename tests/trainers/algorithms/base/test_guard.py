import math

import pytest
import torch
from torch.testing import assert_close

from fastagents_trainers import settings
from fastagents_trainers.algorithms.base import state
from fastagents_trainers.algorithms.base.guard import Guard
from fastagents_trainers.algorithms.base.trainer import Setup
from fastagents_trainers.algorithms.ppo.trainer import PPOTrainer
from fastagents_trainers.algorithms.registry import ALGORITHMS, trainer_class
from fastagents_trainers.data.assembly import Assembler
from harness import Bench, behavior
from made_records import make_records, vector_spec

SPEC = vector_spec(branches=(3,))


def make_trainer(kind, signals=("extrinsic",), **hyper):
    paces = ("steps_per_update", "reward_signal_steps_per_update")
    hyper |= {key: 16 for key in paces if hasattr(ALGORITHMS[kind].hyperparameters, key)}
    chosen = settings.TrainerSettings(
        kind,
        hyperparameters=ALGORITHMS[kind].hyperparameters(batch_size=32, buffer_size=64, **hyper),
        network_settings=settings.NetworkSettings(normalize=True, hidden_units=8, num_layers=1),
        reward_signals={name: settings.REWARD_SIGNALS[name]() for name in signals},
    )
    return trainer_class(kind)(Setup(SPEC, (False,), chosen, torch.device("cpu")))


def updates(trainer):
    """A function that plays 200 steps and learns from them."""
    assembler, step = Assembler(), 0

    def update(**columns):
        nonlocal step
        records = make_records(200, SPEC, seed=step, message=range(step, step + 200), **columns)
        step += 200
        trainer.add(assembler.add(records, []))
        trainer.update(trainer.take(), step)

    return update


def everything(trainer):
    def numbers(value):
        if isinstance(value, dict):
            return {key: numbers(item) for key, item in value.items() if isinstance(item, dict | torch.Tensor)}
        return value.clone()

    return numbers(state.save(trainer.modules()) | trainer.extra_state())


@pytest.mark.parametrize("signals", [("extrinsic",), ("extrinsic", "curiosity")])
@pytest.mark.parametrize("kind", ALGORITHMS)
def test_a_spoilt_update_is_undone_in_place_and_learning_goes_on(kind, signals):
    trainer = make_trainer(kind, signals)
    guard, update = Guard(trainer), updates(trainer)
    update()
    assert guard.keep_or_undo()
    good, addresses = everything(trainer), [p.data_ptr() for p in trainer.actor.parameters()]
    held_back = 0 if ALGORITHMS[kind].off_policy else 100  # an unfinished trajectory waits for the next update
    update(reward=[math.nan] * (200 - held_back) + [0] * held_back)
    assert not guard.keep_or_undo()
    assert_close(everything(trainer), good, rtol=0, atol=0)
    assert [p.data_ptr() for p in trainer.actor.parameters()] == addresses
    update()
    assert guard.keep_or_undo()
    assert not all(torch.equal(p, good["Policy"][name]) for name, p in trainer.actor.named_parameters())


@pytest.mark.parametrize("part", ["normaliser", "moment", "signal's moment"])
def test_more_than_the_weights_is_watched_from_the_first_update_on(part):
    trainer = make_trainer("ppo", ("extrinsic", "rnd"))
    guard, first = Guard(trainer), trainer.weights()
    updates(trainer)()
    if part == "normaliser":
        tensor = next(t for name, t in trainer.actor.named_buffers() if name.endswith("running_variance"))
    else:
        optimizer = trainer.optimizer if part == "moment" else trainer.signals["rnd"].optimizer
        tensor = next(iter(optimizer.state.values()))["exp_avg_sq"]
    tensor.fill_(math.inf)
    assert not guard.keep_or_undo()
    assert tensor.isfinite().all()
    assert_close(trainer.weights(), first, rtol=0, atol=0)


@pytest.mark.parametrize(("kind", "hyper"), [*((kind, {}) for kind in ALGORITHMS), ("ppo", {"shared_critic": True})])
@pytest.mark.parametrize("order", [1, -1], ids=["added", "removed"])
def test_a_checkpoint_and_its_opponents_load_with_other_reward_signals(kind, hyper, order):
    old, new = (make_trainer(kind, names, **hyper) for names in [("extrinsic",), ("curiosity", "extrinsic")][::order])
    updates(old)()
    saved = state.save(old.modules())
    assert state.differences(new.modules(), saved) == []
    state.load(new.modules(), saved)
    new.load_extra_state(old.extra_state())
    assert new.unity_model((3, 0, 0)) == new.unity_model((3, 0, 0), old.weights()) == old.unity_model((3, 0, 0))
    guard = Guard(new)
    updates(new)()
    assert guard.keep_or_undo()


def test_a_run_outlives_single_bad_updates_and_stops_with_the_last_good_model_when_they_persist(tmp_path, monkeypatch):
    update, good = PPOTrainer.update, []

    def spoil(trainer, work, step):
        report = update(trainer, work, step)
        if trainer.version in (1, 3):
            good[:] = [trainer.weights()]
        else:
            next(iter(trainer.optimizer.state)).data.fill_(math.nan)
        return report

    monkeypatch.setattr(PPOTrainer, "update", spoil)
    run = Bench(tmp_path).learn({"behaviors": {"Pick": behavior(max_steps=10**5)}}, scene="Pick", code=1)
    assert "and was undone (1 so far)" in run.logged("WARNING")[0]
    assert run.logged("ERROR")[0].startswith("5 updates of Pick in a row")
    assert 8 * 256 <= run.step("Pick") < 10 * 256
    assert_close(run.checkpoint("Pick")["Policy"], good[0], rtol=0, atol=0)
    assert (run.folder / "Pick.onnx").is_file()
