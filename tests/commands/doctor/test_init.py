"""fastagents init."""

import json
import shlex
import sys
from dataclasses import replace

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from jsonschema import Draft7Validator

from fastagents.commands.choosing.flags import make_parser, parse
from fastagents.commands.doctor.starter import starting_config
from fastagents.commands.doctor.survey import SeenBehavior, Survey, Team
from fastagents.config import load, parse_flags
from fastagents.config.schema import SHIPPED
from fastagents.system.shell import command_line
from fastagents_comms.specs import ActionSpec, BehaviorSpec, ObservationSpec, ObservationType
from fastagents_trainers.settings.encoders import LEAST_SIDE, image_encoder
from harness import Bench


def seen(name="A", shapes=((4,),), continuous=0, teams=None, sensor="sensor", peak=1.0):
    sensors = [ObservationSpec(shape, (), ObservationType.DEFAULT, sensor) for shape in shapes]
    spec = BehaviorSpec(sensors, ActionSpec(continuous, () if continuous else (3,)))
    teams = {number: Team(None, agents) for number, agents in (teams or {0: 8}).items()}
    return SeenBehavior(name, spec, teams, peaks=dict.fromkeys(range(len(shapes)), peak))


def grouped(*arguments, **keywords):
    return replace(seen(*arguments, **keywords), largest_group=2)


def loaded(path):
    """The behaviors of a config that both the loader and the schema take without complaint."""
    result = load(parse_flags([str(path)]))
    assert result.warnings + result.obstacles == ()
    Draft7Validator(json.loads(SHIPPED.read_bytes())).validate(yaml.safe_load(path.read_bytes()))
    return result.options.behaviors


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path = tmp_path_factory.mktemp("init") / "config.yaml"

    def write(*behaviors, edit=str):
        path.write_bytes(edit(starting_config(Survey(behaviors={one.name: one for one in behaviors}))).encode())
        return loaded(path)

    return write


def test_the_built_in_scene_learns_with_what_is_written(run, place):
    code, console = run("init", "--demo")
    assert code == 0
    assert console.splitlines()[-3].split()[:5] == ["fastagents-learn", "config.yaml", "--run-id", "first", "--demo"]
    assert (place / "config.yaml").read_text().startswith(f"# yaml-language-server: $schema={SHIPPED.as_uri()}\n")
    assert {name: one.trainer_type for name, one in loaded(place / "config.yaml").items()} == {"Roller": "auto"}
    flags = ["--stop-at-reward", -0.5]  # random play earns about -0.9
    training = Bench(place).learn(place / "config.yaml", *flags, scene="fastagents.demo.roller:Roller")
    assert training.mean_return("Roller") > -0.6 and training.step("Roller") < 150_000


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        ("Coop", {"Coop": ("poca", False)}),
        ("Duel", {"Duel": ("ppo", True)}),
        ("AsymmetricDuel", {"Striker": ("ppo", True), "Keeper": ("ppo", True)}),
    ],
)
def test_groups_get_poca_and_teams_self_play(run, place, scene, expected):
    assert run("init", "--output", "new/game.yaml", scene=f"scenes:{scene}")[0] == 0
    behaviors = loaded(place / "new" / "game.yaml")
    assert {name: (one.trainer_type, one.self_play is not None) for name, one in behaviors.items()} == expected


def test_only_opponents_get_self_play_and_swaps_follow_their_numbers(written):
    behaviors = written(seen("Match", teams={0: 2, 1: 2}), seen("Referee"))
    assert behaviors["Match"].self_play.swap_steps == 10000 and behaviors["Referee"].self_play is None
    behaviors = written(seen("Strikers", teams={0: 2}), seen("Goalie", teams={1: 1}))
    assert [one.self_play.swap_steps for one in behaviors.values()] == [5000, 20000]


def test_sizes_follow_actions_observations_and_agents(written):
    behaviors = written(
        grouped("Discrete"),
        grouped("Continuous", continuous=2, peak=7),
        grouped("Walker", shapes=[(243,)], continuous=39),
        grouped("Crowd", teams={0: 200}),
    ).values()
    assert [one.hyperparameters.batch_size for one in behaviors] == [128, 256, 1024, 128]
    assert [one.hyperparameters.buffer_size for one in behaviors] == [2048, 4096, 16384, 6400]
    assert [one.network_settings.hidden_units for one in behaviors] == [128, 128, 256, 128]
    assert [one.network_settings.normalize for one in behaviors] == [False, True, False, False]


