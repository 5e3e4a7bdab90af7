"""`ParallelEnv`."""

from collections import Counter

import pytest
from pettingzoo.test import parallel_api_test

from fastagents import envs
from fastagents.envs import ParallelEnv


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scene", ["Ragged", "KitchenSink"])
def test_pettingzoos_own_check_passes(start, scene):
    parallel_api_test(start(ParallelEnv, scene, "--agents", 6), num_cycles=60)


def right_answers(env, obs, infos):
    return {agent: obs[agent][:3].argmax() for agent in env.agents if infos[agent]["needs_action"]}


def test_agents_that_come_go_and_decide_on_demand_each_get_their_own_actions_and_rewards(start):
    env = start(ParallelEnv, "Ragged")
    (obs, infos), returns, endings = env.reset(), Counter(), {}
    for _ in range(60):
        obs, rewards, terminated, truncated, infos = env.step(right_answers(env, obs, infos))
        returns.update(rewards)
        endings |= {agent: truncated[agent] for agent in obs if terminated[agent] or truncated[agent]}
    assert [returns[agent] for agent in endings] == pytest.approx([1] * len(endings))
    assert set(endings.values()) == {False, True}
    assert {agent.partition("?")[0] for agent in endings} == {"Ragged", "Late"}
    with pytest.raises(envs.UnityActionException, match="was given no action"):
        env.step({})


def test_a_group_is_paid_after_a_member_has_left_and_names_repeat_after_a_reset(start):
    env = start(ParallelEnv, "Coop", "--agents", 3)
    names = [f"Coop?team=0&agent={number}" for number in range(3)]
    for _ in range(2):
        obs, infos = env.reset()
        assert env.agents == env.possible_agents == names
        stayers = [agent for agent in names if not obs[agent][3]]
        obs, _, terminated, _, infos = env.step(right_answers(env, obs, infos))
        assert env.agents == [agent for agent in names if not terminated[agent]] == stayers
        _, rewards, _, _, infos = env.step(right_answers(env, obs, infos))
        assert (rewards, env.agents) == (dict.fromkeys(stayers, 1), [])
        assert [(info["group_id"], info["group_reward"]) for info in infos.values()] == [(1, 1)] * 2


def test_teams_have_spaces_of_their_own(start):
    env = start(ParallelEnv, "AsymmetricDuel", "--agents", 2)
    _, infos = env.reset()
    seen = [(info["behavior"], info["team"], env.action_space(agent).shape) for agent, info in infos.items()]
    assert seen == [("Striker", 0, ()), ("Keeper", 1, (1,))]
    with pytest.raises(KeyError, match="no agent 'Striker'"):
        env.action_space("Striker")
    with pytest.raises(envs.UnityActionException, match="as a dict"):
        env.step([0, 0])
