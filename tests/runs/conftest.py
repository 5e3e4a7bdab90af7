import shutil

import pytest

from harness import Bench, behavior


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.fixture(scope="session")
def earlier(tmp_path_factory):
    """A finished run named "run" that has learnt the scene Pick. Tests must leave it as it is."""
    config = {"behaviors": {"Pick": behavior(max_steps=3000, checkpoint_interval=1200)}}
    return Bench(tmp_path_factory.mktemp("earlier")).learn(config, scene="Pick")


@pytest.fixture
def used_bench(bench, earlier):
    """A bench with a copy of `earlier` in its results."""
    shutil.copytree(earlier.folder, bench.results / "run")
    return bench
