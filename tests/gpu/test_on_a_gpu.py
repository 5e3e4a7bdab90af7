"""These need a GPU, and skip without one."""

import pytest
import torch
from torch.testing import assert_close

from fake_graphs import CASES, train, trainer_of
from fastagents_trainers.devices import capture, upload
from fastagents_trainers.devices.capture import Captured
from fastagents_trainers.devices.choice import choose_device
from fastagents_trainers.devices.locking import using
from harness import Bench, behavior
from replay_games import tensors_of

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
mps = pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs MPS")


@pytest.fixture
def device():
    """The last card, which is not the default one if there are several."""
    return choose_device(f"cuda:{torch.cuda.device_count() - 1}").device


@cuda
@pytest.mark.parametrize("case", CASES)
def test_captured_gradients_equal_eager_ones(case, device, monkeypatch, caplog):
    with using(device):
        captured = trainer_of(case, device)
        train(captured)
        monkeypatch.delitem(capture.RECORDERS, "cuda")
        eager = trainer_of(case, device)
        train(eager)
    assert not caplog.messages
    ours, theirs = ([p.grad for p in t.actor.parameters() if p.grad is not None] for t in (captured, eager))
    assert_close(ours, theirs, rtol=1e-2, atol=1e-3)
    assert_close(tensors_of(captured), tensors_of(eager), rtol=1e-2, atol=1e-3)


@cuda
def test_a_failed_capture_leaves_cuda_usable(device, caplog):
    total, stream = torch.zeros((), device=device), torch.cuda.current_stream(device)
    step = Captured(lambda x: total.add_(x + 0 * torch.rand_like(x)).item(), device, "A sum")
    assert [step(torch.ones((), device=device)) for _ in range(8)] == list(range(1, 9))
    assert len(caplog.messages) == 1
    assert torch.cuda.current_stream(device) == stream


@cuda
def test_an_upload_in_pieces_is_whole(device, monkeypatch):
    monkeypatch.setattr(upload, "_PIECE_BYTES", 64)
    for tensor in (torch.randn(7, 9).T, torch.rand(200) < 0.5, torch.empty(3, 0)):
        assert torch.equal(upload.upload(tensor, device).cpu(), tensor)


@pytest.mark.parametrize(
    "flags",
    [
        pytest.param(["--torch-device", "cuda"], marks=cuda),
        pytest.param(["--torch-device", "cuda", "--acting", "learner", "--overlap"], marks=cuda),
        pytest.param(["--torch-device", "mps"], marks=mps),
    ],
)
def test_a_short_run_learns(flags, tmp_path):
    run = Bench(tmp_path).learn({"behaviors": {"Pick": behavior(max_steps=4000)}}, *flags, scene="Pick")
    assert "cannot be captured" not in run.console
    assert run.summaries()[-1].reward > 0.8
