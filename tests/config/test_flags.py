"""Flags, their precedence over the file, and how a run starts."""

import sys
from types import SimpleNamespace

import pytest

from fastagents.config import parse_flags
from fastagents.config.options import OwnSettings

DEFAULTS = "default_settings: {}\n"


def test_a_typed_flag_beats_the_file_even_with_its_default_value(config):
    env = config("env_settings: {seed: 5, base_port: 6000}", "--seed", "-1").options.env_settings
    assert (env.seed, env.base_port) == (-1, 6000)


def test_prefixes_expand_against_the_flags_of_mlagents_only(config):
    options = config(None, "--env", "kart", "--num-env=12", "--torch-", "cpu", "--s", "3", "--no-graphics").options
    assert (options.env_settings.num_envs, options.torch_settings.device, options.env_settings.seed) == (12, "cpu", 3)
    assert options.engine_settings.no_graphics and not options.engine_settings.no_graphics_monitor


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--collector", "2"], "Did you mean --collectors?"),
        (["--run_id=a"], "Did you mean --run-id?"),
        (["--num", "2"], "--num-envs, --num-areas"),
        (["--seed", "x"], "--seed"),
        (["--sync", "--overlap"], "not allowed with"),
    ],
)
def test_bad_flags_exit_with_2(capsys, flags, words):
    with pytest.raises(SystemExit) as stop:
        parse_flags(flags)
    assert stop.value.code == 2 and words in capsys.readouterr().err


def test_own_flags_have_twins_in_the_file(config):
    content = "fastagents: {torch_threads: 3, interop_threads: 2, collectors: 4, pacing: sync, image_layout: hwc}"
    assert config(content).options.fastagents == OwnSettings(3, 2, "auto", 4, "sync", "hwc")
    flags = ["--torch-threads=6", "--interop-threads=1", "--collectors=5", "--overlap", "--image-layout=chw"]
    flags.append("--precision=float32")
    assert config(content, *flags).options.fastagents == OwnSettings(6, 1, "float32", 5, "overlap", "chw")


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        (None, ["--env-a", "--force", "--n", "--", "a b"], ("--force", "--n", "--", "a b")),
        (None, ["--env-args=-x", "--seed", "1"], ("-x",)),
        ("env_settings: {env_args: [--level, 3]}", [], ("--level", "3")),
        (
            'env_settings:\n  env_args: -map C:\\maps\\a#1 -title "two words"',
            [],
            ("-map", "C:\\maps\\a#1", "-title", "two words"),
        ),
    ],
)
def test_env_args(config, content, flags, expected):
    options = config(content, *flags).options
    assert options.env_settings.env_args == expected and not options.checkpoint_settings.force


@pytest.mark.parametrize(
    ("keys", "flags", "expected"),
    [
        ("initialize_from: old", ["--resume"], (True, None)),
        ("resume: true", ["--initialize-from", "old"], (False, "old")),
        ("resume: true, initialize_from: old", [], (True, None)),
        ("", ["--resume", "--initialize-from", "old"], (True, None)),
        ("", ["--load"], (True, None)),
        ("load_model: true", [], (False, None)),
        ("force: true", [], (False, None)),
        ("", ["--train"], (False, None)),
        ("", ["--tensorflow"], (False, None)),
    ],
)
def test_conflicting_or_old_ways_to_start_warn_once(config, keys, flags, expected):
    loaded = config(DEFAULTS + f"checkpoint_settings: {{{keys}}}", *flags)
    start = loaded.options.checkpoint_settings
    assert ((start.resume, start.initialize_from), len(loaded.warnings)) == (expected, 1)


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        (None, ["--num-envs", "2"], "--num-envs: 2 players need a build"),
        (None, ["--base-port", "70000"], "--base-port: '70000' is out of range"),
        (None, ["--env", "kart", "--base-port", "65535", "--num-envs", "2"], "last port"),
        (None, ["--time-scale", "nan"], "finite"),
        (None, ["--collectors", "0"], "at least 1"),
        (None, ["--env", ""], "empty"),
        (DEFAULTS, ["--demo", "--env", "kart"], "--env: --demo brings its own scene"),
        ("fastagents: {demo: true}", [], "unknown key"),
        ("deterministic: true", [], "under network_settings"),
        ('env_settings:\n  env_args: -a "b', [], "quote"),
    ],
)
def test_values_that_cannot_run_are_refused(refusal, content, flags, words):
    assert words in refusal(content, *flags)


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        (None, ["--num-envs", "4"], ("demo", False, ["Scene"])),
        (None, ["--resume"], ("demo", False, ["Scene"])),
        (None, ["--run-id", "demo"], ("demo", False, ["Scene"])),
        ("behaviors: {Mine: {}}", [], ("demo", False, ["Mine"])),
        (DEFAULTS + "checkpoint_settings: {run_id: precious}", [], ("precious", False, [])),
    ],
)
def test_the_demo_has_a_run_id_and_a_config_and_forces_nothing(config, tmp_path, monkeypatch, content, flags, expected):
    (tmp_path / "scene.yaml").write_text("behaviors: {Scene: {}}")
    monkeypatch.setitem(sys.modules, "fastagents.demo", SimpleNamespace(CONFIG=tmp_path / "scene.yaml"))
    options = config(content, "--demo", *flags).options
    assert options.fastagents.demo
    assert (options.checkpoint_settings.run_id, options.checkpoint_settings.force, list(options.behaviors)) == expected
