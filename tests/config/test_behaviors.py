"""A behavior's keys: values, unknown keys, defaults, the flat format, and finding a reported behavior."""

from dataclasses import dataclass
from operator import attrgetter

import pytest

from fastagents.config import settings_for
from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms.off_policy.settings import OffPolicyHyperparameters
from fastagents_trainers.algorithms.registry import ALGORITHMS, Algorithm, default_settings, trainer_class
from fastagents_trainers.settings import MemorySettings
from fastagents_trainers.settings.rules import Count


def kart(*lines):
    """The first of `lines` is line 3 of the file."""
    return "behaviors:\n  Kart:\n" + "".join(f"    {line}\n" for line in lines)


def hyper(keys, trainer="ppo"):
    return f"hyperparameters: {{{keys}}}\n    trainer_type: {trainer}"


@pytest.mark.parametrize(
    ("line", "key", "expected"),
    [
        ("summary_freq: 2e4", "summary_freq", 20000),
        ("max_steps: 1.0e20", "max_steps", 10**20),
        ("time_horizon: '1_000'", "time_horizon", 1000),
        ("threaded: yes", "threaded", True),
        ("trainer_type: PPO", "trainer_type", "ppo"),
        ("network_settings: {vis_encode_type: ResNet}", "network_settings.vis_encode_type", "resnet"),
        ("network_settings: {memory: {}}", "network_settings.memory", MemorySettings(64, 128)),
        ("network_settings: {memory: }", "network_settings.memory", None),
        ("hyperparameters:", "hyperparameters.batch_size", 1024),
        ("reward_signals:", "reward_signals", default_settings().reward_signals),
        ("self_play: {save_steps: 30}", "self_play.team_change", 150),
        ("even_checkpoints: true", "checkpoint_interval", 100000),
        (hyper("learning_rate: 1e\u22124"), "hyperparameters.learning_rate", 0.0001),
        (hyper("learning_rate_schedule: constant"), "hyperparameters.epsilon_schedule", "constant"),
        (hyper("steps_per_update: 8", "dqn"), "hyperparameters.reward_signal_steps_per_update", 8.0),
        ("trainer_type: sac", "hyperparameters.buffer_size", 50000),
    ],
)
def test_plain_values_are_read_in_silence(config, line, key, expected):
    loaded = config(kart(line))
    assert (attrgetter(key)(loaded.options.behaviors["Kart"]), loaded.warnings) == (expected, ())


