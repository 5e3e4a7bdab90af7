"""What comes back from a node beside the records: logs, and the time lost to the network."""

import pickle
import queue
from dataclasses import replace
from unittest.mock import Mock

import pytest

from fastagents.cluster.logs import LogReader, set_aside, write_pieces
from fastagents.cluster.messages import HostChanged, PackedEvents
from fastagents.cluster.stalls import Stalls
from fastagents.cluster.transport import ClusterCollectors
from fastagents.collection.assignment import plan_groups
from fastagents.collection.messages import Credit, PlayerPlan, Retired, SampleBatch, deal
from fastagents.collection.pool import CollectorPool
from fastagents.config import RunOptions
from fastagents.monitoring.bottleneck import Report
from fastagents.monitoring.meter import Totals
from fastagents.monitoring.nodes import NodeLoad, NodeReport, NodeStats, network_seconds
from harness import files_under

PAUSE = Credit("A", limit=0, chunk=10)
CHUNK = SampleBatch(0, "A", 0, decisions=10)


def allow(limit):
    return Credit("A", limit, chunk=10)


def test_logs_follow_growth_restarts_and_moves(tmp_path):
    (node := tmp_path / "node").mkdir()
    (home := tmp_path / "home").mkdir()
    reader, log = LogReader(node), node / "Player-0.log"

    def copied():
        while pieces := reader.read_new():
            write_pieces(home, pieces)
        return files_under(home)

    log.write_bytes(b"one")
    assert copied() == {"Player-0.log": b"one"}
    with log.open("ab") as file:
        file.write(b"x" * 3_000_000)
    assert copied() == files_under(node)
    log.rename(node / "Player-0-prev.log")
    log.write_bytes(b"y" * 4_000_000)
    assert copied() == files_under(node)
    set_aside(home, [0, 1])
    assert files_under(home) == {"Player-0-prev.log": b"y" * 4_000_000}


def test_a_nodes_steps_are_counted_until_the_run_stops_though_one_collector_has_ended(monkeypatch):
    from_driver, inbox = queue.SimpleQueue(), queue.SimpleQueue()
    monkeypatch.setattr("fastagents.cluster.transport.Child", lambda *_: Mock(receive=from_driver.get))
    transport = ClusterCollectors(Mock(), inbox.put)
    groups = deal([PlayerPlan(worker, 0, 0, None) for worker in range(2)], 2, 1, host=0)
    pool = CollectorPool(transport, inbox, plan_groups(RunOptions(), groups, 0, b""), iter(()))
    from_driver.put(HostChanged(0, "attic", 2))

    def steps_after_a_batch():
        from_driver.put(PackedEvents(0, pickle.dumps([CHUNK])))
        assert inbox.get() == CHUNK
        return transport.nodes()[0].steps

    inbox.put(Retired(1, "It cannot start."))
    pool.poll()
    assert steps_after_a_batch() == 10
    pool.stop()
    assert steps_after_a_batch() == 10


def test_a_pause_costs_what_the_weights_took_longer_than_the_pause():
    stalls = Stalls()
    stalls.credited(0, PAUSE, sent_s=500, transit_s=0.1, now=1.0)
    stalls.credited(0, allow(30), sent_s=502, transit_s=0.1, now=3.75)
    assert stalls.lost_s == pytest.approx(0.75)


@pytest.mark.parametrize(("deliveries", "transit_s", "lost_s"), [(2, 9, 0), (3, 9, 2), (3, 0.5, 0.5)])
def test_a_spent_allowance_costs_the_wait_but_only_as_far_as_it_was_transit(deliveries, transit_s, lost_s):
    stalls = Stalls()
    stalls.credited(0, allow(30), sent_s=0, transit_s=0, now=0)
    for _ in range(deliveries):
        stalls.delivered(CHUNK, now=1)
    stalls.credited(0, allow(60), sent_s=0, transit_s=transit_s, now=3)
    assert stalls.lost_s == pytest.approx(lost_s)


def test_in_lock_step_each_delivery_waits_and_collectors_are_averaged():
    stalls = Stalls()
    stalls.credited(1, allow(30), sent_s=0, transit_s=0, now=0)
    stalls.credited(0, replace(allow(30), settled=0), sent_s=0, transit_s=0, now=0)
    stalls.delivered(CHUNK, now=1)
    stalls.credited(0, replace(allow(40), settled=1), sent_s=0, transit_s=9, now=2)
    assert stalls.lost_s == pytest.approx(0.5)


def test_the_networks_share_comes_out_of_the_players_and_its_node_is_named():
    nodes = [
        NodeStats("near", 4, steps=100, load=NodeLoad(network_s=2)),
        NodeStats("far", 4, steps=300, load=NodeLoad(network_s=6)),
    ]
    totals = Totals(400, collecting_s=8, learning_s=2, collector_s=1, network_s=network_seconds(nodes))
    shares = totals.shares()
    assert shares == pytest.approx({"players": 0.2, "collection": 0.1, "learning": 0.2, "network": 0.5})
    each = tuple(NodeReport.of(node, totals) for node in nodes)
    report = Report(40, shares, 0.3, 16, 10, {}, {}, None, None, "cpu", 8, 2, editor=False, overlap=False, nodes=each)
    assert "most of all for node far" in report.advice
    assert "Node far: 4 player(s), 30 steps/s, network 60%" in report.lines()[-2]
    assert "add a node" in replace(report, shares={"players": 1}).advice  # though the learner's machine is idle


@pytest.mark.parametrize(("cpu_share", "idle_cores"), [(0.75, 0), (0.375, 8)])
def test_a_node_that_rests_only_during_updates_has_no_idle_core(cpu_share, idle_cores):
    node = NodeStats("attic", 32, load=NodeLoad(16, cpu_share, free_cores=16))
    assert NodeReport.of(node, Totals(400, collecting_s=6, learning_s=2)).idle_cores == idle_cores


def test_a_node_whose_cores_other_programs_took_is_named():
    node = NodeReport.of(NodeStats("attic", 8, load=NodeLoad(16, 0.25, free_cores=4)), Totals(400, collecting_s=8))
    report = Report(40, {"players": 1}, 0, 16, 10, {}, {}, None, None, "cpu", 8, 2, False, False, nodes=(node,))
    assert "other programs took 75% of the CPU of node attic" in report.advice
