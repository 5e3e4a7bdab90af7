"""A saved configuration is a config."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from changed_games import game
from fastagents.config import to_document
from fastagents_trainers.algorithms.auto.settings import adapt

EVERYTHING = Path(__file__).with_name("everything.yaml").read_text(encoding="utf-8")


@pytest.mark.parametrize("dump", [yaml.safe_dump, json.dumps, lambda data: json.dumps(data, separators=(",", ":"))])
def test_a_saved_configuration_loads_to_the_same_options(config, dump):
    options = config(EVERYTHING, "--seed", "9").options
    assert config(dump(to_document(options))).options == options


def test_a_saved_configuration_loads_where_auto_has_chosen_another_algorithm(config):
    options = config("default_settings: {trainer_type: auto, self_play: {}}").options
    chosen, _ = adapt(options.default_settings, game({"V": (2,)}), has_groups=False)
    assert chosen.trainer_type == "ppo"
    options = replace(options, behaviors={"Duel": chosen})
    assert config(yaml.safe_dump(to_document(options))).options == options


def test_the_document_has_only_the_sections_of_mlagents_in_its_order(config):
    document = to_document(config(EVERYTHING, "--collectors", "2", "--deterministic").options)
    assert " ".join(document) == (
        "default_settings behaviors env_settings engine_settings environment_parameters "
        "checkpoint_settings torch_settings debug"
    )
    kart = document["behaviors"]["Kart"]
    assert list(kart["hyperparameters"])[6:9] == ["num_epoch", "shared_critic", "learning_rate_schedule"]
    assert kart["network_settings"]["deterministic"] is True
