"""How many threads the learner takes beside other programs, on a made-up machine of eight cores."""

import logging
from dataclasses import replace
from types import SimpleNamespace

import pytest

from fastagents.config import RunOptions
from fastagents.config.options import EnvSettings, OwnSettings
from fastagents.system.contention import Contention, Reading
from fastagents.system.plan import make_plan
from fastagents.training import threads as module


class Machine:
    def __init__(self, monkeypatch, *, seed=-1, players=1, overlap=False, **own):
        self.now = Reading(0, 0, 0)
        clocks = SimpleNamespace(perf_counter=lambda: self.now.time_s, process_time=lambda: self.now.own_cpu_s)
        monkeypatch.setattr(module, "time", clocks)
        monkeypatch.setattr(module, "busy_seconds", lambda: self.now.machine_busy_s)
        monkeypatch.setattr(module, "allowed_cores", lambda: range(8))
        monkeypatch.setattr("psutil.cpu_count", lambda logical: 8)
        options = RunOptions(env_settings=EnvSettings(seed=seed, num_envs=players), fastagents=OwnSettings(**own))
        self.overall = Contention(8)
        plan = make_plan(replace(options.fastagents, ray=None), players, overlap=overlap, cores=8)
        self.threads = module.LearnerThreads(options, plan, self.overall)

    def run(self, seconds, *, others, players_wait, own=None):
        """Without `own`, the run takes every core that the others leave."""
        own = 8 - others if own is None else own
        self.threads.note(players_wait=players_wait)
        before, (time_s, own_s, busy_s) = self.now, self.now
        self.now = Reading(time_s + seconds, own_s + seconds * own, busy_s + seconds * (own + others))
        self.overall.add(before, self.now)

    def threads_after_update(self, others, seconds=2):
        self.run(seconds, others=others, players_wait=True)
        self.run(0, others=others, players_wait=False)
        return self.threads.while_players_wait(100)


def test_threads_follow_the_free_cores_both_ways(monkeypatch):
    machine = Machine(monkeypatch)
    assert [machine.threads_after_update(others) for others in (0.2, 0.9, 3, 7.9, 2, 0)] == [8, 7, 5, 1, 6, 8]
    assert machine.threads.while_players_wait(3) == 3


def test_short_updates_are_added_up(monkeypatch):
    machine = Machine(monkeypatch)
    assert [machine.threads_after_update(others, 0.25) for others in (8, 0, 0, 0)] == [8, 8, 8, 6]


def test_the_first_update_goes_by_the_start_and_later_ones_pass_over_an_editor_that_rests(monkeypatch):
    machine = Machine(monkeypatch)
    machine.run(5, others=2, players_wait=False)
    assert machine.threads.while_players_wait(100) == 6
    machine.threads_after_update(0)
    machine.run(5, others=2, players_wait=False)
    assert machine.threads.while_players_wait(100) == 8


@pytest.mark.parametrize(
    ("given", "count", "advised"),
    [({"torch_threads": 6}, 6, 0), ({"seed": 1}, 8, 1), ({"seed": 1, "players": 2}, 3, 0)],
)
def test_a_run_that_can_repeat_keeps_its_threads(monkeypatch, given, count, advised):
    machine, said = Machine(monkeypatch, **given), []
    monkeypatch.setattr(logging.getLogger(module.__name__), "info", lambda text, *values: said.append(text % values))
    assert [machine.threads_after_update(5) for _ in range(3)] == [count] * 3
    assert ["--torch-threads 3 " in text for text in said] == [True] * advised


@pytest.mark.parametrize(
    ("given", "others", "cpu_share", "count"),
    [({}, 0, 0, 3), ({}, 0, 0.9, 8), ({}, 4, 0, 2), ({}, 4, 0.9, 4), ({}, 8, 0.9, 1), ({"ray": "auto"}, 4, 0.9, 8)],
)
def test_an_overlapping_learner_shares_the_free_cores_with_its_players(monkeypatch, given, others, cpu_share, count):
    machine = Machine(monkeypatch, overlap=True, **given)
    machine.run(2, others=others, players_wait=False)
    assert machine.threads.beside_players(100, cpu_share) == count


@pytest.mark.parametrize(
    ("given", "players_take", "collecting_s", "share", "count"),
    [
        ({}, 2, 20, 0.5, 6),
        ({}, 2, 0.3, 0.5, 0),
        ({}, 7, 7.4, 0.5, 0),
        ({}, 7, 7.6, 0.5, 1),
        ({}, 7, 7.6, 0.75, 0),
        ({}, 7.5, 20, 0.5, 0),
        ({}, 0, 0.45, 0.5, 0),
        ({}, 0, 0.55, 0.5, 8),
        ({"seed": 1}, 2, 20, 0.5, 0),
    ],
)
def test_a_critic_is_deferred_only_to_idle_cores_that_end_it_sooner(
    monkeypatch, given, players_take, collecting_s, share, count
):
    machine, counts = Machine(monkeypatch, **given), []
    machine.run(1, others=players_take, players_wait=False, own=0)
    for _ in range(2):
        machine.run(collecting_s, others=players_take, players_wait=False, own=0)
        counts.append(machine.threads.spare(8, share))
        machine.run(2, others=0, players_wait=True)
    assert counts == [0, count]
