"""swift-rf: a bank of Wiener filters for the frame's own band, blended place by place."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from usbench.ultrasound.geometry import Shape
from usbench_baselines.networks.band import (
    TABLE_GAIN,
    Band,
    BandEstimator,
    cosines,
    wide_log_spectrum,
)
from usbench_baselines.networks.convolutional import UNet
from usbench_baselines.networks.layers import conv3, off_mps
from usbench_baselines.networks.tiles import Tiling, in_tiles

AXIAL, LATERAL = Tiling(4096, 512, 64), Tiling(256, 32, 8)
_SURVEYED_LINES = 512
"""For the band, whose DCT is quadratic. They are adjacent, or echoes would look like noise."""
_CELL = 8
"""The samples that share a set of blending weights, which makes a cell about square."""
_PADDING = 64
"""Samples, which keep the end of a line from wrapping round to its start."""


class SwiftRf(nn.Module):
    """Each filter suits one brightness and beam width. A small U-Net chooses among them.

    Where the echo is far above the noise the filters agree, so no choice can lose it.
    """

    def __init__(
        self,
        levels: tuple[float, ...],
        beams: tuple[float, ...],
        widths: tuple[int, ...],
        usual_kurtosis: float,
    ) -> None:
        super().__init__()
        self.band = BandEstimator(usual_kurtosis)
        self.kinds = [(level, beam) for level in levels for beam in beams]
        self.spectra = nn.Parameter(torch.zeros(len(self.kinds), 1, 17, 33))
        self.stem, self.unet = conv3(len(self.kinds) + 3, widths[0]), UNet(widths)
        self.head = nn.Conv2d(widths[0], len(self.kinds), 1)
        assert self.head.bias is not None
        with torch.no_grad():
            self.head.weight.zero_()
            self.head.bias.copy_(torch.tensor([-abs(level) / 8 for level, _ in self.kinds]))

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        frames, amplitude = _normalised(batch["input"])
        return amplitude * self._restore(frames, self._band(frames))

    def predict(self, input: Tensor, shape: Shape) -> Tensor:
        frames, amplitude = _normalised(input[None, None])
        first = max(0, (input.shape[1] - _SURVEYED_LINES) // 2)
        band = self._band(frames[..., first : first + _SURVEYED_LINES])
        restored = in_tiles(lambda tile: self._restore(tile, band), frames[0, 0], AXIAL, LATERAL)
        return amplitude[0, 0] * restored

    def _band(self, frames: Tensor) -> Band:
        with torch.autocast(frames.device.type, enabled=False):
            return self.band(frames[:, 0].mT)

    def _restore(self, frames: Tensor, band: Band) -> Tensor:
        samples, count = frames.shape[2:]
        length = samples + -samples % _CELL
        with torch.autocast(frames.device.type, enabled=False):
            candidates = self._filter(frames.mT, band)[..., :length]
        cells = functional.pad(
            _describe(candidates.detach(), band),
            (0, -(length // _CELL) % self.unet.stride, 0, -count % self.unet.stride),
            "replicate",
        )
        features = self.stem(cells.contiguous(memory_format=torch.channels_last))
        logits = self.head(features + self.unet(features))[..., :count, : length // _CELL]
        weights = logits.float().contiguous().softmax(1)
        spread = functional.interpolate(weights.flatten(1, 2), length, mode="linear")
        return (spread.view_as(candidates) * candidates).sum(1, keepdim=True)[..., :samples].mT

    def _filter(self, lines: Tensor, band: Band) -> Tensor:
        """From batch × 1 × lines × samples to each filter's output, with longer lines."""
        count, samples = lines.shape[2:]
        length = samples + _PADDING + -samples % _PADDING
        across = cosines(count, lines)
        spectrum = torch.fft.rfft(across @ lines, length)
        frequencies = torch.linspace(0, 2, spectrum.shape[3], device=lines.device)
        response = band.response(frequencies)[:, None]
        # The priors are smooth, so they are worked out on a coarse grid.
        lateral, axial = torch.arange(count).to(lines) / count, frequencies[:: _PADDING // 16]
        inverse = (-self._log_priors(lateral, axial)).clamp(max=30).exp()
        inverse = functional.interpolate(inverse, len(frequencies), None, "linear", True)
        gains = response / torch.addcmul(response.square(), band.noise[:, None], inverse)
        return across.T @ torch.fft.irfft(spectrum * gains, length)

    def _log_priors(self, lateral: Tensor, axial: Tensor) -> Tensor:
        """The wide-band power that each filter expects: filters × lateral × axial frequencies."""
        levels, beams = lateral.new_tensor(self.kinds).T[..., None, None]
        # A rough shape of the training frames' spectrum, which the learned tables correct.
        falling = 2 - 14 * (lateral[:, None] * beams / (axial + 0.05).sqrt()) ** 1.4
        places = torch.stack(torch.meshgrid(axial - 1, 2 * lateral.sqrt() - 1, indexing="xy"), -1)
        spectra = self.spectra.transpose(0, 1)
        tables = off_mps(functional.grid_sample, spectra, places[None], "bilinear", "border", True)
        start = levels / 4.343 + wide_log_spectrum(axial) + falling.clamp(min=-13)
        return start + TABLE_GAIN * tables[0]


def _normalised(frames: Tensor) -> tuple[Tensor, Tensor]:
    """With a mean square of 1, and the factor that restores them, so amplitude never matters."""
    peak = frames.abs().amax((1, 2, 3), keepdim=True)
    scaled = frames / peak.clamp(min=torch.finfo(frames.dtype).tiny)
    rms = scaled.square().mean((1, 2, 3), keepdim=True).sqrt()
    return scaled / rms.clamp(min=1e-6), peak * rms


def _describe(candidates: Tensor, band: Band) -> Tensor:
    """For each cell, over the noise: the echo's energy, and how far each filter departs."""
    mean = candidates.mean(1, keepdim=True)
    energies = torch.cat([mean, candidates - mean], 1).unflatten(3, (-1, _CELL)).square().mean(4)
    noise, width = (value.detach()[:, None] for value in (band.noise, band.width))
    logs = (energies / noise).clamp(1e-3, 1e6).log() / 3
    level = logs[:, :1]
    return torch.cat(
        [logs, (noise.log() / 3 + 2).expand_as(level), (5 * width - 3).expand_as(level)], 1
    )
