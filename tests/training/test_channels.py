"""The users' own side channels in a run. The built-in player sends back what it gets on its own channel."""

import sys

import pytest

import fastagents
from fastagents.demo.channels import GAME
from fastagents.envs import RawBytesChannel
from harness import behavior, free_ports

PLUGIN = """
from fastagents.demo.channels import GAME
from fastagents.envs import EnvironmentParametersChannel, OutgoingMessage, SideChannel

heard = {0: [], 1: []}

class Echo(SideChannel):
    def say(self, text, player=None):
        message = OutgoingMessage()
        message.write_string(text)
        self.queue_message_to_send(message, player)

    def on_player_connected(self, player):
        self.say(f"welcome {player}", player)

    def on_message_received(self, msg):
        heard[msg.player].append(msg.read_string())
        counts = [sum(each.count(text) for each in heard.values()) for text in ("welcome 0", "welcome 1")]
        if sum(counts) == 3 and heard[msg.player][-1].startswith("welcome"):
            self.say("to one", 1)
            self.say("to all")
        if all("to all" in each for each in heard.values()):
            raise ValueError("heard enough")

def channels(options):
    echo, parameters = Echo(GAME), EnvironmentParametersChannel()
    echo.say(options.checkpoint_settings.run_id)
    parameters.set_float_parameter("mass", 2)
    return [echo, parameters]
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(source):
        (info := tmp_path / "site" / "mine-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[fastagents.side_channels]\nmine = my_channels:channels\n")
        (info.parent / "my_channels.py").write_text(source)
        monkeypatch.syspath_prepend(info.parent)

    yield install
    sys.modules.pop("my_channels", None)


def test_an_installed_channel_greets_each_start_reaches_one_or_all_and_ends_the_run_by_failing(bench, install):
    install(PLUGIN)
    config = {"behaviors": {"Pick": behavior(max_steps=10**8)}, "environment_parameters": {"mass": 1}}
    crash = ["--fault", "crash", "--fault-at", 3, "--fault-once", bench.folder / "crashed"]
    run = bench.learn(config, "--num-envs", 2, scene="Pick", player=crash, code=1)

    heard = sys.modules["my_channels"].heard
    starts = [heard[player].count("run") for player in (0, 1)]
    assert sorted(starts) == [1, 2]
    assert heard[0] == ["run", "welcome 0"] * starts[0] + ["to all"]
    assert heard[1] == ["run", "welcome 1"] * starts[1] + ["to one", "to all"]
    assert sorted((each["step"], each["value"]) for each in run.account("parameter")) == [(0, 1)] * 3 + [(0, 2)] * 3
    assert "The side channel 'mine' failed with ValueError('heard enough')" in run.logged("ERROR")[-1]
    assert (run.folder / "Pick.onnx").is_file()


def test_an_entry_point_that_gives_no_channels_is_named_before_any_player_starts(bench, install):
    install("def channels(options):\n    return [7]")
    run = bench.learn({"behaviors": {"Pick": behavior()}}, scene="Pick", code=1)
    assert "'mine' failed" in run.console and "7 is not a side channel" in run.console
    assert not run.account_file.exists()


def test_data_that_nobody_reads_is_mentioned_once(bench):
    config = {"behaviors": {"Pick": behavior(max_steps=500)}}
    run = bench.learn(config, "--num-envs", 2, "--collectors", 2, scene="Pick", player=["--greet"])
    assert [str(GAME) in text for text in run.logged("WARNING")] == [True]


class Fussy(RawBytesChannel):
    def on_message_received(self, msg):
        super().on_message_received(msg)
        if msg.get_raw_bytes() == b"later":
            raise KeyError("enough")


def test_a_channel_of_train_sends_at_any_time_and_its_error_reaches_the_caller_after_the_save(tmp_path):
    channel, heard = Fussy(GAME), []
    channel.send_raw_data(b"opening")

    def answer(progress):
        heard.extend(channel.get_and_clear_received_messages())
        if heard == [b"opening"]:
            channel.send_raw_data(b"later")

    start = {"demo": True, "results_dir": tmp_path, "base_port": free_ports(), "max_steps": 10**8, "quiet": True}
    with pytest.raises(KeyError, match="enough"):
        fastagents.train(**start, side_channels=[channel], callback=answer)
    assert (tmp_path / "demo" / "Roller.onnx").is_file()
    with pytest.raises(fastagents.TrainingError, match="square brackets"):
        fastagents.train(**start, side_channels=channel)
