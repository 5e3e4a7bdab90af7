"""`VectorEnv` and `GymEnv`."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

from fastagents import envs
from fastagents.demo import channels
from fastagents.demo.account import read_account
from fastagents.envs import GymEnv, VectorEnv
from fastagents.envs.autoreset import NextStep
from fastagents.envs.slots import Decisions, Ending


class Echo(envs.SideChannel):
    def __init__(self):
        super().__init__(channels.GAME)
        self.heard = []

    def say(self, text, player=None):
        message = envs.OutgoingMessage()
        message.write_string(text)
        self.queue_message_to_send(message, player)

    def on_player_connected(self, player):
        self.say("welcome", player)

    def on_message_received(self, msg):
        self.heard.append((msg.player, msg.read_string()))


def test_each_agent_keeps_its_place_with_its_rewards_endings_and_last_observations(start):
    env = start(VectorEnv, "Counter", num_envs=2)
    assert (env.num_envs, env.metadata["autoreset_mode"]) == (6, AutoresetMode.SAME_STEP)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(env.action_space.sample())
    env = gymnasium.wrappers.vector.RecordEpisodeStatistics(env)
    obs, _ = env.reset()
    lanes, actions = obs[:, 0], np.array([[0.125], [0.25], [0.5], [-0.25], [-0.5], [7]])
    paid, lengths = actions[:, 0].clip(-1, 1), lanes + 2
    for step in range(1, 13):
        obs, reward, terminated, truncated, info = env.step(actions)
        ended = step % lengths == 0
        assert obs in env.observation_space
        assert obs.tolist() == np.column_stack([lanes, step % lengths, np.zeros(6)]).tolist()
        assert reward.tolist() == paid.tolist()
        assert (terminated.tolist(), truncated.tolist()) == ([*ended & (lanes != 1)], [*ended & (lanes == 1)])
        for place in np.flatnonzero(ended):
            assert info["final_obs"][place].tolist() == [lanes[place], lengths[place], 0]
            assert info["episode"]["r"][place] == paid[place] * lengths[place]

    env, ids, steps = env.unwrapped, np.arange(6), np.zeros(6)
    while steps.min() < 12:
        obs, reward, _, _, info = env.step_ready(actions[ids])
        steps[ids := info["env_id"]] += 1
        assert obs[:, :2].tolist() == np.column_stack([lanes, steps % lengths])[ids].tolist()
        assert reward.tolist() == paid[ids].tolist()
    assert len(env.step(actions[ids])[0]) == 6
    with pytest.raises(envs.UnityActionException, match=r"\(6, 1\)"):
        env.step(actions[:3])


def test_in_next_step_mode_an_agent_that_ends_alone_idles_once_and_loses_no_reward(start):
    env = start(VectorEnv, "envs.counting_scenes:Generous", autoreset_mode=AutoresetMode.NEXT_STEP)
    gymnasium.wrappers.vector.NormalizeObservation(env)
    lanes = env.reset()[0][:, 0].tolist()
    steps = [env.step(np.full((3, 1), 0.5)) for _ in range(7)]
    seen = [
        [(obs[at, 1], paid[at], over[at], cut[at]) for obs, paid, over, cut, _ in steps] for at in np.argsort(lanes)
    ]
    no, ends, cut = (False, False), (True, False), (False, True)
    assert seen[0][:4] == [(1, 1.5, *no), (2, 1.5, *ends), (1, 0, *no), (2, 2.5, *ends)]
    assert seen[1][2:6] == [(3, 1.5, *cut), (1, 0, *no), (2, 2.5, *no), (3, 1.5, *cut)]
    assert not any("final_obs" in step[4] for step in steps)


def test_in_next_step_mode_a_player_whose_agents_end_together_waits(start):
    env = start(VectorEnv, "Counter", "--agents", 1, num_envs=2, autoreset_mode="NextStep")
    ids, seen = np.arange(len(env.reset()[0])), [[], []]
    while min(map(len, seen)) < 6:
        obs, reward, terminated, _, info = env.step_ready(np.full((len(ids), 1), 0.5))
        for row, player in enumerate(ids := info["env_id"]):
            seen[player].append((obs[row, 1], reward[row], terminated[row]))
    assert seen[0][:6] == seen[1][:6] == [(1, 0.5, False), (2, 0.5, True), (0, 0, False)] * 2
    with pytest.raises(envs.UnityEnvironmentException, match="SAME_STEP or NEXT_STEP"):
        VectorEnv(envs.DEMO, autoreset_mode=AutoresetMode.DISABLED)


def test_an_idle_agent_takes_the_first_allowed_choices_and_an_episode_within_its_idle_step_is_left_out():
    def decisions(*ended):
        endings = dict.fromkeys(ended, Ending((np.ones(1),), 1, 0, False))
        return Decisions((np.zeros((2, 1)),), np.ones(2), np.zeros(2), np.array([[0, 1, 1, 1, 1]] * 2, bool), endings)

    mode = NextStep(decisions(), (3, 2))
    mode.show(decisions(1))
    assert mode.act((np.zeros((2, 0)), np.array([[2, 1], [2, 1]])))[1].tolist() == [[2, 1], [1, 0]]
    shown = [mode.show(decisions(1)), mode.show(decisions())]
    assert [(one.reward.tolist(), one.endings) for one in shown] == [([1, 0], {}), ([1, 1], {})]


def test_channels_reach_one_player_or_all_and_a_seeded_restart_keeps_the_settings(start, caplog):
    echo, parameters = Echo(), envs.EnvironmentParametersChannel()
    echo.say("opening")
    parameters.set_float_parameter("level", 1)
    env = start(VectorEnv, "Counter", num_envs=2, side_channels=[echo, parameters])
    greetings = [(0, "opening"), (0, "welcome"), (1, "opening"), (1, "welcome")]
    assert sorted(echo.heard) == greetings
    assert env.reset()[0][:, 2].tolist() == [1] * 6
    parameters.set_float_parameter("level", 2)
    echo.say("later", player=1)
    for _ in range(4):
        env.step(env.action_space.sample())
    assert echo.heard[4:] == [(1, "later")]
    assert env.reset(seed=5)[0][:, 2].tolist() == [2] * 6
    assert sorted(echo.heard[5:]) == greetings
    assert ["StatsSideChannel" in message for message in caplog.messages] == [True]


def test_the_game_runs_at_the_speed_of_training_unless_a_channel_says_otherwise(start, tmp_path):
    engine, account = envs.EngineConfigurationChannel(), tmp_path / "account.jsonl"
    engine.set_configuration_parameters(time_scale=1)
    start(VectorEnv, "Counter", "--account", account, side_channels=[engine]).close()
    settings = [each["settings"] for each in read_account(account, "engine")]
    assert [each["time_scale"] for each in settings if "time_scale" in each] == [20, 1]


@pytest.mark.parametrize(("name", "words"), [("no_graphic", "Did you mean no_graphics"), ("num_envs", "VectorEnv")])
def test_an_unknown_argument_is_named(name, words):
    with pytest.raises(TypeError, match=words):
        GymEnv(envs.DEMO, **{name: 2})


def test_spaces_cover_images_entities_and_hybrid_actions(start):
    env = start(VectorEnv, "KitchenSink", "--agents", 4)
    assert [(box.shape, box.dtype) for box in env.single_observation_space.values()] == [
        ((4, 3), np.float32),
        ((3, 20, 24), np.uint8),
        ((2,), np.float32),
        ((3,), np.float32),
    ]
    assert env.single_action_space == spaces.Dict(
        continuous=spaces.Box(-1, 1, (1,)), discrete=spaces.MultiDiscrete([2, 4, 2])
    )
    env.reset()
    for _ in range(2):
        obs, _, terminated, _, info = env.step(env.action_space.sample())
    assert obs in env.observation_space
    assert terminated.all()
    assert info["final_obs"][3] in env.single_observation_space
    assert info["action_mask"].shape == (4, 8)


def test_teams_of_one_behavior_share_the_vector(start):
    env = start(VectorEnv, "Duel", "--agents", 4)
    obs, _ = env.reset()
    for _ in range(2):
        obs, reward, *_ = env.step((obs[:, :3].argmax(1) + np.array([0, 1, 1, 0])) % 3)
    assert reward.tolist() == [1, -1, -1, 1]


def test_one_behavior_of_several_can_be_chosen(start):
    env = start(VectorEnv, "AsymmetricDuel", "--agents", 4, behavior="Keeper")
    env.reset()
    assert env.step(env.action_space.sample())[0].shape == (2, 6)


@pytest.mark.parametrize(
    ("kind", "scene", "words"),
    [
        (VectorEnv, "Ragged", "do not all decide at every step.*Use ParallelEnv"),
        (VectorEnv, "AsymmetricDuel", "Striker.*Keeper.*ParallelEnv.*behavior="),
        (GymEnv, "Counter", "has 3 of 'Counter'. Use VectorEnv"),
    ],
)
def test_a_scene_that_does_not_fit_is_told_which_class_to_use(start, kind, scene, words):
    with pytest.raises(envs.UnityEnvironmentException, match=words):
        env = start(kind, scene)
        env.reset()
        for _ in range(9):
            env.step(env.action_space.sample())


@pytest.mark.filterwarnings("ignore:.*(infinity|not having a spec)")
def test_gymnasiums_own_check_passes(start):
    check_env(start(GymEnv, "cart-pole", "--agents", 1))


def test_one_agents_episode_ends_with_its_last_observation(start):
    env = start(GymEnv, "Counter", "--agents", 1)
    assert env.reset()[0].tolist() == [0, 0, 0]
    steps = [env.step([action]) for action in (0.5, -0.25)]
    assert [(obs.tolist(), *rest) for obs, *rest, _ in steps] == [
        ([0, 1, 0], 0.5, False, False),
        ([0, 2, 0], -0.25, True, False),
    ]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step([0])


def test_the_mask_in_info_is_one_that_sample_takes(start):
    """The player refuses a forbidden action."""
    env, forbidden = start(GymEnv, "Masked", "--agents", 1), 0
    for _ in range(30):
        mask = env.reset()[1]["action_mask"]
        forbidden += not np.hstack(mask).all()
        assert env.step(env.action_space.sample(mask))[2]
    assert forbidden > 10
