import pytest
from hypothesis import settings

import fastagents  # noqa: F401  (it switches telemetry off, before any test imports onnxruntime)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def one_seeded_thread():
    """The tests' networks are tiny, and more threads only wait for each other."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)
