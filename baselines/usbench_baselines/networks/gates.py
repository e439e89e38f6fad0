"""Gains for a zoom network's channels, from the spectrum of the input around each pixel."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

CELL = 8
"""The side of the squares that share a gain. They lie where a JPEG's blocks do."""
_WINDOW = 7
"""The side, in cells, of the square over which a spectrum is averaged."""
_FLOOR = 0.1
"""Grey levels. An amplitude below it is less than rounding gives."""


def _cosine_kernels() -> Tensor:
    waves = torch.cos(torch.pi * torch.arange(CELL)[:, None] * (torch.arange(CELL) + 0.5) / CELL)
    waves = functional.normalize(waves)
    return torch.kron(waves, waves).view(-1, 1, CELL, CELL)


def _extended(maps: Tensor, height: int, width: int) -> Tensor:
    return functional.pad(maps, (0, width - maps.shape[3], 0, height - maps.shape[2]), "replicate")


class Gates(nn.Module):
    """The spectrum shows the speckle's size, direction and contrast, and any noise or JPEG."""

    reach = CELL * (_WINDOW // 2)
    cosines: Tensor

    def __init__(self, width: int, channels: int, count: int) -> None:
        super().__init__()
        self.channels = channels
        self.register_buffer("cosines", _cosine_kernels(), persistent=False)
        self.from_spectrum, self.from_condition = nn.Linear(CELL**2, width), nn.Linear(2, width)
        self.hidden, self.to_gains = nn.Linear(width, width), nn.Linear(width, count * channels)
        # Every gain starts at 1.
        for parameter in self.to_gains.parameters():
            nn.init.zeros_(parameter)

    def forward(self, images: Tensor, scale: Tensor, blind: Tensor) -> tuple[Tensor, ...]:
        """From grey levels to `count` gains, each batch × rows × columns of cells × channels."""
        height, width = images.shape[2:]
        images = _extended(images, max(height, CELL), max(width, CELL))
        with torch.autocast(images.device.type, enabled=False):
            amplitudes = functional.conv2d(images, self.cosines, stride=CELL).abs()
        # A cell that the border cuts takes its neighbour's, since padding would look smooth.
        amplitudes = _extended(amplitudes, math.ceil(height / CELL), math.ceil(width / CELL))
        mean = functional.avg_pool2d(amplitudes, _WINDOW, 1, _WINDOW // 2, count_include_pad=False)
        spectrum = (mean + _FLOOR).log().permute(0, 2, 3, 1)
        # Its shape says more than its overall level, which would otherwise swamp every input.
        spectrum = spectrum - 0.7 * spectrum.mean(-1, keepdim=True) - 0.4
        condition = torch.stack([scale.expand_as(blind), 4 * blind - 2], -1)[:, None, None]
        state = self.from_spectrum(spectrum) + self.from_condition(condition)
        state = functional.silu(self.hidden(functional.silu(state)))
        return (2 * self.to_gains(state).sigmoid()).split(self.channels, -1)


def gated(features: Tensor, gains: Tensor) -> Tensor:
    """`features` is batch × channels × height × width, and `gains` is one of those of `Gates`.

    Unless a gradient is wanted, `features` is overwritten.
    """
    bands = features.permute(0, 2, 3, 1).split(CELL, 1)
    across = gains.repeat_interleave(CELL, 2)[:, :, None, : features.shape[3]].unbind(1)
    if torch.is_grad_enabled():
        return torch.cat(list(map(torch.mul, bands, across, strict=True)), 1).permute(0, 3, 1, 2)
    for band, gain in zip(bands, across, strict=True):
        band.mul_(gain)
    return features
