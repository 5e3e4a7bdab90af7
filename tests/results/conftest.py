import shutil

import pytest

from harness import Bench
from results.kept_run import KEPT


@pytest.fixture
def bench(tmp_path):
    """In a folder whose name is hard on globs and code pages."""
    (folder := tmp_path / "[my] Bär 游戏").mkdir()
    return Bench(folder)


@pytest.fixture
def kept(bench):
    """A copy of the kept results folder, as the run named "run"."""
    return shutil.copytree(KEPT, bench.results / "run")
