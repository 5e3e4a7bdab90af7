"""Large products: exact forward, and gradients that bfloat16 leaves close."""

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from fastagents_trainers.devices import precision, products
from fastagents_trainers.fused import Layer, Stack, WideStack


@pytest.fixture(params=["auto", "float32"])
def largest_error(request, monkeypatch):
    """Makes every layer wide, on a processor with bfloat16. Returns the error allowed in a gradient."""
    torch.manual_seed(0)
    monkeypatch.setattr(precision, "_has_fast_bfloat16", lambda: True)
    monkeypatch.setattr(products, "is_wide", lambda *_: True)
    precision.set_precision(request.param)
    yield 0.02 if request.param == "auto" else 1e-5
    precision.set_precision("auto")


def error(got, expected):
    assert got.dtype == torch.float32
    return (got - expected).norm() / expected.norm()


def test_a_linear_layer_is_exact_and_has_its_gradients(largest_error):
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((40, 24), (16, 24), (16,))]
    got, expected, gradient = products.linear(*inputs), F.linear(*inputs), torch.randn(40, 16)
    assert_close(got, expected)
    errors = list(map(error, *(torch.autograd.grad(output, inputs, gradient) for output in (got, expected))))
    assert max(errors) < largest_error


@pytest.mark.usefixtures("largest_error")
def test_a_gradient_penalty_can_be_differentiated():
    x, weight, bias = (torch.randn(shape, requires_grad=True) for shape in ((40, 24), (16, 24), (16,)))

    def by_weight(linear):
        (slope,) = torch.autograd.grad(linear(x, weight, bias).tanh().sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), weight)[0]

    assert error(by_weight(products.linear), by_weight(F.linear)) < 0.02


def test_a_wide_stack_is_exact_and_has_the_gradients_of_a_plain_one(largest_error):
    values = [(torch.randn(outputs, 32) / 6, torch.randn(outputs)) for outputs in (32, 32, 3)]
    ours, theirs = ([Layer(*pair, *map(torch.zeros_like, pair)) for pair in values] for _ in range(2))
    wide, plain, x, gradient = WideStack(ours), Stack(theirs, 64), torch.randn(64, 32), torch.randn(64, 3)
    assert_close(wide.forward(x), plain.forward(x))
    assert error(*(stack.backward(gradient, to_input=True) for stack in (wide, plain))) < largest_error
    for got, expected in zip(ours, theirs, strict=True):
        assert max(map(error, got[2:], expected[2:])) < largest_error
