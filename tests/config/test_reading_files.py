"""Encodings, white space, YAML syntax and the limits on size."""

import json

import pytest

from fastagents.config import load, parse_flags
from fastagents_comms.errors import UserError

CLEAN = """\
behaviors:
  Kart:
    max_steps: 900
    network_settings:
      hidden_units: 24
environment_parameters:
  wind:
    curriculum:
      - name: calm
        value: 1
"""


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN.replace("\n", "\r\n").encode("utf-8-sig"), id="bom and crlf"),
        pytest.param(CLEAN.replace("\n", "\r"), id="cr"),
        pytest.param(CLEAN.encode("utf-16"), id="utf-16"),
        pytest.param(CLEAN.encode("utf-16-be"), id="utf-16 without a mark"),
        pytest.param(("# été\u2026 x: [\n" + CLEAN).encode("cp1252"), id="western comment"),
        pytest.param(("# 学習の設定表\n" + CLEAN).encode("shift_jis"), id="japanese comment"),
        pytest.param(CLEAN.replace("  ", "\t"), id="tabs"),
        pytest.param(CLEAN.replace("  ", "\t").replace("\tvalue", "  value"), id="tabs, aligned with spaces"),
        pytest.param(CLEAN.replace(": 900", ":\t900\t# short\t\n\t\n\t# note"), id="tabs that do not indent"),
        pytest.param(CLEAN.replace(" ", "\u00a0"), id="no-break spaces"),
        pytest.param(CLEAN.replace("max_steps", "\u200bmax_steps"), id="zero-width space"),
        pytest.param("---\n" + CLEAN.rstrip(), id="document marker"),
    ],
)
def test_ordinary_files_read_like_the_clean_one(config, content):
    loaded = config(content)
    assert loaded.options.behaviors["Kart"].max_steps == 900
    assert (loaded.options, loaded.warnings) == (config(CLEAN).options, ())


@pytest.mark.parametrize("name", ["赤\u3000チーム", "Kart \U0001f3ce", "007", "on"])
def test_behavior_names_are_kept_as_written(config, name):
    assert list(config(f"behaviors:\n  {name}: {{}}").options.behaviors) == [name]
    assert list(config(json.dumps({"behaviors": {name: {}}}, indent="\t")).options.behaviors) == [name]


def test_merges_are_shallow_and_the_first_source_wins(config):
    behaviors = config(
        "behaviors:\n"
        "  A: &a {max_steps: 1, network_settings: {num_layers: 5}}\n"
        "  B: &b {max_steps: 2, time_horizon: 3}\n"
        "  C: {network_settings: {hidden_units: 8}, <<: [*a, *b]}\n"
    ).options.behaviors
    merged = behaviors["C"]
    assert (merged.max_steps, merged.time_horizon, merged.network_settings.num_layers) == (1, 3, 2)


def test_a_repeated_key_warns_with_both_lines(config):
    loaded = config("behaviors:\n  A:\n    max_steps: 1\n    max_steps: 2\n")
    [warning] = loaded.warnings
    assert loaded.options.behaviors["A"].max_steps == 2
    assert "line 3" in warning and "line 4" in warning


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("# nothing\n", ["game.yaml is empty"]),
        ("just words", ["line 1", "key: value"]),
        (CLEAN.replace("    max_steps", "\tmax_steps"), ["line 3", "tab"]),
        (CLEAN.replace("    network", "   network"), ["line 4", "line up"]),
        (CLEAN.replace("units: 24", "units:24"), ["line 4", "space after the colon"]),
        ('debug: true\nenv_settings: {env_path: "C:\\Games\\kart"}', ["line 2", "backslash"]),
        ('env_settings: {env_path: "builds\\new"}', ["line 1", "env_path", "backslash"]),
        ('env_settings: {env_path: "C:\\Uffffffff"}', ["backslash"]),
        ("env_settings:\n  env_path: 'kart\n  seed: 1\n", ["line 2", "quote"]),
        ("behaviors:\n  Vélo: {}".encode("cp1252"), ["line 2", "UTF-8"]),
        ("behaviors: *missing", ["line 1", "&name"]),
        ("debug: true\n---\ndebug: false", ["line 2", "one document"]),
        ("debug: !!python/name:os.getcwd ''", ["tag", "not supported"]),
        (f"```yaml\n{CLEAN}```", ["line 1", "Markdown"]),
        ("[a]: 1", ["must be a name"]),
    ],
)
def test_unreadable_files_are_refused_with_the_cause(refusal, content, words):
    message = refusal(content)
    assert [word for word in words if word not in message] == []


def multiplying(template):
    return "a0: &a0 {x: 1}\n" + "".join(
        f"a{level}: &a{level} " + template % ", ".join([f"*a{level - 1}"] * 9) + "\n" for level in range(1, 12)
    )


@pytest.mark.parametrize(
    ("content", "words"),
    [
        pytest.param("#" * 2_000_000, "1 MiB", id="size"),
        pytest.param("[" * 200, "32 deep", id="nesting"),
        pytest.param("a: &a [*a]", "contains itself", id="cycle"),
        pytest.param("a: &a {<<: *a}", "contains itself", id="merge cycle"),
        pytest.param(multiplying("[%s]"), "50000", id="aliases"),
        pytest.param(multiplying("{<<: [%s]}"), "50000", id="merges"),
        pytest.param("a: " + "9" * 9000, "8192", id="long value"),
    ],
)
def test_absurd_files_are_refused(refusal, content, words):
    assert words in refusal(content)


@pytest.mark.parametrize("name", ["absent.yaml", ""])
def test_a_missing_file_or_a_folder_is_named(tmp_path, name):
    with pytest.raises(UserError, match="Cannot read") as caught:
        load(parse_flags([str(tmp_path / name)]))
    assert str(tmp_path / name) in str(caught.value)
