"""Defines the five image encoders. Each turns [n, channels, height, width] into [n, size]."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fastagents_comms.errors import UserError
from fastagents_comms.specs import ObservationSpec
from fastagents_trainers.networks.graph import FLOAT, Graph
from fastagents_trainers.networks.layers import dense, even_slots
from fastagents_trainers.settings import EncoderType
from fastagents_trainers.settings.encoders import LEAST_SIDE

LEAK = 0.01
DENSE_GAIN = 1.41
BYTE_SCALE = 1 / 255
# (channels, kernel, stride)
CONVOLUTIONS: dict[str, list[tuple[int, int, int]]] = {
    "simple": [(16, 8, 4), (32, 4, 2)],
    "nature_cnn": [(32, 8, 4), (64, 4, 2), (64, 3, 1)],
    "match3": [(35, 3, 1), (144, 3, 1)],
    "fully_connected": [],
}


def as_float(obs: Tensor) -> Tensor:
    """Returns an observation as float32, with bytes brought to 0..1."""
    return obs.float().mul_(BYTE_SCALE) if obs.dtype == torch.uint8 else obs


def _write_conv(graph: Graph, x: str, conv: nn.Conv2d, scale: float = 1.0) -> str:
    assert conv.bias is not None
    return graph.op(
        "Conv",
        x,
        conv.weight * scale,
        conv.bias,
        dilations=[1, 1],
        group=1,
        kernel_shape=conv.kernel_size,
        pads=[*conv.padding, *conv.padding],
        strides=conv.stride,
    )


class ConvEncoder(nn.Module):
    """Applies unpadded convolutions, perhaps none, then a linear layer; each is followed by a leaky ReLU."""

    def __init__(self, shape: Sequence[int], size: int, convolutions: list[tuple[int, int, int]]) -> None:
        super().__init__()
        self.size = size
        channels, height, width = shape
        self.convs = []
        for out_channels, kernel, stride in convolutions:
            self.convs.append(nn.Conv2d(channels, out_channels, kernel, stride))
            channels, height, width = out_channels, (height - kernel) // stride + 1, (width - kernel) // stride + 1
        self.conv_layers = even_slots(self.convs)
        self.linears = [dense(channels * height * width, size, DENSE_GAIN)]
        self.dense = even_slots(self.linears)

    def forward(self, x: Tensor) -> Tensor:
        # Scaling the first filters instead of the bytes saves a pass over the largest tensor of an update.
        if self.convs and x.dtype == torch.uint8:
            first, *rest = self.convs
            x = F.leaky_relu_(F.conv2d(x.float(), first.weight * BYTE_SCALE, first.bias, first.stride), LEAK)
        else:
            x, rest = as_float(x), self.convs
        for conv in rest:
            x = F.leaky_relu_(conv.forward(x), LEAK)
        return F.leaky_relu_(self.linears[0].forward(x.flatten(1)), LEAK)

    def write(self, graph: Graph, x: str, is_bytes: bool) -> str:
        scale = 1.0
        if is_bytes:
            x, scale = graph.op("Cast", x, to=FLOAT), BYTE_SCALE
        for conv in self.convs:
            x, scale = graph.op("LeakyRelu", _write_conv(graph, x, conv, scale), alpha=LEAK), 1.0
        if scale != 1.0:
            x = graph.op("Mul", x, scale)
        last = self.linears[0]
        return graph.op("LeakyRelu", graph.linear(graph.reshape(x, -1, last.in_features), last), alpha=LEAK)


class ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.convs = [nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2)]
        self.layers = nn.ModuleDict({"1": self.convs[0], "3": self.convs[1]})

    def forward(self, x: Tensor) -> Tensor:
        return x + self.convs[1].forward(F.silu(self.convs[0].forward(F.silu(x))))

    def write(self, graph: Graph, x: str) -> str:
        change = x
        for conv in self.convs:
            change = _write_conv(graph, graph.swish(change), conv)
        return graph.op("Add", x, change)


class ResNetEncoder(nn.Module):
    """Applies three stages of a convolution, a max-pool and two residual blocks, then a linear layer."""

    def __init__(self, shape: Sequence[int], size: int) -> None:
        super().__init__()
        self.size = size
        channels, height, width = shape
        self.stages: list[tuple[nn.Conv2d, ResidualBlock, ResidualBlock]] = []
        for out in (16, 32, 32):
            self.stages.append((nn.Conv2d(channels, out, 3, padding=1), ResidualBlock(out), ResidualBlock(out)))
            channels, height, width = out, (height - 1) // 2, (width - 1) // 2
        self.dense = dense(channels * height * width, size, DENSE_GAIN)
        self.sequential = nn.ModuleDict()
        for index, stage in enumerate(self.stages):
            for slot, module in zip((0, 2, 3), stage, strict=True):  # slot 1 is the pool's
                self.sequential[str(4 * index + slot)] = module

    def forward(self, x: Tensor) -> Tensor:
        # Pooling and 3 x 3 convolutions are much faster channels-last. The other encoders gain nothing from it.
        x = as_float(x.contiguous(memory_format=torch.channels_last))
        for conv, first, second in self.stages:
            x = second.forward(first.forward(F.max_pool2d(conv.forward(x), 3, 2)))
        return F.relu(self.dense.forward(F.silu(x).flatten(1)))

    def write(self, graph: Graph, x: str, is_bytes: bool) -> str:
        scale = 1.0
        if is_bytes:
            x, scale = graph.op("Cast", x, to=FLOAT), BYTE_SCALE
        for conv, first, second in self.stages:
            x, scale = _write_conv(graph, x, conv, scale), 1.0
            x = graph.op("MaxPool", x, kernel_shape=[3, 3], pads=[0, 0, 0, 0], strides=[2, 2])
            x = second.write(graph, first.write(graph, x))
        return graph.op("Relu", graph.linear(graph.reshape(graph.swish(x), -1, self.dense.in_features), self.dense))


def image_encoder(sensor: ObservationSpec, kind: EncoderType, size: int) -> ConvEncoder | ResNetEncoder:
    channels, height, width = sensor.shape
    if min(channels, height, width) < 1:
        raise UserError(f"The sensor '{sensor.name}' sends an empty image, {sensor.shape}. Give it a size in Unity.")
    if min(height, width) < LEAST_SIDE[kind]:
        fitting = " or ".join(name for name, side in LEAST_SIDE.items() if side <= min(height, width))
        raise UserError(
            f"The sensor '{sensor.name}' sends images of {width} x {height}, but vis_encode_type '{kind}' needs at "
            f"least {LEAST_SIDE[kind]} x {LEAST_SIDE[kind]}. Enlarge the sensor, or set vis_encode_type to {fitting} "
            "under network_settings (a reward signal has network_settings of its own)."
        )
    if kind == "resnet":
        return ResNetEncoder(sensor.shape, size)
    return ConvEncoder(sensor.shape, size, CONVOLUTIONS[kind])
