"""`fastagents tune`. All but the last test replace training and evaluation with a formula."""

import json
import logging
import math
import os
import signal
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from commands.report.made_runs import blocks, content_of, our_run
from fastagents.cli import main
from fastagents.config import load, parse_flags
from fastagents.results.stats import GROUP_REWARD
from fastagents_comms.errors import UserError
from harness import free_ports

pytest.importorskip("optuna", reason="needs the extra tune")

from fastagents.commands.tune import runner, search, sharing
from fastagents.commands.tune import study as storage
from fastagents.commands.tune.space import Space, places_of
from fastagents.commands.tune.template import Template

CONFIG = """\
# Meine Einstellungen für Kart
behaviors:
    Kart:
        trainer_type: ppo
        hyperparameters:
            learning_rate: 1.0e-5  # too timid?
            batch_size: 128
        max_steps: 2e4
        time_horizon: 64

env_settings:
    env_args:
        - 'a b'
fastagents:
    search_space:
        learning_rate: {min: 1.0e-4, max: 1.0e-2}
"""
STUDY = Path("results/tune-kart")


class Game:
    """A config's reward is highest at a learning rate of 1e-3. `luck` is added to that of the runs that it names."""

    def __init__(self):
        self.runs, self.luck, self.before_run, self.steps = {}, {}, lambda name: None, {}
        self.stats = {}

    def reward(self, options):
        return -abs(math.log10(options.behaviors["Kart"].hyperparameters.learning_rate) + 3)

    def train(self, options, quiet, callback):
        name, settings = options.checkpoint_settings.run_id.rpartition("/")[2], options.behaviors["Kart"]
        self.before_run(name)
        self.runs[name], history = options, []
        for step in range(settings.summary_freq, settings.max_steps + 1, settings.summary_freq):
            history.append({"step": step, "reward": self.reward(options) + self.luck.get(name, 0)})
            if callback({"behaviors": [{"name": "Kart", "step": step, "history": history}], "findings": []}):
                break
        self.steps[name] = step
        behaviors = {"Kart": SimpleNamespace(model=name, stats=self.stats)}
        return SimpleNamespace(finished=step == settings.max_steps, behaviors=behaviors)

    def evaluate(self, function, request, **_):
        return {"complete": True, "results": [{"mean": self.reward(request.options)}]}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("fastagents", "fastagents_comms", "fastagents_trainers"):
        monkeypatch.setattr(logging.getLogger(name), "handlers", [])
    Path("kart.yaml").write_text(CONFIG, encoding="utf-8")


@pytest.fixture
def game(folder, monkeypatch):
    game = Game()
    monkeypatch.setattr(runner, "run_training", game.train)
    monkeypatch.setattr(runner, "run_apart", game.evaluate)
    return game


def tune(*flags):
    return main(["tune", "kart.yaml", "--demo", "--seed", "1", "--jobs", "1", "--seeds", "1", *map(str, flags)])


def study():
    return json.loads((STUDY / "study_logs" / "study.json").read_bytes())


def template_of(text, encoding="utf-8"):
    Path("other.yaml").write_bytes(text.encode(encoding))
    command = parse_flags(["other.yaml", "--demo"])
    space = Space(options := load(command).options)
    return Template(command, options, space), space


def test_the_best_config_wins_and_not_the_luckiest(game):
    game.luck = {"trial-0": 10}
    assert tune("--trials", 10, "--output", "best.yaml") == 0
    trials, winner = study()["trials"], study()["winner"]
    assert (len(trials), trials[0]["own"], trials[0]["values"]) == (10, True, {"learning_rate": 1e-5})
    assert (trials[0]["score"], trials[0]["final_scores"]) == (8, [-2])
    assert trials[winner]["score"] == max(trial["score"] for trial in trials[1:])
    rate = trials[winner]["values"]["learning_rate"]
    written = Path("best.yaml").read_text(encoding="utf-8").splitlines()
    changed = [line for line, old in zip(written, CONFIG.splitlines(), strict=True) if line != old]
    assert [line.split() for line in changed] == [["learning_rate:", str(rate), "#", "too", "timid?"]]

    seeds = {name: options.env_settings.seed for name, options in game.runs.items()}
    assert len(set(seeds.values())) == 11  # one for each trial, and a fresh one that the finalists share
    pruned = [trial for trial in trials if trial["state"] == "pruned"]
    assert pruned
    assert all(game.steps[f"trial-{trial['number']}"] == 10_000 and trial["number"] >= 5 for trial in pruned)

    our_run(STUDY / "trial-0")
    assert main(["report", "tune-kart"]) == 0
    rows = blocks(content_of(Path("report.html")), "Tuning study tune-kart")[0]["rows"]
    assert (rows[0]["badges"], [cell["value"] for cell in rows[0]["cells"]][::3]) == (
        ["winner"],
        [str(winner), str(rate)],
    )
    assert (len(rows), rows[2]["badges"]) == (10, ["your config"])