@pytest.mark.parametrize(
    ("line", "key", "expected", "words"),
    [
        ("threaded: 'false'", "threaded", True, "counts as true"),
        ("threaded:", "threaded", False, "counts as false"),
        ("time_horizon: 64.9", "time_horizon", 64, "cut to 64"),
        ("max_steps: 500.000", "max_steps", 500, "If you mean 500000"),
        ("time_horizon: 0100", "time_horizon", 64, "octal"),
        ("time_horizon: 1:30", "time_horizon", 90, "base 60"),
        ("init_path: 1.10", "init_path", "1.1", "in quotes"),
        ("framework: pytorch", "trainer_type", "ppo", "deprecated"),
        ("network_settings: {hiden_units: 9}", "network_settings.hidden_units", 128, "Did you mean hidden_units?"),
        ("self_play: {max_steps: 9}", "max_steps", 500000, "directly under behaviors"),
        (hyper("buffer_size: 10"), "hyperparameters.buffer_size", 10, "larger than buffer_size 10"),
        ("reward_signals: {rnd: {}}", "trainer_type", "ppo", "own rewards are not used"),
        ("reward_signals: {extrinsic: {gamma: 99}}", "trainer_type", "ppo", "at most 1"),
    ],
)
def test_surprising_values_are_kept_with_a_warning(config, line, key, expected, words):
    loaded = config(kart(line))
    [warning] = loaded.warnings
    assert attrgetter(key)(loaded.options.behaviors["Kart"]) == expected
    assert warning.startswith("game.yaml, line 3: behaviors.Kart.") and words in warning


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (hyper("learning_rate: '0,001'"), ["learning_rate", "0,001", "dot"]),
        (hyper("learning_rate: .nan"), ["learning_rate", "finite"]),
        (hyper("batch_size: 0"), ["batch_size", "'0'", "at least 1"]),
        (hyper("steps_per_update: 0", "sac"), ["steps_per_update", "above 0"]),
        (hyper("num_epochs: 3"), ["num_epochs", "Did you mean num_epoch?"]),
        (hyper("tau: 0.1"), ["tau", "sac and dqn", "not of ppo"]),
        (hyper("shared_critic: true", "poca"), ["shared_critic", "not of poca"]),
        (hyper("beta_schedule: cosine"), ["cosine", "constant, linear"]),
        ("time_horizon: 0", ["time_horizon", "at least 1"]),
        ("summary_freq: -5", ["summary_freq", "'-5'"]),
        ("max_steps: 5M", ["max_steps", "5M", "not a number"]),
        ("max_steps: 1e999", ["max_steps", "finite"]),
        ("max_steps:", ["max_steps", "missing"]),
        ("max_steps: [1]", ["max_steps", "a list"]),
        ("hidden_units: 8", ["hidden_units", "under network_settings"]),
        ("trainer_type: a2c", ["a2c", "plugins", "ppo"]),
        ("network_settings: {memory: {memory_size: 7}}", ["memory_size", "Use 8"]),
        ("network_settings: {memory: {sequence_length: 2000}}", ["sequence_length", "batch_size 1024"]),
        ("reward_signals: {curiousity: {}}", ["Did you mean curiosity?"]),
        ("reward_signals: {}", ["needs a reward signal"]),
        ("reward_signals: {gail: {}}", ["demo_path is missing"]),
        ("even_checkpoints: true\n    keep_checkpoints: 0", ["even_checkpoints", "keep_checkpoints"]),
    ],
)
def test_refusals_name_the_file_line_key_and_fix(refusal, line, words):
    message = refusal(kart(line))
    assert message.startswith("game.yaml, line 3: behaviors.Kart.")
    assert [word for word in words if word not in message] == []


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (kart("hyperparameters: {batch_size: 8}"), "trainer_type: ppo"),
        (kart(), "no settings"),
        ("behaviors:\n  Kart:\n  max_steps: 5", "Indent it under the name"),
        ("behaviours: {}", "Did you mean behaviors?"),
        ("default_settings: {}\n" + kart("trainer_type: sac"), "comes from default_settings"),
    ],
)
def test_faults_of_structure(refusal, content, words):
    assert words in refusal(content)


def test_encoding_size_sets_the_width_unless_the_signal_has_network_settings(config):
    loaded = config(
        kart(
            "reward_signals:",
            "  extrinsic:",
            "  rnd: {encoding_size: 9}",
            "  curiosity: {encoding_size: 9, network_settings: {}}",
        )
    )
    signals = loaded.options.behaviors["Kart"].reward_signals.values()
    widths = [signal.network_settings.hidden_units for signal in signals]
    assert (widths, len(loaded.warnings)) == ([128, 9, 128], 2)


def test_default_settings_are_resolved_before_they_are_merged(config):
    loaded = config(
        "default_settings: {network_settings: {hidden_units: 8, typo: 1, memory: {}}, self_play: {save_steps: 10}}\n"
        + kart(
            "hyperparameters: {learning_rate_schedule: constant}",
            "network_settings: {memory: }",
            "self_play: {save_steps: 99}",
            "reward_signals: {rnd: {}}",
        )
    )
    settings = loaded.options.behaviors["Kart"]
    assert (settings.network_settings.hidden_units, settings.network_settings.memory) == (8, None)
    assert (settings.hyperparameters.beta_schedule, settings.self_play.team_change) == ("linear", 50)
    assert list(settings.reward_signals) == ["extrinsic", "rnd"]
    assert len(loaded.warnings) == 1


