"""The swift-rf of weights that have `beams`. Its filters are those of the simulated probe."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from usbench.ultrasound.geometry import Shape
from usbench_baselines.networks import filter_blend
from usbench_baselines.networks.band import (
    USUAL,
    Band,
    block_spectra,
    fit_band,
    lateral_power,
    noise_power,
    wide_log_spectrum,
)
from usbench_baselines.networks.filter_blend import (
    PADDING,
    FilterBlend,
    cell_energies,
    central_lines,
    filtered,
    normalised,
)
from usbench_baselines.networks.layers import off_mps
from usbench_baselines.networks.tiles import in_tiles

_TABLE_GAIN = 10
"""Multiplies learned tables, which have further to move than a convolution's weights."""


class _DrawnBand(nn.Module):
    """An estimate near the usual band is drawn onto it, and further in a sparse frame."""

    def __init__(self, usual_kurtosis: float) -> None:
        super().__init__()
        self.usual_kurtosis = usual_kurtosis
        self.spectrum, self.trust = (nn.Parameter(torch.zeros(1, 1, 17)) for _ in range(2))
        self.tolerances = nn.Parameter(torch.zeros(2))

    def forward(self, lines: Tensor) -> Band:
        with torch.autocast(lines.device.type, enabled=False):
            spectra = block_spectra(lines)
            noise = noise_power(lateral_power(spectra))
            tables = self.spectrum[0], _TABLE_GAIN * self.trust[0]
            centre, width = fit_band(spectra, noise[:, None], *tables)
        tolerances = (_TABLE_GAIN * self.tolerances).exp() * lines.new_tensor([0.015, 0.02])
        offsets = torch.stack([centre - 1, width - USUAL], 1) / tolerances
        doubt = (lines.square().square().mean((1, 2)) / self.usual_kurtosis).clamp(min=1)
        other = (offsets.square().sum(1) / doubt - 6).sigmoid()
        drawn = 1 + other * (centre - 1), USUAL + other * (width - USUAL), noise
        return Band(*(value[:, None, None] for value in drawn))


class OneProbeRf(FilterBlend):
    def __init__(
        self,
        levels: tuple[float, ...],
        beams: tuple[float, ...],
        widths: tuple[int, ...],
        usual_kurtosis: float,
    ) -> None:
        super().__init__()
        self.band = _DrawnBand(usual_kurtosis)
        self.kinds = [(level, beam) for level in levels for beam in beams]
        self.spectra = nn.Parameter(torch.zeros(len(self.kinds), 1, 17, 33))
        self.add_blend([level for level, _ in self.kinds], len(self.kinds) + 3, widths)

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        frames, amplitude = normalised(batch["input"])
        return amplitude * self._restore(frames, self.band(central_lines(frames)))

    def predict(self, input: Tensor, shape: Shape) -> Tensor:
        frames, amplitude = normalised(input[None, None])
        band = self.band(central_lines(frames))
        tilings = filter_blend.AXIAL, filter_blend.LATERAL
        return amplitude[0, 0] * in_tiles(
            lambda tile: self._restore(tile, band), frames[0, 0], *tilings
        )

    def _restore(self, frames: Tensor, band: Band) -> Tensor:
        with torch.autocast(frames.device.type, enabled=False):
            candidates = filtered(frames.mT, lambda spectrum: self._apply_bank(spectrum, band))
        blended = self.blend(candidates, _describe(candidates.detach(), band))
        return blended[..., : frames.shape[2]].mT

    def _apply_bank(self, spectrum: Tensor, band: Band) -> Tensor:
        count, bins = spectrum.shape[2:]
        frequencies = torch.linspace(0, 2, bins, device=spectrum.device)
        response = band.log_response(frequencies).exp()[:, None]
        # The priors are smooth, so they are worked out on a coarse grid.
        lateral, axial = torch.arange(count).to(frequencies) / count, frequencies[:: PADDING // 16]
        inverse = (-self._log_priors(lateral, axial)).clamp(max=30).exp()
        inverse = functional.interpolate(inverse, bins, None, "linear", True)
        return spectrum * (
            response / torch.addcmul(response.square(), band.noise[:, None], inverse)
        )

    def _log_priors(self, lateral: Tensor, axial: Tensor) -> Tensor:
        """The wide-band power that each filter expects: filters × lateral × axial frequencies."""
        levels, beams = lateral.new_tensor(self.kinds).T[..., None, None]
        # A rough shape of the training frames' spectrum, which the learned tables correct.
        falling = 2 - 14 * (lateral[:, None] * beams / (axial + 0.05).sqrt()) ** 1.4
        places = torch.stack(torch.meshgrid(axial - 1, 2 * lateral.sqrt() - 1, indexing="xy"), -1)
        spectra = self.spectra.transpose(0, 1)
        tables = off_mps(functional.grid_sample, spectra, places[None], "bilinear", "border", True)
        start = levels / 4.343 + wide_log_spectrum(axial) + falling.clamp(min=-13)
        return start + _TABLE_GAIN * tables[0]


def _describe(candidates: Tensor, band: Band) -> Tensor:
    """For each cell, over the noise: the echo's energy, and how far each filter departs."""
    mean = candidates.mean(1, keepdim=True)
    energies = cell_energies(torch.cat([mean, candidates - mean], 1))
    noise, width = (value.detach()[:, None] for value in (band.noise, band.width))
    logs = (energies / noise).clamp(1e-3, 1e6).log() / 3
    level = logs[:, :1]
    return torch.cat(
        [logs, (noise.log() / 3 + 2).expand_as(level), (5 * width - 3).expand_as(level)], 1
    )
