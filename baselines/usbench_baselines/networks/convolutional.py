"""The convolutional encoders. Each keeps the size and channels of the feature map it is given."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from usbench_baselines.networks.layers import conv3


class ResidualBlock(nn.Module):
    def __init__(self, channels: int, scale: float) -> None:
        super().__init__()
        self.first, self.second = conv3(channels, channels), conv3(channels, channels)
        self.scale = scale

    def forward(self, features: Tensor) -> Tensor:
        return features.add(self.second(self.first(features).relu_()), alpha=self.scale)


class ResidualEncoder(nn.Module):
    """EDSR's body, and with many scaled blocks the paper's ResNet."""

    def __init__(self, channels: int, blocks: int, scale: float, closing_conv: bool) -> None:
        super().__init__()
        self.body = nn.Sequential(*(ResidualBlock(channels, scale) for _ in range(blocks)))
        if closing_conv:
            self.body.append(conv3(channels, channels))
        self.reach, self.stride = 2 * blocks + closing_conv, 1

    def forward(self, features: Tensor) -> Tensor:
        return features + self.body(features)


class DenseBlock(nn.Module):
    def __init__(self, channels: int, layers: int, growth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(conv3(channels + n * growth, growth) for n in range(layers))
        self.fusion = nn.Conv2d(channels + layers * growth, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        maps = [features]
        for layer in self.layers:
            maps.append(_convolve_stack(layer, maps).relu_())
        return features + _convolve_stack(self.fusion, maps)


def _convolve_stack(layer: Any, maps: list[Tensor]) -> Tensor:
    """In inference the maps are large, and stacking them would take a third of the time."""
    if layer.training:
        return layer(torch.cat([part.to(maps[-1].dtype) for part in maps], 1))
    kernels = layer.weight.split([part.shape[1] for part in maps], 1)
    total = functional.conv2d(maps[0], kernels[0], layer.bias, padding=layer.padding)
    for part, kernel in zip(maps[1:], kernels[1:], strict=True):
        total += functional.conv2d(part, kernel, padding=layer.padding)
    return total


class DenseEncoder(nn.Module):
    """RDN."""

    def __init__(self, channels: int, blocks: int, layers: int, growth: int) -> None:
        super().__init__()
        self.opening, self.closing = conv3(channels, channels), conv3(channels, channels)
        self.blocks = nn.ModuleList(DenseBlock(channels, layers, growth) for _ in range(blocks))
        self.fusion = nn.Conv2d(blocks * channels, channels, 1)
        self.reach, self.stride = blocks * layers + 2, 1

    def forward(self, features: Tensor) -> Tensor:
        # The 1 × 1 convolution over every block's output, summed block by block to keep only one.
        kernels = self.fusion.weight.chunk(len(self.blocks), 1)
        assert self.fusion.bias is not None
        fused, current = self.fusion.bias[:, None, None], self.opening(features)
        for block, kernel in zip(self.blocks, kernels, strict=True):
            current = block(current)
            fused = functional.conv2d(current, kernel) + fused
        return features + self.closing(fused)


def _conv_relu(inputs: int, outputs: int) -> nn.Sequential:
    convolution = conv3(inputs, outputs)
    nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
    return nn.Sequential(convolution, nn.ReLU(inplace=True))


class UNet(nn.Module):
    """The classic U-Net after its first convolution. Sides must be multiples of `stride`."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.top = nn.Sequential(nn.ReLU(), _conv_relu(widths[0], widths[0]))
        self.down, self.up, self.merge = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        for fine, coarse in pairwise(widths):
            self.down.append(
                nn.Sequential(nn.MaxPool2d(2), _conv_relu(fine, coarse), _conv_relu(coarse, coarse))
            )
            self.up.insert(0, nn.ConvTranspose2d(coarse, fine, 2, stride=2))
            self.merge.insert(0, nn.Sequential(_conv_relu(2 * fine, fine), _conv_relu(fine, fine)))
        self.closing = nn.Conv2d(widths[0], widths[0], 1)
        self.stride = 2 ** (len(widths) - 1)
        self.reach = 7 * self.stride

    def forward(self, features: Tensor) -> Tensor:
        levels = [self.top(features)]
        for down in self.down:
            levels.append(down(levels[-1]))
        current = levels.pop()
        for up, merge in zip(self.up, self.merge, strict=True):
            current = merge(torch.cat([levels.pop(), up(current)], 1))
        return self.closing(current)
