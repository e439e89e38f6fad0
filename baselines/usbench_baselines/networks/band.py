"""Estimating an RF frame's band and noise from the frame itself. Frequencies are in fc."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from usbench_baselines.networks.layers import off_mps

TABLE_GAIN = 10
"""Multiplies learned tables, which have further to move than a convolution's weights."""

_WIDE, _USUAL = 1.2, 0.6
_BLOCK = 256
_LEAST_NOISE = 1e-7


class Band(NamedTuple):
    """Each is batch × 1 × 1."""

    centre: Tensor
    width: Tensor
    noise: Tensor
    """Its power, over the frame's."""

    def response(self, frequencies: Tensor) -> Tensor:
        """What this excitation does to a wide-band frame."""
        narrow = ((frequencies - self.centre) / (self.width / 2)).square()
        return (((frequencies - 1) / (_WIDE / 2)).square() - narrow).exp2()


def wide_log_spectrum(frequencies: Tensor) -> Tensor:
    """Of wide-band speckle with unit power: a quadratic fitted to training frames."""
    return 1.03 - 3.47 * (frequencies - 1) - 10.2 * (frequencies - 1).square()


def cosines(count: int, like: Tensor) -> Tensor:
    """The orthonormal DCT across lines, which mirrors a frame at its sides."""
    steps = torch.arange(count, dtype=torch.float64)
    matrix = (steps[:, None] * (steps + 0.5) * math.pi / count).cos()
    return functional.normalize(matrix, dim=1).to(like)


class BandEstimator(nn.Module):
    """A Gaussian excitation adds a parabola to the log spectrum, so least squares finds it."""

    def __init__(self, usual_kurtosis: float = math.inf) -> None:
        super().__init__()
        self.usual_kurtosis = usual_kurtosis
        self.spectrum, self.trust = (nn.Parameter(torch.zeros(1, 1, 17)) for _ in range(2))
        self.tolerances = nn.Parameter(torch.zeros(2))

    def forward(self, lines: Tensor) -> Band:
        """`lines` is batch × lines × samples, with a mean square of 1."""
        length = lines.shape[2]
        padded = functional.pad(lines, (0, max(0, _BLOCK - length)))
        window = torch.hann_window(_BLOCK, device=lines.device) / math.sqrt(0.375 * _BLOCK)
        spectra = torch.fft.rfft(padded.unfold(2, _BLOCK, _BLOCK // 2) * window)
        noise = _noise_power(spectra)
        power = torch.view_as_real(spectra).square().mean(1).sum(3)
        # The spectrum moves with depth, so one bright region must not decide it.
        shares = 1 / (power.mean(2, keepdim=True) + 0.1)
        mean = (power * shares).sum(1) / shares.sum(1)
        centre, width = self._fit(mean, noise[:, None])

        # A frame is too small to give the band as finely as 40 dB of SNR could use it. Most
        # training frames have one band, so an estimate that is near it is drawn onto it.
        tolerances = (TABLE_GAIN * self.tolerances).exp() * lines.new_tensor([0.015, 0.02])
        offsets = torch.stack([centre - 1, width - _USUAL], 1) / tolerances
        # The estimate's variance grows with the kurtosis, which a few isolated echoes make large.
        doubt = (lines.square().square().mean((1, 2)) / self.usual_kurtosis).clamp(min=1)
        other = (offsets.square().sum(1) / doubt - 6).sigmoid()
        drawn = 1 + other * (centre - 1), _USUAL + other * (width - _USUAL), noise
        return Band(*(value[:, None, None] for value in drawn))

    def _fit(self, power: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        frequencies = torch.linspace(0, 2, power.shape[1], device=power.device)
        offsets = frequencies - 1
        spectrum, trust = (
            functional.interpolate(table, len(offsets), None, "linear", True)[0]
            for table in (self.spectrum, TABLE_GAIN * self.trust)
        )
        signal = (power - noise).maximum(0.01 * noise)
        # Noise hides the tails, and region edges echo at the lowest frequencies.
        clear = signal / (signal + 2 * noise + 1e-4 * signal.amax(1, keepdim=True))
        weights = clear**4 * (trust - (offsets / 0.6) ** 6).exp()
        weights = weights / weights.sum(1, keepdim=True)
        excess = signal.log() - wide_log_spectrum(frequencies) - spectrum
        powers = torch.stack([torch.ones_like(offsets), offsets, offsets.square()])
        weighted = weights[:, None] * powers
        normal = weighted @ powers.T + 1e-9 * torch.eye(3, device=power.device)
        _, slope, curve = off_mps(torch.linalg.solve, normal, weighted @ excess[..., None])[
            ..., 0
        ].T
        # An excitation of width w has the log power −steep · (f − centre)² / w².
        steep = 8 * math.log(2)
        sharpness = (steep / _WIDE**2 - curve).clamp(steep / _WIDE**2, steep / 0.2**2)
        return (1 + slope / (2 * sharpness)).clamp(0.8, 1.2), (steep / sharpness).sqrt()


def _noise_power(spectra: Tensor) -> Tensor:
    """White noise fills the plane of axial and lateral frequencies, and echoes only a part."""
    real = torch.view_as_real(spectra)
    across = (cosines(real.shape[1], real) @ real.flatten(2)).view(real.shape)
    plane = across.square().sum(4).mean(2)
    cells = off_mps(functional.adaptive_avg_pool2d, plane, (min(8, plane.shape[1]), 16))
    return cells.flatten(1).quantile(0.15, 1) + _LEAST_NOISE
