"""The built-in player against a scripted trainer, over real gRPC."""

import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

import scenes
from fastagents.demo import channels, player_command
from fastagents.demo.account import episode_returns, read_account
from fastagents.demo.cli import BAD_OPTIONS, NEVER_CONNECTED, REFUSED, main
from fastagents.demo.player import CRASH_STATUS, RETURN_STAT
from fastagents_comms.brains import action_spec
from fastagents_comms.demos import load_demonstrations
from fastagents_comms.observations import ObservationReader
from fastagents_comms.schema import CAPABILITIES, METHOD, RESET, SERVICE, UnityMessage
from fastagents_comms.specs import ActionSpec, parse_version


class Trainer:
    """Answers `steps` messages with the first allowed choices and zeros, after `edit(call, reply)`; then stops."""

    def __init__(self, account):
        self.account = account
        self.steps = 3
        self.edit = lambda call, reply: None
        self.raw, self.messages, self.specs = [], [], {}
        handler = grpc.method_handlers_generic_handler(
            SERVICE, {METHOD: grpc.unary_unary_rpc_method_handler(self.answer)}
        )
        self.server = grpc.server(ThreadPoolExecutor(1), [handler], options=[("grpc.max_receive_message_length", -1)])
        self.port = self.server.add_insecure_port("127.0.0.1:0")
        self.arguments = ["-nographics", "-batchmode", "--mlagents-port", str(self.port), "--account", str(account)]

    def answer(self, request, context):
        call = len(self.raw)
        self.raw.append(request)
        self.messages.append(message := UnityMessage.FromString(request))
        reply = UnityMessage(header={"status": 200 if call < self.steps + 2 else 400})
        if call == 0:
            welcome = reply.input.welcome
            welcome.seed, welcome.communication_version, welcome.num_areas = -7, "1.5.0", 2
            for name in CAPABILITIES:
                setattr(welcome.capabilities, name, True)
        else:
            reply.input.step.SetInParent()
        self.specs |= {brain.name: action_spec(brain) for brain in message.output.introduction.brains}
        for entry in message.output.step.behaviors:
            if entry.value.agents:
                actions = [self.action(self.specs[entry.key], each) for each in entry.value.agents if not each.done]
                reply.input.step.behaviors.add(key=entry.key, value={"actions": actions})
        self.edit(call, reply)
        return reply.SerializeToString()

    def action(self, spec, agent):
        mask = agent.action_mask or bytes(sum(spec.discrete_branches))
        discrete = [mask.index(0, start) - start for start in np.cumsum([0, *spec.discrete_branches])[:-1].tolist()]
        continuous = [0.0] * spec.continuous_size
        return {"continuous": continuous, "discrete": discrete, "legacy": continuous + discrete}

    def play(self, scene, *options):
        return main([*self.arguments, "--scene", f"scenes:{scene}", *options])

    def agents(self, call):
        return self.messages[call].output.step.behaviors[0].value.agents

    def events(self, event):
        return read_account(self.account, event)


@pytest.fixture
def trainer(tmp_path):
    trainer = Trainer(tmp_path / "account.jsonl")
    trainer.server.start()
    yield trainer
    trainer.server.stop(None).wait()


def actions(reply):
    return reply.input.step.behaviors[0].value.actions


def test_handshake_and_first_records(trainer):
    assert trainer.play("Hybrid", "--agents", "3") == 0
    hello = trainer.messages[0].output.introduction
    assert (hello.name, hello.communication_version, hello.package_version) == ("AcademySingleton", "1.5.0", "4.0.1")
    assert trainer.raw[1].hex() == "0a0308c801"
    assert [len(each.output.introduction.brains) for each in trainer.messages] == [0, 0, 1, 0, 0, 0]
    assert trainer.specs == {"Hybrid?team=0": ActionSpec(1, (3,))}
    assert [(each.id, each.done) for each in trainer.agents(3)] == [(n, end) for end in (True, False) for n in range(6)]
    assert trainer.events("handshake")[0]["seed"] == -7
    assert [(each["reason"], each["decisions"]) for each in trainer.events("end")] == [("stopped", 18)]


def test_returns_are_the_same_on_the_wire_in_the_stats_and_in_the_account(trainer):
    trainer.play("Pick", "--greet")
    paid = [agent.reward for call in (3, 4, 5) for agent in trainer.agents(call) if agent.done]
    assert episode_returns(trainer.account, "Pick") == paid
    assert set(paid) == {0, 1}
    frames = list(channels.split_frames(b"".join(each.output.step.side_channel for each in trainer.messages)))
    assert [channel for channel, _ in frames] == [channels.GAME] + [channels.STATS] * len(paid)
    stats = [struct.unpack("<i21sfi", payload) for _, payload in frames[1:]]
    assert stats == [(21, RETURN_STAT.encode(), value, 0) for value in paid]


