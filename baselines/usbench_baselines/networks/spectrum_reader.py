"""What swift-rf reads from a frame's own spectrum: its band if unknown, and its filters' SNR.

Frequencies are in fc along a line, and in shares of the highest across the lines.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from usbench_baselines.networks.band import (
    Band,
    block_spectra,
    fit_band,
    lateral_power,
    noise_power,
    wide_log_spectrum,
)
from usbench_baselines.networks.convolutional import UNet
from usbench_baselines.networks.layers import conv3

ZONES = 2
"""The filters come in this many sets, for the spectra from shallow to deep."""
_AXIAL_CELLS, _LATERAL_CELLS = 64, 16
_WARP = 0.7
"""Cells are narrower at low lateral frequencies, where the echoes of close lines lie."""
_KNOTS = 17
_FEWEST_SPECTRA, _MOST_SPECTRA = 88, 1408
"""Those of the narrowest and widest training patches."""


class Survey:
    """Of lines that are batch × lines × samples, with a mean square of 1."""

    def __init__(self, lines: Tensor) -> None:
        self.spectra = block_spectra(lines)
        power = lateral_power(self.spectra)
        self.noise = noise_power(power)[:, None, None]
        spectra = min(max(power.shape[1] * power.shape[2], _FEWEST_SPECTRA), _MOST_SPECTRA)
        self.size = torch.full_like(self.noise, math.log(spectra) - 6)
        """How many spectra were averaged, on a log scale, which says how far to trust them."""
        self.lateral = _lateral_cells(power.shape[1], lines)
        """lines × cells: how far each cosine across the lines is from each cell, in cells."""
        depths = (torch.arange(power.shape[2]).to(lines) + 0.5) / power.shape[2]
        zones = torch.stack([torch.ones_like(depths), (1 - depths) ** 2, depths**2])
        cells = (-2 * self.lateral.T.square()).softmax(1)
        planes = torch.einsum("bltf,zt,cl->bzcf", power, zones / zones.sum(1, True), cells)
        padded = functional.pad(planes, (1, 0, 0, 0), "replicate")
        planes = (padded[..., :-2:2] + 2 * padded[..., 1:-1:2] + padded[..., 2::2]) / 4
        self.levels = (planes / self.noise[:, None] + 0.1).log()
        """batch × (1 + ZONES) × lateral × axial cells: the log power over the noise's."""

    def spread(self, cells: Tensor, bins: int) -> Tensor:
        """From … × lateral × axial cells to every cosine and each of `bins` frequencies."""
        closed = torch.cat([cells, cells[..., -1:]], -1)
        lines = self._shares() @ closed
        along = functional.interpolate(lines.flatten(1, 2), bins, None, "linear", True)
        return along.unflatten(1, lines.shape[1:3])

    def mean(self, cells: Tensor) -> Tensor:
        """Over the plane of frequencies."""
        return cells.mean(-1) @ self._shares().mean(0)

    def _shares(self) -> Tensor:
        """cosines × lateral cells: the weights of linear interpolation."""
        return (1 - self.lateral.abs()).clamp(min=0)


def _lateral_cells(count: int, like: Tensor) -> Tensor:
    places = (torch.arange(count).to(like) / count) ** _WARP * (_LATERAL_CELLS - 1)
    return places[:, None] - torch.arange(_LATERAL_CELLS).to(like)


def axial_cells(like: Tensor) -> Tensor:
    return 2 * torch.arange(_AXIAL_CELLS).to(like) / _AXIAL_CELLS


class BandReader(nn.Module):
    """Guesses the probe's own spectrum. What the frame's lacks of that is the excitation."""

    def __init__(self, width: int) -> None:
        super().__init__()
        inputs = (1 + ZONES) * _LATERAL_CELLS * _AXIAL_CELLS // 8 + 3
        self.first, self.second, self.third = (
            nn.Linear(count, width) for count in (inputs, width, width)
        )
        self.head = nn.Linear(width, 2 * _KNOTS + 3)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, survey: Survey) -> Band:
        levels = functional.avg_pool2d(survey.levels, (4, 2))
        whole = levels[:, :1]
        axial = whole[:, :, :1]
        peak = axial.amax((2, 3), keepdim=True)
        # Differences across the lines and with depth do not depend on the excitation.
        shape = torch.cat([(axial - peak) / 4 + 1, whole.diff(dim=2) / 1.5], 2)
        shown = [
            shape,
            2 * (levels[:, 1:] - whole),
            peak / 3 - 3,
            survey.noise.log() / 2 + 3,
            survey.size,
        ]
        state = self.first(torch.cat([each.flatten(1) for each in shown], 1))
        state = functional.silu(self.second(functional.silu(state))) + state
        output = self.head(functional.silu(self.third(state)) + state)
        tables, nudges = output[:, :-3].unflatten(1, (2, _KNOTS)), output[:, -3:]
        offsets = torch.linspace(-1, 1, _KNOTS).to(output)
        spectrum = tables[:, 0] + 3 * nudges[:, :1] * offsets + 10 * nudges[:, 1:2] * offsets**2
        noise = survey.noise[:, 0]
        centre, width = fit_band(survey.spectra, noise, spectrum, tables[:, 1])
        return Band(
            centre[:, None, None], (width * (0.1 * nudges[:, 2]).exp())[:, None, None], survey.noise
        )


class SnrReader(nn.Module):
    """The log SNR that each filter assumes at each frequency.

    Where echoes stand above the noise it starts from their measured power, and elsewhere from
    a guess at the wide-band spectrum, which bright places need.
    """

    def __init__(self, levels: tuple[float, ...], widths: tuple[int, ...]) -> None:
        super().__init__()
        self.levels = levels
        self.stem, self.unet = conv3(ZONES + 8, widths[0]), UNet(widths)
        self.head = nn.Conv2d(widths[0], ZONES * (len(levels) + 2), 1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, survey: Survey, band: Band, blind: Tensor) -> Tensor:
        """batch × filters × lateral × axial cells. The zones of each level are adjacent."""
        whole, zones = survey.levels[:, :1], survey.levels[:, 1:]
        axial = axial_cells(whole)
        lateral = torch.linspace(0, 1, _LATERAL_CELLS).to(whole)[:, None]
        passed, noise = 2 * band.log_response(axial)[:, None], band.noise.log()[:, None]
        shown = [
            whole / 3 - 1,
            whole.clamp(max=2),
            passed.detach().clamp(min=-20) / 6 + 1,
            noise / 3 + 2,
            survey.size[:, None],
            2 * axial - 2,
            3 * lateral - 1.5,
            blind.view(-1, 1, 1, 1) - 0.5,
        ]
        maps = torch.cat([2 * (zones - whole), *(each.expand_as(whole) for each in shown)], 1)
        features = self.stem(maps.contiguous(memory_format=torch.channels_last))
        output = self.head(features + self.unet(features)).float().unflatten(1, (-1, ZONES))
        trust, guess, changes = output[:, 0], output[:, 1], output[:, 2:]
        guess = 3 * guess + wide_log_spectrum(axial) - 7 * lateral + passed - noise
        snr = torch.lerp(guess, zones, (trust + 3 * (whole - 1)).sigmoid())
        starts = whole.new_tensor(self.levels).view(-1, 1, 1, 1) * math.log(10) / 10
        return (snr[:, None] + starts + 2 * changes).flatten(1, 2)
