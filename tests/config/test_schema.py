"""The JSON Schema, judged by the `jsonschema` library and held against the loader."""

import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from fastagents.cli import main
from fastagents.config import to_document
from fastagents.config.schema import SHIPPED, schema_text
from fastagents.demo import CONFIG
from shared_data import SHARED, needs_shared

SCHEMA = json.loads(schema_text())
EVERYTHING = Path(__file__).with_name("everything.yaml")
EXAMPLES = [*sorted((Path(__file__).parents[2] / "config").glob("*.yaml")), CONFIG, EVERYTHING]


class EditorLoader(yaml.SafeLoader):
    """Plain values as YAML 1.2 reads them: 3e-4 is a number, while `yes` and 500_000 are text."""


EditorLoader.yaml_implicit_resolvers = {}
for tag, pattern in {
    "null": "~|null|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?\d+",
    "float": r"[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?",
    "merge": "<<",
}.items():
    EditorLoader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{pattern})$"), None)

either_yaml = pytest.mark.parametrize("loader", [yaml.SafeLoader, EditorLoader], ids=["1.1", "1.2"])


def complaints(text, loader=EditorLoader):
    errors = Draft7Validator(SCHEMA).iter_errors(yaml.load(text, loader))
    return [f"{error.json_path}: {error.message}" for error in errors]


def behavior(settings):
    return f"behaviors: {{A: {{{settings}}}}}"


def keys(part):
    """Every key that a section offers, with its schema."""
    if isinstance(part, dict):
        if part.get("additionalProperties") is False:
            yield from part["properties"].items()
        part = list(part.values())
    for inner in part if isinstance(part, list) else ():
        yield from keys(inner)


def test_the_shipped_file_is_current():
    current = SHIPPED.read_text(encoding="utf-8") == schema_text()
    assert current, "Run: python -m fastagents schema --output fastagents/config/config.schema.json"


def test_it_is_a_valid_schema():
    assert Draft7Validator(Draft7Validator.META_SCHEMA).is_valid(SCHEMA)


def test_the_command_prints_it_or_writes_it(capsys, tmp_path):
    assert main(["schema"]) == 0
    assert json.loads(capsys.readouterr().out) == SCHEMA
    assert main(["schema", "--output", str(tmp_path / "a.json")]) == 0
    assert json.loads((tmp_path / "a.json").read_bytes()) == SCHEMA
    assert main(["schema", "--output", str(tmp_path / "no" / "a.json")]) == 1
    assert "Choose another --output" in capsys.readouterr().err


def test_every_key_has_a_description():
    found = list(keys(SCHEMA))
    assert len(found) > 150
    assert [key for key, entry in found if not re.fullmatch(r"\S.{8,}\.", entry["description"])] == []


def test_every_value_has_a_default_that_it_accepts_unless_it_is_required():
    values = [(key, entry) for key, entry in keys(SCHEMA) if "object" not in entry.get("type", "object")]
    required = {"demo_path", "behavior", "name", "curriculum", "sampler_type", "min", "max"}
    assert {key for key, entry in values if "default" not in entry} == required
    assert all(Draft7Validator(entry).is_valid(entry["default"]) for key, entry in values if key not in required)


def test_defaults_depend_on_the_trainer_type():
    sizes = [SCHEMA["definitions"][f"{name}_hyperparameters"]["properties"]["batch_size"] for name in ("ppo", "sac")]
    assert [size["default"] for size in sizes] == [1024, 128]


@either_yaml
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_it_accepts_the_examples(path, loader):
    assert complaints(path.read_bytes(), loader) == []


def test_it_accepts_a_runs_configuration(config):
    for path in EXAMPLES:
        assert complaints(yaml.safe_dump(to_document(config(path.read_bytes()).options))) == [], path


@needs_shared
@either_yaml
def test_it_accepts_the_official_configs(loader):
    folder = SHARED / "golden" / "configs"
    resolved = json.loads((folder / "resolved.json").read_bytes())
    assert len(resolved) > 20
    for name, document in resolved.items():
        assert complaints((folder / name).read_bytes(), loader) == [], name
        assert Draft7Validator(SCHEMA).is_valid(document), name


@either_yaml
@pytest.mark.parametrize(
    "text",
    [
        behavior("trainer_type: ppo, max_steps: 5.0e5, summary_freq: 10_000, hyperparameters: {learning_rate: 3e-4}"),
        behavior("threaded: yes, network_settings: , self_play: "),
        "default_settings: {trainer_type: sac}\n" + behavior("hyperparameters: {tau: 0.01}"),
        "default_settings: {behavioral_cloning: {demo_path: game.yaml}}\n" + behavior("behavioral_cloning: {steps: 5}"),
        behavior("") + "\nenv_settings: {env_path: Game, num_envs: auto, env_args: -level 3}",
        behavior("") + "\nfastagents: {cpu_limit: 4, max_time: 8h, pacing: sync}\ncheckpoint_settings: {run_id: 7}",
        behavior("") + "\nenvironment_parameters: {wind: -1e-3}",
    ],
)
def test_it_accepts_what_loads_without_a_warning(config, text, loader):
    assert config(text).warnings == ()
    assert complaints(text, loader) == []


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("behaviours: {}", "behaviours"),
        (behavior("max_step: 5"), "max_step"),
        (behavior("trainer_type: a2c"), "a2c"),
        (behavior("trainer_type: ppo, hyperparameters: {tau: 0.1}"), "tau"),
        (behavior("trainer_type: poca, hyperparameters: {shared_critic: true}"), "shared_critic"),
        (behavior("trainer_type: sac, hyperparameters: {steps_per_update: 0}"), "steps_per_update"),
        (behavior("trainer_type: dqn, hyperparameters: {exploration_final_eps: 2}"), "exploration_final_eps"),
        (behavior("trainer_type: ppo, hyperparameters: {batch_size: 0}"), "batch_size"),
        (behavior("trainer_type: ppo, hyperparameters: {learning_rate: -3e-4}"), "learning_rate"),
        (behavior("hyperparameters: {batch_size: 64}"), "trainer_type"),
        ("default_settings: {}\n" + behavior("hyperparameters: {batchsize: 64}"), "batchsize"),
        (behavior("max_steps: 500k"), "max_steps"),
        (behavior("reward_signals: {gail: {strength: 1}}"), "demo_path"),
        (behavior("reward_signals: {}"), "reward_signals"),
        (behavior("network_settings: {vis_encode_type: cnn}"), "cnn"),
        ("env_settings: {base_port: 70000}", "base_port"),
        ("fastagents: {demo: true}", "demo"),
        ("environment_parameters: {wind: {sampler_type: uniform, sampler_parameters: {mean: 1}}}", "wind"),
        ("environment_parameters: {wind: {curriculum: [{value: 1}]}}", "wind"),
    ],
)
@either_yaml
def test_it_refuses_what_the_loader_refuses(refusal, text, word, loader):
    assert word in refusal(text)
    assert word in " ".join(complaints(text, loader))


@pytest.mark.parametrize("settings", ["network_settings: {hiden_units: 8}", "threaded: 'false'", "max_steps: 64.9"])
def test_it_refuses_what_the_loader_only_warns_of(config, settings):
    assert config(behavior(settings)).warnings
    assert complaints(behavior(settings))
