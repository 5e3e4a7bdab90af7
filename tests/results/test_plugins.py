"""Stats writers, found through real entry points."""

import sys

import pytest

from harness import Bench, behavior

PLUGIN = """
calls = []

class Writer:
    def add_property(self, category, kind, value):
        calls.append(("property", category, kind.name, value["max_steps"]))
    def on_add_stat(self, category, key, value, aggregation):
        calls.append(("value", key, value))
    def write_stats(self, category, values, step):
        calls.append(("stats", category, step, values))
    def close(self):
        calls.append(("close",))

class Broken:
    def write_stats(self, category, values, step):
        raise ConnectionError("no server")

def writers(options):
    calls.append(("options", options))
    return [Broken(), Writer()]
"""
ENTRY_POINTS = """[mlagents.stats_writer]
default = mlagents.plugins.stats_writer:get_default_stats_writers
old = old_plugin:writers
mine = my_plugin:writers
"""


def test_writers_get_every_summary_and_one_that_fails_is_dropped_alone(tmp_path, monkeypatch):
    site = tmp_path / "site"
    (site / "mine-1.dist-info").mkdir(parents=True)
    (site / "mine-1.dist-info" / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (site / "mine-1.dist-info" / "entry_points.txt").write_text(ENTRY_POINTS)
    (site / "my_plugin.py").write_text(PLUGIN)
    (site / "old_plugin.py").write_text("from mlagents.trainers.stats import StatsWriter")
    monkeypatch.syspath_prepend(site)

    run = Bench(tmp_path).learn({"behaviors": {"Pick": behavior(max_steps=1000)}}, scene="Pick")

    (_, options), introduction, *calls, last = sys.modules.pop("my_plugin").calls
    assert (options.checkpoint_settings.run_id, options.checkpoint_settings.write_path) == ("run", str(run.folder))
    assert options.behaviors["Pick"].reward_signals["extrinsic"].gamma == 0.99
    assert options.as_dict()["behaviors"]["Pick"]["hyperparameters"]["batch_size"] == 64
    assert (introduction, last) == (("property", "Pick", "HYPERPARAMETERS", 1000), ("close",))
    summaries = {call[2]: call[3] for call in calls if call[:2] == ("stats", "Pick")}
    assert list(summaries) == [500, 1000]
    for tag, values in run.scalars("Pick").items():
        assert {step: summaries[step][tag].aggregated_value for step in values} == pytest.approx(values)
    reward = "Environment/Cumulative Reward"
    assert [call[2] for call in calls if call[:2] == ("value", reward)] == [
        value for values in summaries.values() for value in values[reward].full_dist
    ]
    old, broken = run.logged("WARNING")
    assert "'old'" in old and "Take out its imports from mlagents" in old
    assert "'mine'" in broken and "no server" in broken