def test_the_flat_format_is_converted(config):
    loaded = config(
        "default: {trainer: ppo, batch_size: 32, memory_size: 16, sequence_length: 4, use_recurrent: false}\n"
        "Kart: {max_steps: 1.0e3, hidden_units: 8, summary_path: x}\n"
        "Drone: {use_recurrent: true}\n"
    )
    first, second = loaded.options.behaviors.values()
    assert (first.hyperparameters.batch_size, first.max_steps, first.network_settings.hidden_units) == (32, 1000, 8)
    assert (first.network_settings.memory, second.network_settings.memory) == (None, MemorySettings(4, 16))
    assert "flat format" in loaded.warnings[0] and "summary_path" in loaded.warnings[1]


def test_one_registration_adds_a_trainer_type(config, refusal, monkeypatch):
    @dataclass(frozen=True)
    class Tree(OffPolicyHyperparameters):
        depth: Count = 3

    monkeypatch.setitem(ALGORITHMS, "tree", Algorithm(Tree, "builtins:dict", "forests"))
    loaded = config(kart(hyper("depth: 7", "tree")))
    assert (loaded.options.behaviors["Kart"].hyperparameters, loaded.obstacles) == (Tree(depth=7), ())
    assert "at least 1" in refusal(kart(hyper("depth: 0", "tree")))
    assert trainer_class("tree") is dict


def test_missing_demos_are_obstacles_until_they_exist(config, tmp_path):
    content = kart("reward_signals: {gail: {demo_path: laps}}", "behavioral_cloning: {demo_path: laps/one.demo}")
    (tmp_path / "laps").mkdir()
    assert [obstacle.split(":")[0] for obstacle in config(content).obstacles] == [
        "game.yaml, line 3",
        "game.yaml, line 4",
    ]
    (tmp_path / "laps" / "one.demo").touch()
    assert config(content).obstacles == ()


def test_paths_written_on_windows_are_found_on_every_system(config, tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "b.demo").touch()
    keys = [r"reward_signals: {gail: {demo_path: a\b.demo}}", r"behavioral_cloning: {demo_path: .\a}"]
    loaded = config(kart(*keys, r"init_path: a\b.pt") + r"env_settings: {env_path: a\b}", "--results-dir", r"a\c")
    options = loaded.options
    paths = options.behaviors["Kart"].init_path, options.env_settings.env_path, options.checkpoint_settings.results_dir
    assert loaded.obstacles == ()
    assert [(tmp_path / path).parent for path in paths] == [tmp_path / "a"] * 3


def test_a_folder_whose_name_holds_a_backslash_is_still_found(config, tmp_path):
    (tmp_path / r"a\c").mkdir(parents=True)
    assert config(kart("max_steps: 5"), "--results-dir", r"a\c").options.checkpoint_settings.results_dir == r"a\c"


def test_defaults_that_cannot_train_are_refused_once_they_are_used(config, tmp_path):
    (tmp_path / "real.demo").touch()
    loaded = config(
        "default_settings: {behavioral_cloning: {demo_path: none.demo}}\n"
        + kart("behavioral_cloning: {demo_path: real.demo}")
    )
    assert loaded.obstacles == ()
    with pytest.raises(UserError, match=r"none\.demo"):
        settings_for(loaded.options, "Drone")


def test_a_reported_behavior_gets_its_own_settings_or_else_the_defaults(config):
    options = config("default_settings: {max_steps: 1}\n" + kart("max_steps: 2"), "--deterministic").options
    found = [settings_for(options, name) for name in ("Kart", "Drone")]
    assert [(settings.max_steps, settings.network_settings.deterministic) for settings in found] == [
        (2, True),
        (1, True),
    ]


def test_without_a_file_any_behavior_gets_the_built_in_defaults(config, caplog):
    assert settings_for(config(None).options, "Drone") == default_settings()
    assert "Drone" in caplog.text
    assert settings_for(config(None, "--deterministic").options, "Drone").network_settings.deterministic


def test_an_unlisted_behavior_is_refused_with_the_nearest_name(config):
    with pytest.raises(UserError, match=r"named kart, but game\.yaml lists Kart, Drone\. Did you mean Kart\?"):
        settings_for(config("behaviors: {Kart: {}, Drone: {}}").options, "kart")
