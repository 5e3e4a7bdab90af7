import compileall
import logging
import shutil

import pytest
from hypothesis import settings

import fastagents  # noqa: F401  (it switches telemetry off, before any test imports onnxruntime)
from harness import TESTS, Bench, behavior

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_sessionstart(session):
    """Under PYTHONDONTWRITEBYTECODE, each of the hundreds of processes that tests start would compile the source."""
    if not hasattr(session.config, "workerinput"):
        for package in ("fastagents", "comms", "trainers"):
            compileall.compile_dir(TESTS.parent / package, quiet=2)


@pytest.fixture(autouse=True)
def one_seeded_thread():
    """The tests' networks are tiny, and more threads only wait for each other."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(autouse=True)
def no_console_left():
    """A command sets up the console's loggers, which later tests must find as they were."""
    loggers = map(logging.getLogger, ("fastagents", "fastagents_comms", "fastagents_trainers"))
    before = [(logger, logger.level, list(logger.handlers)) for logger in loggers]
    yield
    for logger, level, handlers in before:
        logger.setLevel(level)
        logger.handlers = handlers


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
