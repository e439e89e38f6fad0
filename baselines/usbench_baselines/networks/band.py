"""Measuring an RF frame's band and noise. Frequencies are in fc."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from usbench_baselines.networks.layers import off_mps

WIDE, USUAL = 1.2, 0.6
"""The bandwidths of the target's excitation, and of the input's in every condition but `blind`."""

_BLOCK = 256
_LEAST_NOISE = 1e-7


class Band(NamedTuple):
    """Each is batch × 1 × 1."""

    centre: Tensor
    width: Tensor
    noise: Tensor
    """Its power, over the frame's."""

    def log_response(self, frequencies: Tensor) -> Tensor:
        """The log of what this excitation does to a wide-band frame."""
        narrow = ((frequencies - self.centre) / (self.width / 2)).square()
        return math.log(2) * (((frequencies - 1) / (WIDE / 2)).square() - narrow)


def wide_log_spectrum(frequencies: Tensor) -> Tensor:
    """Of wide-band speckle with unit power: a quadratic fitted to training frames."""
    return 1.03 - 3.47 * (frequencies - 1) - 10.2 * (frequencies - 1).square()


def cosines(count: int, like: Tensor) -> Tensor:
    """The orthonormal DCT across lines, which mirrors a frame at its sides."""
    steps = torch.arange(count, dtype=torch.float64)
    matrix = (steps[:, None] * (steps + 0.5) * math.pi / count).cos()
    return functional.normalize(matrix, dim=1).to(like)


def block_spectra(lines: Tensor) -> Tensor:
    """From batch × lines × samples to batch × lines × blocks of depth × frequencies."""
    size = min(_BLOCK, lines.shape[2])
    window = functional.normalize(torch.hann_window(size, device=lines.device), dim=0)
    return torch.fft.rfft(lines.unfold(2, size, _BLOCK // 2) * window, _BLOCK)


def lateral_power(spectra: Tensor) -> Tensor:
    """The power of `block_spectra`, with lateral frequencies in place of lines."""
    real = torch.view_as_real(spectra)
    across = (cosines(real.shape[1], real) @ real.flatten(2)).view(real.shape).square_()
    return across[..., 0] + across[..., 1]


def noise_power(power: Tensor) -> Tensor:
    """Of `lateral_power`. White noise fills the plane of frequencies, and echoes only a part."""
    plane = power.mean(2)
    cells = off_mps(functional.adaptive_avg_pool2d, plane, (min(8, plane.shape[1]), 16))
    return off_mps(torch.quantile, cells.flatten(1), 0.15, 1) + _LEAST_NOISE


def fit_band(
    spectra: Tensor, noise: Tensor, correction: Tensor, trust: Tensor
) -> tuple[Tensor, Tensor]:
    """The excitation's centre and width, from `block_spectra` and the `noise`, batch × 1.

    A Gaussian excitation adds a parabola to the log spectrum, so least squares finds it.
    `correction` is added to `wide_log_spectrum`, and `trust` to the log of each frequency's
    weight. Both are batch × evenly spaced knots.
    """
    blocks = torch.view_as_real(spectra).square().mean(1).sum(3)
    # The spectrum moves with depth, so one bright region must not decide it.
    shares = 1 / (blocks.mean(2, keepdim=True) + 0.1)
    power = (blocks * shares).sum(1) / shares.sum(1)
    frequencies = torch.linspace(0, 2, power.shape[1], device=power.device)
    offsets = frequencies - 1
    correction, trust = (
        functional.interpolate(table[:, None], len(offsets), None, "linear", True)[:, 0]
        for table in (correction, trust)
    )
    signal = (power - noise).maximum(0.01 * noise)
    # Noise hides the tails, and region edges echo at the lowest frequencies.
    clear = signal / (signal + 2 * noise + 1e-4 * signal.amax(1, keepdim=True))
    weights = clear**4 * (trust - (offsets / 0.6) ** 6).exp()
    weights = weights / weights.sum(1, keepdim=True)
    excess = signal.log() - wide_log_spectrum(frequencies) - correction
    powers = torch.stack([torch.ones_like(offsets), offsets, offsets.square()])
    weighted = weights[:, None] * powers
    normal = weighted @ powers.T + 1e-9 * torch.eye(3, device=power.device)
    _, slope, curve = off_mps(torch.linalg.solve, normal, weighted @ excess[..., None])[..., 0].T
    # An excitation of width w has the log power −steep · (f − centre)² / w².
    steep = 8 * math.log(2)
    sharpness = (steep / WIDE**2 - curve).clamp(steep / WIDE**2, steep / 0.2**2)
    return (1 + slope / (2 * sharpness)).clamp(0.8, 1.2), (steep / sharpness).sqrt()