def test_a_hidden_reward_shows_only_in_the_account(trainer):
    trainer.play("Pick", "--hide-reward")
    assert max(episode_returns(trainer.account)) == 1
    assert not any(agent.reward for agent in trainer.agents(3))


@pytest.mark.parametrize("package", ["1.0.0", "1.5.0-preview", "2.3.0", "3.0.0", "4.0.1"])
@pytest.mark.parametrize("scene", ["Camera", "FloatImage", "GreyStack", "ManyChannels"])
def test_images_arrive_whole_from_every_package(trainer, scene, package):
    trainer.steps = 1
    assert trainer.play(scene, "--package", package, "--agents", "2") == 0
    reader = ObservationReader(trainer.agents(2)[0], parse_version(package))
    assert reader.byte_images == (scene == "Camera" or (scene != "FloatImage" and package != "1.0.0"),)
    (images,) = reader.read(trainer.agents(2))
    pictures = scenes.lit_quarter(np.arange(4), getattr(scenes, scene).behaviors[0].sensors[0].shape)
    for image in images / (255 if reader.byte_images[0] else 1):
        assert any(np.allclose(image, picture, atol=0.003) for picture in pictures)


@pytest.mark.parametrize("scene", ["Masked", "KitchenSink", "Duel", "AsymmetricDuel", "Coop"])
def test_scenes_play_under_other_names(trainer, scene):
    assert trainer.play(scene, "--behavior", "A,B") == 0
    assert {key.split("?")[0] for key in trainer.specs} == {"A", "B"}
    assert episode_returns(trainer.account, "B")


def test_a_late_behavior_is_listed_before_it_is_described(trainer):
    trainer.steps = 60
    assert trainer.play("Ragged") == 0
    first = trainer.messages[2].output
    assert [entry.key for entry in first.step.behaviors] == ["Ragged?team=0", "Late?team=0"]
    assert [brain.name for brain in first.introduction.brains] == ["Ragged?team=0"]
    assert "Late?team=0" in trainer.specs


def test_a_message_above_four_megabytes(trainer):
    trainer.steps = 0
    trainer.play("Big", "--package", "2.0.0")
    assert len(trainer.raw[2]) > 4 << 20


def test_reset_restarts_the_same_ids_without_terminals(trainer):
    trainer.edit = lambda call, reply: setattr(reply.input.step, "command", RESET) if call in (1, 2) else None
    trainer.play("Pick", "--agents", "1")
    assert [(agent.id, agent.done) for agent in trainer.agents(3)] == [(0, False), (1, False)]
    assert len(trainer.events("reset")) == 1


@pytest.mark.parametrize(
    ("setting", "package", "low", "high"),
    [
        (struct.pack("<if", 0, 5), "4.0.1", 5, 5),
        (struct.pack("<iiiff", 1, 3, 0, 2, 3), "4.0.1", 2, 3),
        (struct.pack("<iiiff", 1, 3, 1, 9, 0.1), "4.0.1", 8, 10),
        (struct.pack("<iiii4f", 1, 3, 2, 4, 2, 3, 6, 7), "4.0.1", 2, 7),
        (struct.pack("<iiiff", 1, 3, 0, 2, 3), "1.0.0", 1, 1),
    ],
    ids=["constant", "uniform", "gaussian", "ranges", "no samplers"],
)
def test_settings_apply_before_the_first_step(trainer, setting, package, low, high):
    data = channels.frame(channels.ENGINE, struct.pack("<if", 2, 20))
    data += channels.frame(channels.PARAMETERS, struct.pack("<i5s", 5, b"prize") + setting)
    trainer.edit = lambda call, reply: setattr(reply.input.step, "side_channel", data) if call == 1 else None
    trainer.play("Prize", "--package", package)
    prizes = set(episode_returns(trainer.account)) - {0}
    assert low <= min(prizes) <= max(prizes) <= high
    assert (len(prizes) > 1) == (low < high)
    assert trainer.events("engine")[0]["settings"] == {"time_scale": 20}


def forbid(reply):
    for action in actions(reply):
        action.discrete[0] = 0


