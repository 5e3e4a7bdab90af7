"""--initialize-from and --resume after the game or the config has changed."""

import logging
import shlex
import shutil
import sys
from dataclasses import replace
from statistics import fmean

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from changed_games import game
from fastagents.results.checkpoints import Checkpoint
from fastagents.results.recovery import FoundCheckpoint
from fastagents.training.inheriting import inherit
from fastagents_comms.errors import UserError
from fastagents_comms.specs import ActionSpec
from fastagents_trainers.algorithms.base import state
from fastagents_trainers.algorithms.base.trainer import Setup
from fastagents_trainers.algorithms.policy_spec import PolicySpec
from fastagents_trainers.algorithms.registry import trainer_class
from fastagents_trainers.settings import RewardSignalSettings, RNDSettings, SelfPlaySettings
from golden_cases import ALL_CASES, GOLDEN, load_case
from harness import behavior, files_under
from network_cases import random_obs
from replay_games import CPU, Noise, make_trainer, tensors_of
from results.kept_run import KEPT


@pytest.fixture(autouse=True)
def info(caplog):
    caplog.set_level(logging.INFO, "fastagents")


def spec_of(trainer):
    settings = trainer.setup.settings
    return PolicySpec("B", settings.trainer_type, trainer.setup.spec, settings.network_settings, (3, 0, 0))


def found_of(trainer, path=KEPT / "none.pt", *, described=True):
    extras = {"blueprint": spec_of(trainer).to_plain(), "trainer": trainer.extra_state()} if described else {}
    return FoundCheckpoint(path, Checkpoint(9, state.save(trainer.modules()), extras), [])


def start(trainer, found, hints=None):
    return inherit(spec_of(trainer), trainer, found, hints)


def features(actor, *obs):
    return actor.network_body(obs)[0]


def test_resume_on_a_grown_game_prints_a_command_that_keeps_the_bot(used_bench, earlier):
    config = {"behaviors": {"Pick": behavior(max_steps=3500)}}
    (refusal,) = used_bench.learn(config, "--resume", scene="PickGrown", code=1).logged("ERROR")
    assert "the sensors were 'vector' (3) and are now 'vector' (4)" in refusal
    words = shlex.split(refusal.splitlines()[-1], posix=sys.platform != "win32")
    assert words[0] == "fastagents-learn" and "--resume" not in words
    assert " --run-id run-2 --initialize-from run --env-args --scene scenes:PickGrown " in " ".join(words)
    assert files_under(used_bench.results / "run" / "Pick") == files_under(earlier.folder / "Pick")

    config["behaviors"]["Pick"]["max_steps"] = 600
    flags = ["--initialize-from", "run", "--changes", "Pick/vector: +0; Other/eyes: end"]
    run = used_bench.learn(config, *flags, scene="PickGrown", run_id="run-2")
    assert (
        "Pick has changed since that checkpoint, and starts out playing as it did.\n"
        "  Kept: the policy, the critic.\n"
        "  Added: vector grew from 3 to 4 (new: 0); Branch 1 is new, with 2 choices."
    ) in run.logged("INFO")
    assert fmean(run.returns()[:200]) > 0.85 and run.mean_return() > 0.85


@pytest.mark.parametrize("kind", ["sac", "dqn", "auto"])
def test_a_grown_learner_goes_on_learning_with_fresh_moments(kind):
    size, network = int(kind != "dqn"), {"normalize": True}
    hyper = {"steps_per_update": 20}
    old = make_trainer(kind, game({"V": (2,)}, size), hyper, network)
    noise = Noise(old)
    for _ in range(3):
        noise.update(200)
    new = make_trainer(kind, game({"V": (3,)}, 2 * size, (3, 2)), hyper, network | {"hidden_units": 12})
    start(new, found_of(old))
    new.start(0, None)
    assert not [name for name in tensors_of(new) if "exp_avg" in name]
    new._actor_starts_at, noise = 0, Noise(new)
    for _ in range(3):
        noise.update(200)
    assert new.actor.network_body.stack.layers[0].weight[:8, 2].all()
    assert all(tensor.isfinite().all() for tensor in tensors_of(new).values())


@pytest.mark.parametrize(
    ("before", "now", "continuous"), [("ppo", "auto", 0), ("auto", "ppo", 0), ("sac", "auto", 2), ("ppo", "poca", 2)]
)
def test_the_policy_passes_to_another_algorithm(before, now, continuous, caplog):
    old, new = (make_trainer(kind, game({"V": (2,)}, continuous)) for kind in (before, now))
    for parameter in old.actor.parameters():
        parameter.data += parameter.requires_grad * torch.randn_like(parameter)
    start(new, found_of(old))
    assert_close(new.actor.state_dict(), old.actor.state_dict())
    assert "playing as it did.\n  Kept: the policy.\n  Starts afresh: the critic." in caplog.text


@pytest.mark.parametrize(
    ("before", "now", "continuous", "network", "text"),
    [
        ("ppo", "auto", 1, {}, "trainer_type was ppo and is now auto, which makes continuous actions in another way"),
        ("auto", "ppo", 1, {}, "trainer_type was auto and is now ppo"),
        ("dqn", "auto", 0, {}, "makes its choices in another way"),
        ("ppo", "auto", 0, {"normalize": True, "hidden_units": 4}, "was 8 and is now 4; normalize was false and is"),
    ],
)
def test_a_start_of_auto_that_would_lose_the_bot_is_refused(before, now, continuous, network, text):
    spec = game({"V": (2,)}, continuous)
    with pytest.raises(UserError, match=f"the bot would be lost: .*{text}"):
        start(make_trainer(now, spec, network=network), found_of(make_trainer(before, spec)))


