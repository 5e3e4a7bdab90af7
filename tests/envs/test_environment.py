"""`UnityEnvironment`, and the life of the players behind every environment."""

import asyncio
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from fastagents import envs
from fastagents.demo import channels
from fastagents.demo.account import read_account
from fastagents.envs import DEMO, ActionTuple, UnityEnvironment
from harness import PATIENCE_S, free_ports, is_alive, wait_until


def test_a_script_sees_decisions_and_endings_and_its_actions_reach_their_agents(start):
    env = start(UnityEnvironment, "Counter")
    env.step()
    ((name, spec),) = env.behavior_specs.items()
    assert (name, [sensor.shape for sensor in spec.observation_specs]) == ("Counter?team=0", [(2,), (1,)])
    decisions, endings = env.get_steps(name)
    assert (sorted(decisions), len(endings), decisions.action_mask) == ([0, 1, 2], 0, None)
    env.set_actions(name, ActionTuple(decisions.agent_id[:, None] / 4))
    env.step()
    assert [env.get_steps(name)[0][agent].reward for agent in range(3)] == [0, 0.25, 0.5]

    for action, words in [(ActionTuple(np.zeros((2, 1))), r"\(3, 1\)"), (ActionTuple(np.full((3, 1), np.nan)), "NaN")]:
        with pytest.raises(envs.UnityActionException, match=words):
            env.set_actions(name, action)
    with pytest.raises(envs.UnityActionException, match=r"Counter\?team=0"):
        env.get_steps("Counter")
    env.set_action_for_agent(name, 0, ActionTuple(np.array([[-0.5]])))
    env.step()
    decisions, endings = env.get_steps(name)
    assert (len(decisions), list(endings), endings[0].reward, endings[0].interrupted) == (0, [0], -0.5, False)
    assert endings[0].obs[0].tolist() == [0, 2]
    with pytest.raises(IndexError):
        env.set_action_for_agent(name, 0, ActionTuple(np.zeros((1, 1))))
    env.step()
    assert env.get_steps(name)[0][1].reward == 0  # it was given no action
    env.step()
    assert env.get_steps(name)[1][1].interrupted
    env.reset()
    assert not env.get_steps(name)[0].obs[0][:, 1].any()
    env.close()
    with pytest.raises(envs.UnityEnvironmentException, match="closed"):
        env.step()


def test_masks_say_what_is_forbidden_and_a_choice_must_exist(start):
    env = start(UnityEnvironment, "Masked")
    env.reset()
    decisions, _ = env.get_steps("Masked?team=0")
    assert [mask.shape for mask in decisions.action_mask] == [(16, 4), (16, 3)]
    forbidden = np.hstack(decisions.action_mask)
    assert forbidden.any()
    assert not (forbidden * decisions.obs[0]).any()  # the right answers are allowed
    with pytest.raises(envs.UnityActionException, match=r"below \[4, 3\]"):
        env.set_actions("Masked?team=0", ActionTuple(discrete=np.full((16, 2), 3)))


def test_the_built_in_channels_reach_the_game_and_back(start, tmp_path):
    engine, parameters = envs.EngineConfigurationChannel(), envs.EnvironmentParametersChannel()
    stats, properties = envs.StatsSideChannel(), envs.FloatPropertiesChannel(channels.GAME)
    engine.set_configuration_parameters(time_scale=20)
    parameters.set_multirangeuniform_sampler_parameters("level", [(1, 2), (3, 4)], seed=7)
    account = tmp_path / "account.jsonl"
    env = start(
        UnityEnvironment, "Counter", "--account", account, side_channels=[engine, parameters, stats, properties]
    )
    echoed = envs.OutgoingMessage()
    echoed.write_string("speed")
    echoed.write_float32(1.5)
    properties.queue_message_to_send(echoed)
    for _ in range(3):
        env.step()
    env.close()
    assert properties.get_property_dict_copy() == {"speed": 1.5}
    assert stats.get_and_reset_stats() == {"Player/Episode Return": [(9, envs.StatsAggregationMethod.AVERAGE)]}
    assert not stats.get_and_reset_stats()
    assert [each["settings"] for each in read_account(account, "engine")] == [{"time_scale": 20}]
    assert [(each["seed"], each["numbers"]) for each in read_account(account, "parameter")] == [(7, [1, 2, 3, 4])]
    assert [each["reason"] for each in read_account(account, "end")] == ["stopped"]


