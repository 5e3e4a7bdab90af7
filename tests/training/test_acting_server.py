"""Acting in the learner's process, with the CPU as its device."""

import multiprocessing
import queue
from contextlib import closing

import numpy as np
import onnxruntime
import pytest
import torch

from fastagents.collection.served import Ask, Load, ServedNetwork
from fastagents.training import acting_server
from fastagents.training.acting_server import ActingServer
from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms.dqn.networks import QActor
from fastagents_trainers.export import act, acting_model
from harness import Bench, behavior, wait_until
from network_cases import CASES, random_masks, random_obs, trained_actor
from replay_games import CPU


def feed_of(actor, rows):
    rng, actions = np.random.default_rng(rows), actor.spec.action_spec
    feed = {f"obs_{index}": obs.numpy() for index, obs in enumerate(random_obs(actor.spec, rows, as_bytes=True))}
    return feed | {
        "normal_noise": rng.standard_normal((rows, actions.continuous_size), np.float32),
        "action_masks": random_masks(actor.spec, rows).numpy(),
        "gumbel_noise": rng.gumbel(size=(rows, sum(actions.discrete_branches))).astype(np.float32),
        "recurrent_in": rng.standard_normal((rows, actor.memory_size), np.float32),
    }


def assert_as_the_graph(answer, actor, feed):
    graph = acting_model(actor, [len(sensor.shape) == 3 for sensor in actor.spec.observation_specs])
    session = onnxruntime.InferenceSession(graph)
    names = [output.name for output in session.get_outputs()]
    assert set(answer) == set(names)
    for name, expected in zip(
        names, session.run(names, {i.name: feed[i.name] for i in session.get_inputs()}), strict=True
    ):
        assert (answer[name].dtype, answer[name].shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(answer[name], expected, rtol=1e-3, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("case", [*CASES, "dqn"])
def test_it_computes_what_the_acting_graph_does(case):
    torch.manual_seed(0)
    if case == "dqn":
        actor = QActor(*CASES["uneven_branches"][:2], ["extrinsic"])
        actor.head.exploration.fill_(0.4)
    else:
        actor = trained_actor(case)
    feed = feed_of(actor, 40)
    assert_as_the_graph(act(actor, feed), actor, feed)


@pytest.fixture
def served():
    """A server that is yet to start, and three collectors' ends of its pipes."""
    arrivals, ends = queue.SimpleQueue(), []
    for _ in range(3):
        ours, theirs = multiprocessing.Pipe()
        arrivals.put(ours)
        ends.append(theirs)
    with closing(ActingServer(CPU, arrivals)) as server:
        yield server, ends


def test_collectors_with_the_same_weights_share_a_pass(served, monkeypatch):
    (server, ends), passes = served, []
    monkeypatch.setattr(acting_server, "act", lambda actor, feed: passes.append(len(feed["obs_0"])) or act(actor, feed))
    monkeypatch.setattr(acting_server, "wait", lambda pipes, s: pipes if all(p.poll(s) for p in pipes) else [])
    learner, opponent = trained_actor("hybrid"), trained_actor("hybrid")
    server.serve("A", learner)
    new, old = (server.weights("A", actor.state_dict()) for actor in (learner, opponent))
    feeds = [feed_of(learner, rows) for rows in (2, 3, 4)]
    for end, weights, feed in zip(ends, (new, old, new), feeds, strict=True):
        end.send(Load(("A",), weights))
        end.send(Ask(weights.serial, feed))
    for end, actor, feed in zip(ends, (learner, opponent, learner), feeds, strict=True):
        assert_as_the_graph(end.recv(), actor, feed)
    assert sorted(passes) == [3, 6]


def test_weights_last_as_long_as_a_living_collector_uses_them(served):
    (server, ends), actor = served, trained_actor("hybrid")
    server.serve("A", actor)
    old, new = (server.weights("A", actor.state_dict()) for _ in range(2))
    feed = feed_of(actor, 2)
    behind = ServedNetwork(ends[0], ("A",), old, sensors=1)
    for weights in (old, new):
        ahead = ServedNetwork(ends[1], ("A",), weights, sensors=1)
        ahead.run(feed)
    assert_as_the_graph(behind.run(feed), actor, feed)
    ends[0].send(Ask(old.serial, feed))
    ends[0].close()
    wait_until(lambda: old.serial not in server._networks, "the old weights to go")
    assert_as_the_graph(ahead.run(feed), actor, feed)


def test_a_collector_hears_of_a_failure_and_of_the_end(served):
    (server, ends), actor = served, trained_actor("hybrid")
    server.serve("A", actor)
    network = ServedNetwork(ends[0], ("A",), server.weights("A", actor.state_dict()), sensors=1)
    with pytest.raises(UserError, match=r"Acting on cpu failed .* --acting collectors"):
        network.run({"obs_0": np.zeros((1, 99), np.float32)})
    server.close()
    with pytest.raises(UserError, match="has stopped acting"):
        network.run(feed_of(actor, 2))


def test_a_run_learns_through_it(tmp_path, monkeypatch):
    rows = []
    monkeypatch.setattr(acting_server, "act", lambda actor, feed: rows.append(len(feed["obs_0"])) or act(actor, feed))
    config = {"behaviors": {"Pick": behavior(max_steps=3000)}}
    run = Bench(tmp_path).learn(config, "--acting", "learner", "--num-envs", 2, "--collectors", 2, scene="Pick")
    assert sum(rows) >= 3000
    assert run.summaries()[-1].reward > 0.8


def test_it_serves_self_play_opponents(tmp_path, monkeypatch):
    rows = []
    monkeypatch.setattr(acting_server, "act", lambda actor, feed: rows.append(len(feed["obs_0"])) or act(actor, feed))
    self_play = {"save_steps": 300, "team_change": 600, "swap_steps": 100, "play_against_latest_model_ratio": 0}
    config = {"behaviors": {"Duel": behavior(max_steps=1500, self_play=self_play)}}
    Bench(tmp_path).learn(config, "--acting", "learner", scene="Duel")
    assert sum(rows) >= 2 * 1400