def test_a_study_goes_on_after_a_failure_and_ctrl_c_and_a_crash(game, capsys):
    def mishap(name):
        (STUDY / name).mkdir()
        if name == "trial-1":
            raise UserError("The player crashed.")
        if name == "trial-3":
            signal.raise_signal(signal.SIGINT)
            raise KeyboardInterrupt
        if name == "trial-0-seed-1":
            raise MemoryError

    game.before_run = mishap
    assert tune("--trials", 5) == 130
    assert [trial["state"] for trial in study()["trials"]] == ["complete", "failed", "complete"]
    with pytest.raises(MemoryError):
        tune("--trials", 5, "--finalists", 1)
    assert list(game.runs)[:4] == ["trial-0", "trial-2", "trial-4", "trial-5"]
    with closing(sqlite3.connect(STUDY / "study_logs" / "study.db")) as database:
        rates = [rate for (rate,) in database.execute("select param_value from trial_params order by trial_id")]
    assert rates[3] == rates[4]
    assert [(STUDY / f"trial-{number}").exists() for number in range(5)] == [True, True, True, False, True]

    game.runs, game.before_run = {}, lambda name: None
    assert tune("--trials", 5, "--finalists", 1) == 0
    assert list(game.runs) == ["trial-0-seed-1"]
    assert "failed: The player crashed." in capsys.readouterr().out

    assert tune("--trials", 6, "--trial-steps", 100) == 1
    assert "was made with other --trial-steps" in capsys.readouterr().out


def test_the_users_config_is_a_finalist_even_if_its_trial_failed(game):
    def mishap(name):
        if name == "trial-0":
            raise UserError("The player crashed.")

    game.before_run = mishap
    assert tune("--trials", 2) == 0
    assert [(trial["state"], len(trial["final_scores"])) for trial in study()["trials"]] == [
        ("failed", 1),
        ("complete", 1),
    ]


def test_under_a_curriculum_a_trial_is_scored_by_playing(game):
    lessons = "[{name: a, value: 1, completion_criteria: {behavior: Kart, threshold: 9}}, {name: b, value: 2}]"
    Path("kart.yaml").write_text(
        f"{CONFIG}environment_parameters: {{wall: {{curriculum: {lessons}}}}}", encoding="utf-8"
    )
    game.luck = {"trial-0": 10}  # as for a run that has stayed in an easy lesson
    assert tune("--trials", 1) == 0
    assert study()["trials"][0]["score"] == -2


@pytest.mark.parametrize(
    ("trainer", "has_groups", "warnings"), [("auto", True, 1), ("auto", False, 0), ("poca", True, 0)]
)
def test_a_study_says_when_auto_ignores_what_it_varies(game, capsys, trainer, has_groups, warnings):
    Path("kart.yaml").write_text(CONFIG.replace("ppo", trainer), encoding="utf-8")
    game.stats = {GROUP_REWARD: {1000: 0.5}} if has_groups else {}
    assert tune("--trials", 2) == 0
    assert capsys.readouterr().out.count("the study's learning_rate cannot change how it learns") == warnings


def test_max_time_leaves_room_for_fresh_seeds_and_then_ends_the_study(game, monkeypatch, capsys):
    """Each run takes a minute on a made-up clock."""
    monkeypatch.setattr(search, "time", SimpleNamespace(monotonic=lambda: 60 * len(game.runs)))
    monkeypatch.setattr(storage.Study, "mean_duration_s", lambda _: 60)
    assert tune("--max-time", "8.5m", "--seeds", 3) == 0
    assert ["seed" in name for name in game.runs] == [False] * 4 + [True] * 5
    assert "has passed after 1 of 3 fresh seeds. To finish them, give --trials 4" in capsys.readouterr().out
    assert study()["winner"] is not None
    assert tune("--trials", 4, "--seeds", 3) == 0
    assert [len(trial["final_scores"]) for trial in study()["trials"]] == [3] * 4


@pytest.mark.parametrize(
    ("flags", "gigabytes", "can_pin", "share"),
    [
        ([], 64, True, (8, 1, None)),
        (["--num-envs", "4"], 64, True, (2, 4, None)),
        (["--overlap"], 64, True, (4, 1, None)),
        (["--num-envs", "16"], 64, True, (1, 8, None)),
        ([], 3, True, (2, 4, None)),
        (["--cpu-limit", "50%"], 64, True, (4, 1, None)),
        (["--cpu-limit", "50%"], 64, False, (1, 4, "4")),
    ],
)
def test_runs_share_the_cores_and_the_memory(folder, monkeypatch, flags, gigabytes, can_pin, share):
    monkeypatch.setattr("fastagents.system.plan.usable_cores", lambda: 8)
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 8)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=gigabytes * 2**30))
    monkeypatch.setattr(sharing, "pin_to_cores", lambda _: can_pin)
    options = load(parse_flags(["kart.yaml", "--demo", *flags])).options
    assert sharing.share_machine(options, None) == sharing.Share(*share)