def test_a_loss_is_a_warning_and_a_new_signal_starts_afresh(caplog):
    signals = {"extrinsic": RewardSignalSettings(), "rnd": RNDSettings()}
    new = make_trainer("ppo", game({"V": (2,)}), reward_signals=signals)
    start(new, found_of(make_trainer("ppo", game({"V": (2,), "W": (3,)}))))
    assert caplog.record_tuples[-1][1:] == (
        logging.WARNING,
        "B has changed since that checkpoint, and may play worse until it has learnt again.\n"
        "  Kept: the policy, the critic.\n  Lost: W (3) is gone.\n  Starts afresh: the reward signal rnd.",
    )


def test_a_critic_that_becomes_shared_does_not_overwrite_the_policy():
    old, x = make_trainer("ppo", game({"V": (2,)})), torch.randn(4, 2)
    new = make_trainer("ppo", old.setup.spec, {"shared_critic": True})
    start(new, found_of(old))
    assert_close(features(new.actor, x), features(old.actor, x))


def test_the_opponents_of_a_run_in_format_1_are_carried_over(caplog):
    path = KEPT / "Duel" / "checkpoint.pt"
    checkpoint = Checkpoint.read(path)
    before, saved = PolicySpec.from_plain(checkpoint.extras["blueprint"]), checkpoint.extras["self_play"]
    ((sensor,), actions) = before.spec
    spec = game({sensor.name: (sensor.shape[0] + 1,)}, *actions)
    network = {"hidden_units": 6, "num_layers": 1, "normalize": True}
    new = make_trainer("ppo", spec, network=network, self_play=SelfPlaySettings(initial_elo=1000))
    saved["ladder"] = [{"step": 408, "weights": saved["pool"][0]["weights"]}]
    carried = start(new, FoundCheckpoint(path, checkpoint, []))["self_play"]
    assert carried["ladder"] == []  # its steps and its sensors are those of the other run
    assert "Kept: the policy, the critic, 2 opponents." in caplog.text
    assert (carried["elo"], carried["last_save"]) == (1000, 0)
    x = torch.randn(4, *sensor.shape)
    for now, was in zip(carried["pool"], saved["pool"], strict=True):
        assert now["elo"] - 1000 == pytest.approx(was["elo"] - saved["elo"])
        opponent = spec_of(new).actor(now["weights"])
        assert_close(features(opponent, F.pad(x, (0, 1), value=3))[:, :4], features(before.actor(was["weights"]), x))


@pytest.mark.skipif(not GOLDEN.is_dir(), reason="needs the shared folder, with checkpoints of mlagents-learn")
@pytest.mark.parametrize("name", ALL_CASES)
def test_a_checkpoint_of_mlagents_grows(name, tmp_path, caplog):
    case, path = load_case(name), tmp_path / "checkpoint.pt"
    shutil.copy(GOLDEN / "checkpoints" / name / "checkpoint.pt", path)
    path.with_suffix(".onnx").write_bytes(case.model)
    sensors, (continuous, branches) = list(case.spec.observation_specs), case.spec.action_spec
    at = max(at for at, sensor in enumerate(sensors) if len(sensor.shape) == 1)
    sensors[at] = sensors[at]._replace(shape=(sensors[at].shape[0] + 4,))
    spec = case.spec._replace(observation_specs=sensors, action_spec=ActionSpec(continuous + 1, (*branches, 2)))
    signals = {name: one for name, one in case.settings.reward_signals.items() if name != "gail"}
    settings = replace(case.settings, reward_signals=signals, behavioral_cloning=None)
    new = trainer_class(settings.trainer_type)(Setup(spec, (False,) * len(sensors), settings, CPU))
    start(new, FoundCheckpoint(path, Checkpoint.read(path), []))
    assert "starts out playing as it did" in caplog.text and "afresh" not in caplog.text
    obs = random_obs(spec, 4)
    old_obs = [sensor[:, :-4] if index == at else sensor for index, sensor in enumerate(obs)]
    old = replace(spec_of(new), spec=case.spec).actor(case.checkpoint["Policy"])
    assert_close(features(new.actor, *obs), features(old, *old_obs))


def test_without_its_model_a_checkpoint_of_mlagents_grows_only_where_the_weights_tell_how():
    def grown(before, now, **network):
        old, new = (make_trainer("ppo", game(sensors), network=network) for sensors in (before, now))
        start(new, found_of(old, described=False))
        return new.actor.network_body.stack.layers[0].weight.any(0).tolist()

    assert grown({"A": (2,)}, {"A": (3,)}) == [True, True, False]
    assert grown({"A": (1,), "B": (3,)}, {"A": (2,), "B": (3,)}, normalize=True) == [True, False, True, True, True]
    assert all(grown({"A": (1,), "B": (1, 20, 20), "C": (2, 2)}, {"A": (1,), "B": (1, 20, 20), "C": (2, 2)}))
    for other in ((3,), (1, 20, 20)):
        with pytest.raises(UserError, match="does not say how large each sensor was"):
            grown({"A": (1,), "B": other}, {"A": (2,), "B": other})


def test_resume_lists_the_edits(used_bench):
    config = {"behaviors": {"Pick": behavior(max_steps=3200, checkpoint_interval=1200, hyperparameters={"beta": 0.01})}}
    run = used_bench.learn(config | {"environment_parameters": {"mass": 2}}, "--resume", scene="Pick")
    assert (
        "The config has changed since the run was last trained:\n"
        "  Pick.hyperparameters.beta was 0.005 and is now 0.01\n"
        "  Pick.max_steps was 3000 and is now 3200\n"
        "  environment_parameters.mass was not set and is now 2"
    ) in run.logged("INFO")
