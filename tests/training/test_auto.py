"""`trainer_type: auto` and `--auto`, from the config to the model."""

import pytest
import yaml
from torch.testing import assert_close

from fastagents.config import load, parse_flags, settings_for
from fastagents_comms.errors import UserError
from harness import Bench, behavior


def options_of(tmp_path, config, *flags):
    (tmp_path / "game.yaml").write_text(yaml.safe_dump(config))
    return load(parse_flags([str(tmp_path / "game.yaml"), *flags])).options


def test_the_flag_keeps_what_the_game_needs_and_drops_the_hyperparameters(tmp_path):
    network = {"hidden_units": 512, "memory": {"sequence_length": 8}}
    signals = {"extrinsic": {"gamma": 0.9}, "curiosity": {}}
    config = {
        "default_settings": behavior(max_steps=77, network_settings=network, reward_signals=signals, self_play={})
    }
    before, after = (settings_for(options_of(tmp_path, config, *flags), "Any") for flags in ([], ["--auto"]))
    assert (before.trainer_type, after.trainer_type) == ("ppo", "auto")
    assert (after.max_steps, after.reward_signals, after.self_play) == (77, before.reward_signals, before.self_play)
    assert after.network_settings.memory == before.network_settings.memory
    assert (after.network_settings.hidden_units, after.network_settings.normalize) == (128, True)


def test_auto_takes_nothing_from_the_defaults_of_another_algorithm_and_names_leftovers(tmp_path):
    own = {"trainer_type": "auto", "network_settings": {"hidden_units": 64}}
    settings = options_of(tmp_path, {"default_settings": behavior(max_steps=5), "behaviors": {"A": own}}).behaviors["A"]
    assert (settings.max_steps, settings.hyperparameters.buffer_size) == (5, 1_000_000)
    assert (settings.network_settings.hidden_units, settings.network_settings.normalize) == (64, True)
    with pytest.raises(UserError, match="Remove the whole hyperparameters section"):
        options_of(tmp_path, {"default_settings": behavior(trainer_type="auto")})


@pytest.mark.parametrize("signals", [{}, {"reward_signals": None}, {"reward_signals": {"extrinsic": None, "rnd": {}}}])
def test_gamma_is_the_same_however_it_is_left_out(tmp_path, signals):
    options = options_of(tmp_path, {"behaviors": {"A": {"trainer_type": "auto", **signals}, "B": {}}})
    assert [options.behaviors[name].reward_signals["extrinsic"].gamma for name in "AB"] == [0.99, 0.99]


def test_a_pinned_seeded_run_learns_repeats_and_resumes(tmp_path):
    hyper = {"steps_per_update": 8, "batch_size": 64}
    settings = {"trainer_type": "auto", "hyperparameters": hyper, "max_steps": 4500, "summary_freq": 500}
    bench, config = Bench(tmp_path), {"default_settings": settings}
    first, second = (bench.learn(config, "--seed", 3, scene="Hybrid", run_id=name) for name in ("first", "second"))
    assert first.mean_return(last=0.1) > 0.7
    assert "Under trainer_type auto, Hybrid learns from a replay buffer" in first.console
    assert_close(first.checkpoint("Hybrid")["Policy"], second.checkpoint("Hybrid")["Policy"], rtol=0, atol=0)
    settings["max_steps"] = 5000
    assert bench.learn(config, "--resume", scene="Hybrid", run_id="first").mean_return(last=1) > 0.7


def test_groups_are_handed_to_poca(tmp_path):
    run = Bench(tmp_path).learn({"default_settings": behavior(max_steps=200)}, "--auto", scene="Coop")
    assert "Coop trains with poca, because its agents are in groups" in run.console
    assert run.checkpoint("Coop")["fastagents"]["blueprint"]["trainer_type"] == "poca"


def test_every_kind_of_sensor_trains_with_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("fastagents_trainers.algorithms.auto.trainer._WARM_UP", 100)
    network = {"memory": {"sequence_length": 2, "memory_size": 8}, "hidden_units": 8}
    settings = {"trainer_type": "auto", "hyperparameters": {"steps_per_update": 50}, "network_settings": network}
    run = Bench(tmp_path).learn({"default_settings": settings | {"max_steps": 600}}, scene="KitchenSink")
    assert run.checkpoint("KitchenSink")["Optimizer:auto_encoder_optimizer"]["state"][0]["step"] > 3
