"""Behavioural cloning."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from fastagents_trainers.algorithms.base.cloning import Cloning, split_into_pieces
from fastagents_trainers.algorithms.ppo.settings import PPOHyperparameters
from fastagents_trainers.networks import Actor, SharedActorCritic
from fastagents_trainers.settings import CloningSettings, MemorySettings, TrainerSettings
from network_cases import CASES, behavior, network, random_actions, random_obs
from recordings import CPU, recording, saved_and_loaded

LOSS = "Losses/Pretraining Loss"
SPEC = behavior([(2,)], 1, [2, 3])


def cloning(actor, demo, settings, scale=3.0, **options):
    trainer = TrainerSettings(
        hyperparameters=PPOHyperparameters(batch_size=32, learning_rate=0.02, num_epoch=7),
        network_settings=settings,
        behavioral_cloning=CloningSettings(**options),
    )
    return Cloning(actor, trainer, {"": demo}, CPU, scale)


def noise(spec, rows):
    return recording(spec, random_obs(spec, rows, as_bytes=True), *random_actions(spec, rows))


@pytest.mark.parametrize(("squashed", "scale"), [(False, 3.0), (True, 1.0)])
def test_a_clone_sends_unity_what_was_demonstrated(squashed, scale):
    obs = torch.rand(128, 2) * 2 - 1
    push, choices = 0.8 * obs[:, :1], torch.stack((obs[:, 0] > 0, 2 * (obs[:, 1] > 0)), 1).long()
    settings = network(hidden_units=16)
    actor = Actor(SPEC, settings, squashed)
    learner = cloning(actor, recording(SPEC, [obs], push, choices), settings, scale)
    losses = [learner.update(step)[LOSS] for step in range(20)]
    assert losses[-1] < 0.2 * losses[0]
    encoding, _ = actor.network_body([obs])
    mean = actor.action_model.continuous(encoding).mean
    assert ((mean.tanh() if squashed else mean / 3) - push).abs().mean() < 0.06
    assert (actor.action_model.discrete(encoding, None).argmax(2) == choices).float().mean() > 0.95


def test_a_clone_with_memory_learns_to_repeat_an_earlier_cue():
    spec, settings = behavior([(1,)], 0, [2]), network(memory=MemorySettings(4, 16))
    cues = torch.arange(32) % 2
    obs = torch.zeros(32, 3, 1)
    obs[:, 0, 0] = cues * 2 - 1
    obs, answers = obs.view(-1, 1), cues.repeat_interleave(3)[:, None]
    actor = Actor(spec, settings)
    learner = cloning(actor, recording(spec, [obs], torch.zeros(96, 0), answers, [0, 0, 1] * 32), settings)
    assert [learner.update(0) for _ in range(6)][-1][LOSS] < 0.02
    assert actor.evaluate([obs], None, None, answers, None, 3).log_probs.exp().min() > 0.9


def test_pieces_end_at_episodes_and_between_files():
    demo = replace(noise(SPEC, 8), record=np.array([0, 1, 2, 3, 4, 5, 7, 8]), done=np.arange(8) == 3)
    assert split_into_pieces(demo, 3).tolist() == [[0, 1, 2], [3, -1, -1], [4, 5, -1], [6, 7, -1]]
    assert split_into_pieces(demo, 1).tolist() == [[row] for row in range(8)]


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({}, 3 * 3),
        ({"num_epoch": 1, "batch_size": 10}, 10),
        ({"batch_size": 500}, 3),
        ({"samples_per_update": 70}, 3 * 2),
        ({"samples_per_update": 31}, 3 * 3),
    ],
)
def test_gradient_steps_per_update(options, steps):
    learner = cloning(Actor(SPEC, network()), noise(SPEC, 100), network(), **options)
    learner.update(0)
    assert {int(state["step"]) for state in learner.optimizer.state.values()} == {steps}


def test_the_rate_falls_one_update_late_and_then_cloning_stops():
    actor = Actor(SPEC, network())
    learner = cloning(actor, noise(SPEC, 8), network(), steps=100, strength=0.5)
    for step, rate in ((50, 0.01), (75, 0.005), (120, 0.0025)):
        assert learner.update(step)[LOSS] > 0
        assert learner.optimizer.param_groups[0]["lr"] == pytest.approx(rate)
    before = saved_and_loaded(actor.state_dict())
    assert learner.update(130) == {LOSS: 0}
    assert_close(actor.state_dict(), before, rtol=0, atol=0)


def test_resumed_cloning_goes_on_as_the_original_does_and_leaves_the_gradients_alone():
    spec, settings, _ = CASES["everything"]
    demo = noise(spec, 7)
    actors = [SharedActorCritic(spec, settings, ["extrinsic"]) for _ in range(2)]
    original, resumed = (cloning(actor, demo, settings, steps=100) for actor in actors)
    original.update(50)
    actors[1].load_state_dict(actors[0].state_dict())
    resumed.load_extra_state(saved_and_loaded(original.extra_state()))
    weight = actors[1].action_model.continuous.mu.weight
    weight.grad = gradient = torch.ones_like(weight)
    for learner in (original, resumed):
        torch.manual_seed(1)
        learner.update(60)
    assert_close(actors[0].state_dict(), actors[1].state_dict())
    assert weight.grad is gradient and (gradient == 1).all()
