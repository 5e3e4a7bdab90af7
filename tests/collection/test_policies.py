"""What a collector does with values that cannot be used, and with the memories of agents that vanish."""

import math

import numpy as np
import pytest
import torch

from collection.test_dispatcher import Table, in_a_loop
from collection.wire import agent
from fastagents.collection import policies
from fastagents.collection.messages import SampleBatch, SetPolicy
from fastagents.collection.policies import Memories, Policy
from fastagents_comms.agents import AgentRows, Brain
from fastagents_trainers import export, networks
from fastagents_trainers.algorithms.dqn.networks import QActor
from fastagents_trainers.data.experience import CROWD
from fastagents_trainers.export import act
from fastagents_trainers.settings import NetworkSettings
from made_records import vector_spec

SMALL = NetworkSettings(hidden_units=4, num_layers=1)


def filled(network, weight):
    with torch.no_grad():
        for name, parameter in network.named_parameters():
            if name.endswith("weight"):
                parameter.fill_(weight if "network_body" in name else -1)
    return network


def decide(network, seen):
    """Two agents decide, of which the second sees `seen`. The first choice of all is masked."""
    spec = network.spec
    brain = Brain("A?team=0", "A", 0, spec, (False,))
    policy = SetPolicy((brain.key,), brain, export.acting_model(network, (False,)), 0, False, True)
    allowed = np.tile(np.arange(sum(spec.action_spec.discrete_branches)) > 0, (2, 1))
    obs, no = (np.array([[0, 0, 0], seen], np.float32),), (False, False)
    rows = AgentRows(brain, (0, 1), (0, 0), no, no, (0, 0), (0, 0), obs, allowed, 2)
    return Policy(policy, np.random.default_rng(0)).act([rows], [Memories()])


@pytest.mark.parametrize(("continuous", "branches"), [(2, ()), (0, (2, 3)), (2, (2, 3))])
@pytest.mark.parametrize(("weight", "seen"), [(1e35, [1e6, -1e6, 1e6]), (1e35, [-1e6] * 3), (1, [9e7] * 3)])
def test_an_action_is_valid_however_large_the_numbers_inside_the_network(continuous, branches, weight, seen):
    got = decide(filled(networks.Actor(vector_spec([3], continuous, branches), SMALL), weight), seen)
    assert (abs(got.for_unity) <= 1).all()
    assert all(np.isfinite(column).all() for column in (got.continuous, got.log_probs, got.entropy))
    if branches:
        assert got.discrete[:, 0].tolist() == [1, 1]


@pytest.mark.parametrize("greedy", [False, True])
def test_large_observations_unmask_no_choice_in_collectors_or_in_the_learner(greedy):
    spec = vector_spec(branches=(2, 3))
    network = filled(QActor(spec, SMALL, []) if greedy else networks.Actor(spec, SMALL), 1)
    feed = {"obs_0": [[9e7] * 3], "action_masks": [[0, 1, 0, 0, 1]], "gumbel_noise": [[0] * 5]}
    assert act(network, {name: np.float32(rows) for name, rows in feed.items()})["discrete"].tolist() == [[1, 2]]
    assert decide(network, [9e7] * 3).discrete[:, 0].tolist() == [1, 1]


@in_a_loop
async def test_a_non_finite_observation_is_marked_and_leaves_the_memory_as_it_was():
    table = Table()
    await table.begin()
    for seen in (1, math.nan, 3.4e38, 1):
        await table.choices([agent(1, done=True), agent(0, [seen], reward=-1)])
    batches = table.seen(SampleBatch)[1:]
    assert [each.non_finite is not None and each.non_finite.tolist() for each in batches] == [
        False,
        [False, True],
        [False, True],
        False,
    ]
    assert [(each.records.memory[1, 0], each.records.reward[1]) for each in batches] == [(1, -1), *[(2, -1)] * 3]


@pytest.mark.parametrize(("silent", "remembered"), [(CROWD, 1), (CROWD + 1, 0)])
@in_a_loop
async def test_only_a_crowd_of_silent_agents_loses_its_memories(monkeypatch, silent, remembered):
    monkeypatch.setattr(policies, "PATIENCE", 5)
    table = Table()
    await table.begin(limit=1000)
    await table.choices([agent(1 + number) for number in range(silent)])
    for _ in range(10):
        await table.choices([agent(0)])
    await table.choices([agent(0), agent(1)])
    assert table.seen(SampleBatch)[-1].records.memory[:, 0].tolist() == [11, remembered]
