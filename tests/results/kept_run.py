"""The results folder in tests/fixtures, which every later version must resume and export.

When the format version rises, keep that folder and add another: run `python -m results.kept_run FOLDER` in tests/.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from harness import TESTS, Bench, behavior, merged

KEPT = TESTS / "fixtures" / "results-format-1"
_TINY = {"hidden_units": 4, "num_layers": 1}


def _lesson(name, value, threshold):
    criteria = {"measure": "progress", "behavior": "Duel", "threshold": threshold}
    return {"name": name, "value": value, "completion_criteria": criteria}


def config(**changes):
    settings = behavior(
        max_steps=600,
        checkpoint_interval=400,
        summary_freq=200,
        network_settings=_TINY | {"normalize": True},
        reward_signals={"extrinsic": {}, "rnd": {"strength": 0.01, "network_settings": _TINY}},
        self_play={"save_steps": 200, "team_change": 5000, "swap_steps": 100, "window": 2},
    )
    lessons = [_lesson("first", 1.0, 0.3), _lesson("second", 2.0, 1.0), {"name": "third", "value": 3.0}]
    lessons[1]["completion_criteria"] |= {"measure": "reward", "threshold": 9}
    return {
        "behaviors": {"Duel": merged(settings, changes)},
        "environment_parameters": {"level": {"curriculum": lessons}},
    }


def write(target):
    with tempfile.TemporaryDirectory() as scratch:
        run = Bench(Path(scratch)).learn(config(), scene="Duel")
        ignored = shutil.ignore_patterns("events.*", "*.log", "*.lock", "timers.json", "bottleneck.json", "*.yaml")
        shutil.copytree(run.folder, target, ignore=ignored)
        status = target / "run_logs" / "training_status.json"
        status.write_text(status.read_text().replace(json.dumps(str(run.folder))[1:-1], "results/run"))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
