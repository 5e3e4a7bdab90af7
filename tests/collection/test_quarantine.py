"""A value that cannot be used is named once, and a fault that persists ends the run."""

from types import SimpleNamespace

import numpy as np
import pytest

from fastagents.collection.quarantine import Quarantine
from fastagents.results.stats import Stats
from fastagents_comms.agents import Fault
from fastagents_comms.errors import UserError
from fastagents_comms.side_channels import Aggregation


def message(bad=(), agents=2):
    non_finite = np.isin(np.arange(agents), bad)
    fault = Fault(len(bad), non_finite, "value 3", "NaN", "It is skipped.", "Mend it.") if len(bad) else None
    return SimpleNamespace(done=(False,) * agents, fault=fault, brain=SimpleNamespace(key="A?team=0"))


def test_a_glitch_is_named_once_and_spoils_only_its_own_record():
    warnings = []
    quarantine = Quarantine(warnings.append)
    screened = [quarantine.screen(rows, 3) for rows in [message(), message(bad=[1]), message(), message(bad=[0])]]
    assert [None if s is None else np.flatnonzero(s).tolist() for s in screened] == [None, [1], None, [0]]
    assert warnings == ["In behavior 'A?team=0' of player 3, value 3 is NaN. It is skipped. Mend it."]


@pytest.mark.parametrize(("bad", "stops"), [(range(60), True), (range(40), False)])
def test_only_a_fault_in_most_records_stops_the_run(bad, stops):
    quarantine = Quarantine(print)
    try:
        for _ in range(100):
            quarantine.screen(message(bad=list(bad), agents=100), 0)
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
