"""Running a bank of filters over an RF frame, and blending their outputs place by place."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from usbench_baselines.networks.band import cosines
from usbench_baselines.networks.convolutional import UNet
from usbench_baselines.networks.layers import conv3
from usbench_baselines.networks.tiles import Tiling

AXIAL, LATERAL = Tiling(4096, 512, 64), Tiling(256, 32, 8)
_SURVEYED_LINES = 512
"""For the band, whose DCT is quadratic. They are adjacent, or echoes would look like noise."""
_CELL = 8
"""The samples that share a set of blending weights, which makes a cell about square."""
PADDING = 64
"""Samples, which keep the end of a line from wrapping round to its start."""


class FilterBlend(nn.Module):
    """A small U-Net chooses among filters that each suit one brightness, in `levels` of dB.

    Where the echo is far above the noise the filters agree, so no choice can lose it.
    """

    def add_blend(self, levels: list[float], clues: int, widths: tuple[int, ...]) -> None:
        self.stem, self.unet = conv3(clues, widths[0]), UNet(widths)
        self.head = nn.Conv2d(widths[0], len(levels), 1)
        assert self.head.bias is not None
        with torch.no_grad():
            self.head.weight.zero_()
            self.head.bias.copy_(torch.tensor([-abs(level) / 8 for level in levels]))

    def blend(self, candidates: Tensor, clues: Tensor) -> Tensor:
        """`candidates` is batch × filters × lines × samples, and `clues` has a value a cell."""
        (count, cells), stride = clues.shape[2:], self.unet.stride
        clues = functional.pad(clues, (0, -cells % stride, 0, -count % stride), "replicate")
        features = self.stem(clues.contiguous(memory_format=torch.channels_last))
        logits = self.head(features + self.unet(features))[..., :count, :cells]
        weights = logits.float().contiguous().softmax(1)
        spread = functional.interpolate(weights.flatten(1, 2), cells * _CELL, mode="linear")
        return (spread.view_as(candidates) * candidates).sum(1, keepdim=True)


def filtered(lines: Tensor, apply: Callable[[Tensor], Tensor]) -> Tensor:
    """From batch × 1 × lines × samples to each filter's output, lengthened to whole cells.

    `apply` is given the lines' spectrum, and returns one for each filter.
    """
    count, samples = lines.shape[2:]
    length = samples + PADDING + -samples % PADDING
    across = cosines(count, lines)
    spectra = apply(torch.fft.rfft(across @ lines, length))
    return across.T @ torch.fft.irfft(spectra, length)[..., : samples + -samples % _CELL]


def cell_energies(lines: Tensor) -> Tensor:
    return torch.linalg.vector_norm(lines.unflatten(3, (-1, _CELL)), dim=4).square_() / _CELL


def central_lines(frames: Tensor) -> Tensor:
    """From batch × 1 × samples × lines to those that the band is read from, lines first."""
    first = max(0, (frames.shape[3] - _SURVEYED_LINES) // 2)
    return frames[:, 0, :, first : first + _SURVEYED_LINES].mT


def normalised(frames: Tensor) -> tuple[Tensor, Tensor]:
    """With a mean square of 1, and the factor that restores them, so amplitude never matters."""
    peak = frames.abs().amax((1, 2, 3), keepdim=True)
    scaled = frames / peak.clamp(min=torch.finfo(frames.dtype).tiny)
    rms = scaled.square().mean((1, 2, 3), keepdim=True).sqrt()
    return scaled / rms.clamp(min=1e-6), peak * rms
