"""When players give way to the learner."""

import pytest

from fastagents.training import priority as module


def changes(monkeypatch, shares, *, processes=6, may_raise=True):
    made = []
    monkeypatch.setattr(module, "low_priority", lambda: "low")
    monkeypatch.setattr(module, "set_children_priority", lambda value: made.append(value == "low") or may_raise)
    priority = module.PlayerPriority(cores=4)
    for share in shares:
        priority.follow(share, processes)
    return ["lower" if lowers else "raise" for lowers in made]


def test_priority_follows_other_programs_both_ways(monkeypatch):
    assert changes(monkeypatch, [0.5, 0.3]) == []
    assert changes(monkeypatch, [0.05, 0.3, 0.05]) == ["lower"]
    assert changes(monkeypatch, [0.05, 0.9, 0.5, 0.3, 0.05]) == ["lower", "raise", "lower"]


def test_a_system_that_refuses_is_asked_once(monkeypatch):
    assert changes(monkeypatch, [0, 0.9, 0.9, 0, 0.9], may_raise=False) == ["lower", "raise"]


@pytest.mark.parametrize("processes", [3, 6, 20, 130])
def test_many_players_do_not_hide_a_busy_program_on_each_core(monkeypatch, processes):
    assert changes(monkeypatch, [4 / (4 + processes)], processes=processes) == []
