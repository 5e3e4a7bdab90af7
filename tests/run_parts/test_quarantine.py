"""Episodes with NaN are left out, and a fault that persists ends the run."""

from types import SimpleNamespace

import numpy as np
import pytest

from fastagents.collection.quarantine import Quarantine
from fastagents.results.stats import Stats
from fastagents_comms.agents import Fault
from fastagents_comms.errors import UserError
from fastagents_comms.side_channels import Aggregation


def message(bad=(), done=(), agents=2):
    ids = np.arange(agents)
    fault = Fault(np.isin(ids, bad), "a reward") if len(bad) else None
    return SimpleNamespace(agent_id=ids, done=np.isin(ids, done), fault=fault, brain=SimpleNamespace(key="A?team=0"))


def test_an_episode_is_left_out_from_its_fault_to_its_end():
    warnings, sick = [], {}
    quarantine = Quarantine(warnings.append)
    flow = [message(), message(bad=[1]), message(), message(done=[1]), message(), message(bad=[0], done=[0]), message()]
    screened = [quarantine.screen(rows, sick, 3) for rows in flow]
    assert [None if s is None else np.flatnonzero(s).tolist() for s in screened] == [
        None,
        [1],
        [1],
        [1],
        None,
        [0],
        None,
    ]
    (warning,) = warnings
    assert "'A?team=0' of player 3, a reward is NaN" in warning


def test_an_agent_whose_episode_never_ends_is_let_back_in():
    quarantine, sick = Quarantine(print), {}
    flow = [message(bad=[0, 1]), *[message()] * 6000]
    assert sum(quarantine.screen(rows, sick, 0) is not None for rows in flow) == 1001


@pytest.mark.parametrize(("bad", "stops"), [(range(60), True), (range(40), False)])
def test_only_a_fault_that_keeps_most_records_out_stops_the_run(bad, stops):
    quarantine, sick = Quarantine(print), {}
    try:
        for _ in range(100):
            quarantine.screen(message(bad=list(bad), agents=100), sick, 0)
    except UserError as error:
        assert stops and "last good model" in str(error)
    else:
        assert not stops


def test_statistics_that_no_summary_takes_stay_bounded():
    stats = Stats()
    for _ in range(10):
        stats.add("sum", [1.0] * 100_000, Aggregation.SUM)
        stats.add("mean", [2.0] * 100_000)
    series = stats.take()
    assert (series["sum"].value, series["mean"].value) == (1_000_000, 2)
    assert max(len(one.values) for one in series.values()) < 500_000
