"""How far TF32 would move PPO's ratio from 1 before any learning: `python -m benchmarks.tf32`. Needs no GPU.

Actions are drawn from a float32 network of Walker's size. Their log-probabilities are then computed again with the
factors of each matrix product rounded to TF32's ten bits of mantissa.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from fastagents_trainers.networks.continuous import Gaussian
from fastagents_trainers.networks.layers import dense


def rounded(x: Tensor) -> Tensor:
    return ((x.view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)


@torch.no_grad()
def main() -> None:
    torch.manual_seed(0)
    *hidden, head = dense(243, 512), dense(512, 512), dense(512, 512), dense(512, 39)
    exact = coarse = torch.randn(2048, 243)
    for layer in hidden:
        exact = F.silu(layer(exact))
        coarse = F.silu(F.linear(rounded(coarse), rounded(layer.weight), layer.bias))
    head.weight *= 1.5 / head(exact).std()  # a trained policy's means span the range of actions, -3 to 3
    exact, coarse = head(exact), F.linear(rounded(coarse), rounded(head.weight), head.bias)
    print("| Deviation of the policy | Mean error of the ratio | 99.9th percentile |\n|---|---|---|")
    for deviation in (1.0, 0.3, 0.1, 0.03):
        std = torch.full((1, 39), deviation)
        actions = exact + std * torch.randn_like(exact)
        error = (Gaussian(coarse, std).log_prob(actions) - Gaussian(exact, std).log_prob(actions)).expm1().abs()
        print(f"| {deviation} | {error.mean():.4f} | {error.quantile(0.999):.4f} |")


if __name__ == "__main__":
    main()
