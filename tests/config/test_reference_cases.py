"""The loader against what mlagents 1.1.0 was recorded to do."""

import json

import pytest

from fastagents.config import to_document
from shared_data import SHARED, needs_shared

pytestmark = needs_shared

GOLDEN = SHARED / "golden" / "configs"
CASES = SHARED / "config-cases"

# Where fastagents differs on purpose, and what it gives instead.
DIFFERENT = {
    "summary_freq_exponent": {"behaviors.A.summary_freq": 10000},
    "enum_wrong_case": {"behaviors.A.network_settings.vis_encode_type": "simple"},
    "trainer_type_wrong_case": {"behaviors.A.trainer_type": "ppo"},
    "parameter_exponent": {"environment_parameters.p.curriculum.0.value.sampler_parameters.value": 0.001},
    "load_flag": {"checkpoint_settings.resume": True, "checkpoint_settings.load_model": True},
    "deterministic_flag_default_settings": {"default_settings.network_settings.deterministic": True},
    "env_args_as_string": {"env_settings.env_args": ["-ab"]},
}


def recorded(path):
    data = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    pairs = data.items() if isinstance(data, dict) else ((case["name"], case) for case in data)
    return [pytest.param(name, case, id=name) for name, case in pairs]


def picked(options, dotted_keys):
    found = {}
    for dotted in dotted_keys:
        value = to_document(options)
        for key in dotted.split("."):
            value = value[int(key) if isinstance(value, list) else key]
        found[dotted] = value
    return found


def in_order(value):
    return json.loads(json.dumps(value), object_pairs_hook=list)


@pytest.mark.parametrize(("name", "expected"), recorded(GOLDEN / "resolved.json"))
def test_example_configs_resolve_to_the_same_values_in_the_same_order(config, name, expected):
    assert in_order(to_document(config((GOLDEN / name).read_bytes()).options)) == in_order(expected)


@pytest.mark.parametrize(("name", "case"), recorded(GOLDEN / "edge_cases.json"))
def test_edge_cases(config, refusal, name, case):
    expected = DIFFERENT.get(name, case.get("resolved"))
    if expected is None:
        refusal(case["yaml"], *case["flags"])
    else:
        assert picked(config(case["yaml"], *case["flags"]).options, expected) == expected


@pytest.mark.parametrize(("name", "case"), recorded(CASES / "expected.json"))
def test_files_as_users_write_them(config, refusal, name, case):
    content = (CASES / name).read_bytes()
    if "refuse" in case:
        said = refusal(content)
    else:
        loaded = config(content)
        assert picked(loaded.options, case["accept"]) == case["accept"]
        said = " ".join(loaded.warnings)
    assert [word for word in case.get("refuse", case.get("warn", [])) if word.lower() not in said.lower()] == []
