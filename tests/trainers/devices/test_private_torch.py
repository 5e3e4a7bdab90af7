"""Each private call into torch against its public counterpart."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

from fastagents_trainers.devices import private_torch
from fastagents_trainers.fused import FlatAdam


@pytest.fixture
def fresh_kernel():
    private_torch.adam_kernel.cache_clear()
    yield
    private_torch.adam_kernel.cache_clear()


def descend_three_times(make_step):
    weight = nn.Parameter(torch.tensor([1.0, -2.0]))
    step = make_step(weight)
    for gradient in ([1.0, 3.0], [-2.0, 0.5], [0.25, 1.0]):
        step(torch.tensor(gradient))
    return weight


def with_autograd(kind, **options):
    def make_step(weight):
        optimizer = kind([weight], 0.1, **options)

        def step(gradient):
            optimizer.zero_grad()
            (weight * gradient).sum().backward()
            optimizer.load_state_dict(optimizer.state_dict())
            optimizer.step()

        return step

    return make_step


def flat(weight):
    adam = FlatAdam(torch.optim.Adam([weight]))
    return lambda gradient: (adam.gradient.copy_(gradient), adam.step(0.1))


def test_plain_adam_is_adam():
    expected = descend_three_times(with_autograd(torch.optim.Adam))
    assert_close(descend_three_times(with_autograd(private_torch.PlainAdam, fused=True)), expected)


def test_this_torch_has_the_adam_kernel(fresh_kernel):
    assert private_torch.adam_kernel() is torch._fused_adam_
    assert_close(descend_three_times(flat), descend_three_times(with_autograd(torch.optim.Adam)))


@pytest.mark.parametrize("changed", [lambda: None, lambda *_, **__: None], ids=["signature", "result"])
def test_a_torch_whose_kernel_has_changed_takes_the_same_steps_through_the_public_function(fresh_kernel, changed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "_fused_adam_", changed)
        assert private_torch.adam_kernel() is not changed
    assert private_torch.adam_kernel() is not torch._fused_adam_
    assert_close(descend_three_times(flat), descend_three_times(with_autograd(torch.optim.Adam)))


def test_lerp_each_moves_every_tensor():
    ours = [torch.tensor([0.0, 4.0]), torch.tensor([8.0])]
    private_torch.lerp_each(ours, [torch.tensor([4.0, 0.0]), torch.tensor([0.0])], 0.25)
    assert [tensor.tolist() for tensor in ours] == [[1, 3], [6]]


@pytest.mark.parametrize(
    ("backward", "function", "takes_output"),
    [
        (private_torch.sigmoid_backward, torch.sigmoid, True),
        (private_torch.tanh_backward, torch.tanh, True),
        (private_torch.silu_backward, F.silu, False),
    ],
)
def test_the_backward_kernels_agree_with_autograd(backward, function, takes_output):
    x, gradient, result = torch.randn(5, requires_grad=True), torch.randn(5), torch.empty(5)
    y = function(x)
    backward(gradient, (y if takes_output else x).detach(), grad_input=result)
    assert_close(result, torch.autograd.grad(y, x, gradient)[0])


@pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="oneDNN only stands in for MKL")
def test_onednn_computes_a_linear_layer():
    x, weight, bias = torch.randn(4, 3), torch.randn(2, 3), torch.randn(2)
    assert_close(private_torch.onednn_linear(x, weight, bias), F.linear(x, weight, bias))


def test_layer_norm_and_relu_kernels_agree_with_autograd():
    x, gradient = torch.randn(3, 5, requires_grad=True), torch.randn(3, 5)
    expected = F.layer_norm(x, (5,)).relu()
    y, mean, spread = private_torch.layer_norm(x.detach(), [5], None, None, 1e-5)
    assert_close(y.relu(), expected)
    inner = private_torch.relu_backward(gradient, y.relu(), 0, grad_input=torch.empty(3, 5))
    result = private_torch.layer_norm_backward(inner, x.detach(), [5], mean, spread, None, None, [True, False, False])
    assert_close(result[0], torch.autograd.grad(expected, x, gradient)[0])