def test_a_study_in_which_nothing_works_gives_up_and_starts_afresh(game, capsys):
    def fail(name):
        raise UserError("No such behavior.")

    game.before_run = fail
    assert tune("--trials", 50) == 1
    assert len(study()["trials"]) == 3
    assert "No trial has succeeded. The first failed so: No such behavior." in capsys.readouterr().out
    game.before_run = lambda name: None
    assert tune("--trials", 1) == 0
    assert [(trial["own"], trial["state"]) for trial in study()["trials"]] == [(True, "complete")]
    assert (STUDY / "best.yaml").read_text(encoding="utf-8") == CONFIG


def test_short_trials_keep_their_schedules_and_their_own_ports(game, capsys):
    assert tune("--trials", 2, "--trial-steps", 4000, "--jobs", 2, "--num-envs", 3, "--base-port", 6000) == 0
    assert set(game.steps.values()) == {4000}
    assert {options.behaviors["Kart"].max_steps for options in game.runs.values()} == {20_000}
    assert {options.env_settings.base_port for options in game.runs.values()} == {6000, 6003}
    assert "schedules still set for max_steps" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("old", "new", "flags", "text"),
    [
        ("learning_rate: {", "learning_rat: {", [], "Did you mean learning_rate?"),
        ("learning_rate: {", "max_steps: {", [], "no setting that can be varied"),
        ("learning_rate: {", "normalize: {", [], "normalize is no number"),
        ("min: 1.0e-4", "min: -1", [], "search_space allows learning_rate -1.0"),
        ("min: 1.0e-4", "min: 1", [], "min 1 is not below max 0.01"),
        ("{min: 1.0e-4, max: 1.0e-2}", "3", [], "neither a range nor choices"),
        ("{min: 1.0e-4, max: 1.0e-2}", "[fast]", [], "'fast' is not a number"),
        ("time_horizon: 64", "self_play: {}", [], "Under self-play"),
        ("learning_rate: {", "deterministic: [false]\n        beta: {", ["--deterministic"], "follows another setting"),
        ("", "", ["--output", "kart.yaml"], "kart.yaml exists"),
        ("", "", ["--output", "nowhere/best.yaml"], "Cannot write"),
        ("", "", ["--results-dir", ".", "--run-id", "."], "holds something other than a study"),
    ],
)
def test_bad_input_is_refused_before_any_trial(game, capsys, old, new, flags, text):
    Path("kart.yaml").write_text(CONFIG.replace(old, new), encoding="utf-8")
    assert tune("--trials", 2, *flags) == 1
    assert text in capsys.readouterr().out
    assert os.listdir() == ["kart.yaml"]


@pytest.mark.parametrize("trainer", ["ppo", "poca", "sac", "dqn", "auto"])
def test_each_algorithm_has_a_space_whose_values_reach_the_trainer(folder, trainer):
    memory = "{memory: {sequence_length: 100}}"
    text = f"behaviors:\n  A: &a {{trainer_type: {trainer}, network_settings: {memory}}}\n  7: {{<<: *a}}\n"
    template, space = template_of(text)
    values = {name: value for extreme in space.extremes() for name, value in extreme.items()}
    assert {"learning_rate", "gamma"} < values.keys()
    changed = places_of(template.options(values))
    assert all([value for value, _ in changed[name].values()] == [values[name]] * 2 for name in values)


def test_a_behavior_gets_no_copy_of_a_value_that_it_inherits(folder):
    text = "default_settings: {time_horizon: 8}\nbehaviors:\n  A: {}\n  B: {time_horizon: 9}\n"
    text += "fastagents: {search_space: {time_horizon: [5]}}\n"
    assert template_of(text)[0].text({"time_horizon": 5}) == text.replace("8", "5").replace("9", "5")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_choices_have_their_settings_type_in_a_file_from_windows(folder, encoding):
    space = "{normalize: [false, true], learning_rate: [3e-4], reward_signals.extrinsic.strength: [1, 2]}"
    text = f"default_settings:\r\n\tmax_steps: 9 # kurz\r\nfastagents:\r\n\tsearch_space: {space}\r\n"
    template, space = template_of(text, encoding)
    assert space.describe() == "normalize False, True; learning_rate 0.0003; reward_signals.extrinsic.strength 1.0, 2.0"
    written = template.text({"normalize": True, "learning_rate": 0.5})
    assert "# kurz\r\n" in written
    assert yaml.safe_load(written)["default_settings"] == {
        "max_steps": 9,
        "network_settings": {"normalize": True},
        "hyperparameters": {"learning_rate": 0.5},
        "trainer_type": "ppo",
    }


def test_a_real_study_trains_plays_and_writes_a_config(folder):
    Path("kart.yaml").write_text("default_settings: {max_steps: 3000}\n")
    assert tune("--trials", 1, "--episodes", 10, "--base-port", free_ports(), "--run-id", "50% ?#") == 0
    [trial] = json.loads(Path("results").joinpath(*os.listdir("results"), "study_logs/study.json").read_bytes())[
        "trials"
    ]
    assert -1.6 <= trial["score"] < 1
    assert -1.6 <= trial["final_scores"][0] < 1
    assert sorted(os.listdir()) == ["kart.yaml", "results"]