def test_the_encoder_fits_every_image(written):
    for side in range(1, 40):
        assert all(LEAST_SIDE[image_encoder([side, other])[0]] <= side for other in (side, 84))
    images = [[(3, 20, 84)], [(5, 8, 8)], [(3, 84, 84), (1, 16, 16)], [(3, 84, 84), (1, 8, 8)]]
    behaviors = written(*(grouped(f"B{index}", shapes) for index, shapes in enumerate(images))).values()
    encoders = [one.network_settings.vis_encode_type for one in behaviors]
    assert encoders == ["simple", "match3", "resnet", "fully_connected"]


def test_the_suggestions_work_once_uncommented(written):
    def uncommented(text):
        return text.replace("# memory", "memory").replace("# curiosity", "curiosity")

    one, group = (written(behavior, edit=uncommented)["A"] for behavior in (seen(), grouped()))
    assert one.network_settings.memory and list(one.reward_signals) == ["extrinsic"]
    assert group.network_settings.memory and list(group.reward_signals) == ["extrinsic", "curiosity"]


@settings(max_examples=40, deadline=None)
@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\ufffd")))
@example("yes")
@example("null")
@example("1e3")
@example("<<")
@example("a: b # c\nmax_steps: 1")
@example('"\\\t\u00a0\u2028\U0001f697')
@example("long " * 400)
def test_any_name_stays_a_name(written, name):
    assert list(written(seen(name, sensor=name))) == [name]


def test_a_file_is_replaced_only_when_asked(run, place, caplog):
    (place / "config.yaml").write_text("mine")
    assert run("init", "--demo")[0] == 1
    assert "--force" in caplog.text and (place / "config.yaml").read_text() == "mine"
    assert run("init", "--force", "--env", "nowhere")[0] == 1
    assert (place / "config.yaml").read_text() == "mine"
    (place / "results" / "first").mkdir(parents=True)
    code, console = run("init", "--force", "--demo")
    assert code == 0 and "--run-id run2" in console and "Roller" in loaded(place / "config.yaml")


def test_a_broken_library_is_left_to_doctor(run, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "fastagents.commands.doctor.probe", None)
    assert run("init", "--demo")[0] == 1
    assert "'fastagents doctor' says how" in caplog.text


def test_a_config_that_cannot_be_written_is_printed(run, place, caplog):
    (place / "file").write_text("")
    code, console = run("init", "--demo", "--output", "file/config.yaml")
    assert code == 1 and "  Roller:" in console and "change --output" in caplog.text


def test_the_printed_command_starts_the_same_build(run, build):
    game = build("from fastagents.demo.cli import main; sys.exit(main())")
    code, console = run("init", "--output=-a.yaml", "--env", game, "--env-args", "--behavior", "it's $mine")
    assert code == 0
    options = load(parse_flags(shlex.split(console.splitlines()[-3])[1:])).options
    flags, scored = parse(make_parser("evaluate", "", ""), shlex.split(console.splitlines()[-1])[2:])
    assert flags.models == [options.checkpoint_settings.run_id]
    assert scored.env_settings.env_args == options.env_settings.env_args
    assert options.env_settings.env_path == str(game) and options.env_settings.env_args == ("--behavior", "it's $mine")
    assert list(options.behaviors) == ["it's $mine"]


@pytest.mark.parametrize(
    ("word", "shown"),
    [
        (r"C:\Builds\Game.exe", r"C:\Builds\Game.exe"),
        (r"C:\R&D\My Game (1)", r'"C:\R&D\My Game (1)"'),
        ("-level=1.5", '"-level=1.5"'),
        ("it's $5", "'it''s $5'  # in PowerShell"),
        ("%TEMP%", "'%TEMP%'  # in PowerShell"),
    ],
)
def test_quoting_for_windows(word, shown):
    assert command_line(["run", word], "win32") == f"run {shown}"