def test_a_huge_value_is_passed_on_as_it_is(start):
    env = start(UnityEnvironment, "Huge")
    env.step()
    env.step()
    assert env.get_steps("Counter?team=0")[0].obs[0][:, 1].tolist() == [1e9] * 3


@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        ("crash", envs.UnityEnvironmentException, r"(?s)exited with code 70.*Fault 'crash'"),
        ("quit", envs.UnityCommunicatorStoppedException, "The game quit"),
        ("hang", envs.UnityTimeOutException, "stopped answering for 0.3 s.*raise timeout_wait"),
        ("nan", envs.UnityObservationException, "NaN or infinity in sensor 'where'"),
    ],
)
def test_a_failure_is_named_and_leaves_no_process(start, tmp_path, fault, kind, words):
    before = set(psutil.Process().children())
    env = start(UnityEnvironment, "Counter", "--fault", fault, "--fault-at", 1, log_folder=tmp_path / "logs")
    env.reset()
    if fault == "hang":
        object.__setattr__(env.game._options, "timeout_wait", 0.3)  # the start may take longer
    with pytest.raises(kind, match=words):
        env.step()
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"file_name": "missing"}, "no Unity build at .*missing'. Give file_name"),
        ({"file_name": [sys.executable, "-c", "exit(4)"]}, "exited with code 4 before it connected"),
        ({"file_name": DEMO, "additional_args": "--scene roller"}, "takes a list"),
        ({"file_name": DEMO, "num_areas": 0}, "num_areas is 0"),
        ({"worker_id": 1}, "The editor is one player"),
        ({"side_channels": [envs.StatsSideChannel]}, "is not a side channel"),
        ({"side_channels": [envs.StatsSideChannel(), envs.StatsSideChannel()]}, "Two side channels"),
    ],
)
def test_bad_arguments_are_named(options, words):
    with pytest.raises(envs.UnityException, match=words):
        UnityEnvironment(base_port=free_ports(), **options)


def test_a_taken_port_is_passed_over_unless_it_was_chosen_also_inside_a_running_loop(start):
    """A notebook runs its cells inside an event loop."""

    async def cell():
        env = start(UnityEnvironment, "roller", base_port=None, worker_id=port - 5005)
        env.reset()
        return list(env.behavior_specs)

    with socket.create_server(("127.0.0.1", port := free_ports(2))):
        with pytest.raises(envs.UnityWorkerInUseException, match=f"Port {port} is taken.*base_port"):
            start(UnityEnvironment, "roller", base_port=port)
        assert asyncio.run(cell()) == ["Roller?team=0"]


def test_the_editor_is_waited_for_and_its_crash_is_noticed():
    port = free_ports()
    with subprocess.Popen([*DEMO, "--mlagents-port", str(port), "--wait", str(PATIENCE_S)]) as editor:
        try:
            env = UnityEnvironment(base_port=port, timeout_wait=PATIENCE_S)
            env.reset()
        finally:
            editor.kill()
    with pytest.raises(envs.UnityEnvironmentException, match="editor crashed"):
        env.step()


def test_a_script_without_a_guard_loads_no_torch_and_its_killing_ends_a_hung_player(tmp_path):
    Path(script := tmp_path / "script.py").write_text(
        "import sys\nfrom fastagents.envs import DEMO, ParallelEnv, VectorEnv\n"
        f"env = VectorEnv(DEMO, base_port={free_ports()}, additional_args=['--fault=hang', '--fault-at=2'])\n"
        "env.reset()\nprint('torch' in sys.modules, flush=True)\nenv.step(env.action_space.sample())\n"
    )
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True) as caller:
        try:
            assert caller.stdout.readline() == "False\n"
            family = psutil.Process(caller.pid).children(recursive=True)
        finally:
            caller.kill()
    assert family
    wait_until(lambda: not any(map(is_alive, family)), "the player to end")
