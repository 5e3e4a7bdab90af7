"""Warnings about behaviors that do not act."""

import pytest

from fastagents.training import absence
from fastagents.training.absence import Absences


@pytest.fixture
def warnings(monkeypatch):
    said = []
    monkeypatch.setattr(absence.logger, "warning", lambda text, *values: said.append(text % values))
    return said


def meeting(*names, listed=()):
    absences = Absences(listed)
    for name in names:
        absences.meet(name)
    return absences


def play(absences, seconds, acting, training=("Hero", "Boss")):
    for now in seconds:
        for name in acting:
            absences.hear(name, now)
            absences.warn_if_due(training)


def test_a_listed_behavior_that_never_acts_is_named_once_after_a_minute(warnings):
    absences = meeting("Hero", listed=["Hero", "Boss"])
    play(absences, range(50), ["Hero"], ["Hero"])
    assert warnings == []
    play(absences, range(50, 200), ["Hero"], ["Hero"])
    absences.warn_of_unmet()
    (warning,) = warnings
    assert "lists 'Boss', but only agents of 'Hero'" in warning


def test_one_that_stops_is_named_and_again_when_it_alone_holds_the_run_up(warnings):
    absences = meeting("Hero", "Boss")
    play(absences, range(10), ["Hero", "Boss"])
    play(absences, range(10, 200), ["Hero"])
    play(absences, range(200, 300), ["Hero"], ["Boss"])
    first, second = warnings
    assert first.startswith("Boss has sent no steps for 61 s")
    assert "all that keeps the run from ending" in second


def test_a_paused_game_a_rare_behavior_and_a_finished_one_are_not_missed(warnings):
    absences = meeting("Hero", "Boss")
    play(absences, [0, 1, 5000, 5001], ["Hero", "Boss"])
    for start, end in [(5002, 5050), (5050, 5200)]:
        play(absences, range(start, end), ["Hero"])
        play(absences, [end], ["Boss"])
    play(absences, range(5200, 9000), ["Hero"], ["Hero"])
    assert warnings == []