# message: (scene and options, the call that gets a bad reply, the change to it)
BAD_REPLIES = {
    "no capabilities": ("Pick", 0, lambda reply: reply.input.welcome.ClearField("capabilities")),
    "dotted": ("Pick", 0, lambda reply: setattr(reply.input.welcome, "communication_version", "v1")),
    "1.0.8": ("Pick --package 1.0.8", 0, lambda reply: setattr(reply.input.welcome, "package_version", "1.1.0")),
    "hybrid": ("Hybrid", 0, lambda reply: reply.input.welcome.capabilities.ClearField("hybrid_actions")),
    "no rl_input": ("Pick", 1, lambda reply: reply.ClearField("input")),
    "cut short": ("Pick", 1, lambda reply: setattr(reply.input.step, "side_channel", bytes(18))),
    "too large": ("Pick", 1, lambda reply: setattr(reply.input.step, "side_channel", bytes(5 << 20))),
    "never sent": ("Ragged", 2, lambda reply: reply.input.step.behaviors.add(key="Late?team=0")),
    "got 31 actions": ("Pick", 3, lambda reply: actions(reply).pop()),
    "got 33 actions": ("Pick", 3, lambda reply: actions(reply).add()),
    "3 continuous": ("Aim", 2, lambda reply: actions(reply)[0].continuous.append(0)),
    "0 legacy": ("Aim --package 1.6.0", 2, lambda reply: actions(reply)[0].ClearField("legacy")),
    "NaN": ("Aim", 2, lambda reply: actions(reply)[0].continuous.__setitem__(0, np.nan)),
    "outside": ("Pick", 2, lambda reply: actions(reply)[0].discrete.__setitem__(0, 3)),
    "mask forbids": ("Masked", 2, forbid),
}


@pytest.mark.parametrize("message", BAD_REPLIES)
def test_bad_replies_are_refused(trainer, message):
    options, bad_call, change = BAD_REPLIES[message]
    trainer.edit = lambda call, reply: change(reply) if call == bad_call else None
    assert trainer.play(*options.split()) == REFUSED
    assert message in trainer.events("refusal")[0]["reason"]


def test_an_omitted_behavior_gets_zeros_and_is_noted(trainer):
    trainer.edit = lambda call, reply: reply.input.step.ClearField("behaviors") if call == 2 else None
    assert trainer.play("Aim") == 0
    assert {agent.reward for agent in trainer.agents(3) if agent.done} == {0.5}
    assert len(trainer.events("unanswered")) == 1


def test_quitting_says_goodbye(trainer):
    assert trainer.play("Pick", "--fault", "quit", "--fault-at", "1") == 0
    assert [each.hex() for each in trainer.raw[3:]] == ["0a03089003"]


@pytest.mark.parametrize(("already", "expected"), [(False, [0, 1, 0, 0]), (True, [0, 0, 0, 0])])
def test_one_nan_once(trainer, tmp_path, already, expected):
    if already:
        (tmp_path / "once").touch()
    trainer.play("Pick", "--fault", "nan", "--fault-at", "1", "--fault-once", str(tmp_path / "once"))
    reader = ObservationReader(trainer.agents(2)[0], None)
    assert [np.isnan(reader.read(trainer.agents(call))[0]).sum() for call in range(2, 6)] == expected


def test_the_command_ignores_proxies_logs_and_crashes_silently(trainer, tmp_path, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{trainer.port}")  # which is no proxy, so using it would fail
    for name in ("no_proxy", "no_grpc_proxy", "https_proxy", "grpc_proxy"):
        monkeypatch.delenv(name, raising=False)
    log = tmp_path / "Player-0.log"
    options = ["-logFile", str(log), "--fault", "crash", "--fault-at", "2", "--option-of-the-game"]
    assert subprocess.run(player_command() + trainer.arguments + options, timeout=60).returncode == CRASH_STATUS
    assert len(trainer.raw) == 4
    assert list(trainer.specs) == ["Roller?team=0"]
    assert "Fault 'crash' at step 2" in log.read_text()


@pytest.mark.parametrize(("last_call", "status"), [(0, NEVER_CONNECTED), (3, 0)])
def test_the_player_ends_when_the_trainer_is_gone(trainer, last_call, status):
    trainer.edit = lambda call, reply: trainer.server.stop(None) if call == last_call else None
    assert trainer.play("Pick") == status
    assert trainer.events("end")[0]["reason"] == "gone"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("Missing", "cannot be loaded"),
        ("Hybrid --package 1.6.0", "no hybrid actions"),
        ("Pick --package new", "not a package version"),
        ("AsymmetricDuel --behavior A", "Striker, Keeper"),
    ],
)
def test_bad_options(trainer, caplog, options, message):
    assert trainer.play(*options.split()) == BAD_OPTIONS
    assert message in caplog.text
    assert not trainer.raw


def test_recording(tmp_path):
    assert main(["--scene", "scenes:Mimic", "--record", str(tmp_path / "a.demo"), "--record-steps", "20"]) == 0
    demo = load_demonstrations(tmp_path / "a.demo")
    assert demo.discrete[:, 0].tolist() == demo.obs[0][demo.record].argmax(axis=1).tolist()
    assert (len(demo.record), demo.done.sum(), demo.reward.sum()) == (20, 5, 5)


def test_the_package_imports_lightly():
    code = "import sys, fastagents.demo as demo; sys.exit('numpy' in sys.modules or not demo.CONFIG.is_file())"
    subprocess.run([sys.executable, "-c", code], check=True)
