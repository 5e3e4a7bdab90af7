import pytest

from fastagents.collection.pacing import Pacer, chunk_size, may_collect, overlaps
from fastagents.config.options import OwnSettings
from fastagents_trainers.algorithms.registry import default_settings


def limits(pacer, collecting=True):
    return {collector: allow.limit for collector, allow in pacer.grants([0, 1], collecting=collecting).items()}


@pytest.mark.parametrize(
    ("pacing", "threaded", "expected"), [(None, True, True), ("sync", True, False), ("overlap", False, True)]
)
def test_a_flag_beats_threaded(pacing, threaded, expected):
    assert overlaps(OwnSettings(pacing=pacing), default_settings(threaded=threaded)) is expected


def test_players_run_during_an_update_only_with_overlap_and_until_the_next_is_due():
    assert may_collect(updating=False, next_is_due=False, overlap=False)
    assert not may_collect(updating=True, next_is_due=False, overlap=False)
    assert may_collect(updating=True, next_is_due=False, overlap=True)
    assert not may_collect(updating=True, next_is_due=True, overlap=True)


@pytest.mark.parametrize("steps_per_update", [1, 10, 256, 10**6])
@pytest.mark.parametrize("summary_freq", [1, 100, 50000])
@pytest.mark.parametrize("collectors", [1, 64])
def test_a_chunk_never_skips_an_update_or_a_summary(steps_per_update, summary_freq, collectors):
    assert 1 <= chunk_size(steps_per_update, summary_freq, collectors) <= min(steps_per_update, summary_freq)


def test_only_a_batch_earns_more_and_a_pause_takes_it_back():
    pacer = Pacer("A", chunk=10, lock_step=False)
    ahead = limits(pacer)[0]
    assert ahead > 10
    assert limits(pacer) == {}
    pacer.receive(1, 12)
    assert limits(pacer) == {1: ahead + 12}
    assert limits(pacer, collecting=False) == {0: 0, 1: 0}
    assert limits(pacer) == {0: ahead, 1: ahead + 12}


def test_in_lock_step_each_batch_is_settled_but_not_during_an_update():
    pacer = Pacer("A", chunk=10, lock_step=True)
    assert pacer.grants([0, 1], collecting=True)[0].settled == 0
    pacer.receive(0, 0)  # only opponents have decided
    assert pacer.grants([0, 1], collecting=True)[0].settled == 1
    pacer.receive(0, 16)
    assert pacer.grants([0, 1], collecting=False)[0].settled < 2
    assert pacer.grants([0, 1], collecting=True)[0].settled == 2
    assert Pacer("A", chunk=10, lock_step=False).grants([0], collecting=False)[0].settled is None
