"""swift-zoom's linear step, along one axis: from its fine grid, and between input and output."""

from typing import NamedTuple

import torch
from torch import Tensor

FINE = 4
"""Detail is predicted on a grid this much finer than the input's, and resampled from there."""
CORRECTION_REACH = 14
"""Input pixels, beyond which the correction is under 10⁻⁶ of its peak from ×1.2 up."""


def _cubic(positions: Tensor, length: int) -> tuple[Tensor, Tensor]:
    """The four pixels around each position, and Pillow's bicubic weights: 0 past a border."""
    taps = positions.floor().long()[:, None] + torch.arange(-1, 3)
    x, inside = (positions[:, None] - taps).abs(), taps.clamp(0, length - 1)
    weights = torch.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)
    return inside, weights * (taps == inside)


def _normalised(weights: Tensor) -> Tensor:
    return weights / weights.sum(1, keepdim=True)


def _interpolate(rows: Tensor, taps: Tensor, weights: Tensor) -> Tensor:
    result = rows.index_select(-2, taps[:, 0]) * weights[:, :1]
    for tap in range(1, taps.shape[1]):
        result.addcmul_(rows.index_select(-2, taps[:, tap]), weights[:, tap, None])
    return result


class Resampling(NamedTuple):
    taps: Tensor
    """output × 4: the pixels of the fine grid that each of the output's is made from."""
    weights: Tensor
    shrink: Tensor
    """input × output: the benchmark's degradation."""
    enlarge: Tensor
    """output × input: converged back-projection, so that `shrink @ enlarge` is the identity."""

    @classmethod
    def between(cls, length: int, positions: Tensor, like: Tensor) -> Resampling:
        """`positions` are the output's pixels, in input pixels from the first one's centre."""
        taps, weights = _cubic(positions, length)
        kernel = weights.new_zeros(len(positions), length).scatter_add_(1, taps, weights)
        shrink, weights = _normalised(kernel.T), _normalised(weights)
        # The transpose of shrinking what bicubic interpolation has enlarged.
        round_trip = _normalised(kernel).T @ shrink.T
        enlarge = _interpolate(torch.linalg.inv(round_trip).T.contiguous(), taps, weights)
        # The inverse's tails would be subnormal numbers, which are slow to multiply.
        enlarge = torch.nn.functional.hardshrink(enlarge, 1e-12)
        taps, weights = _cubic(FINE * (positions + 0.5) - 0.5, FINE * length)
        matrices = (matrix.to(like) for matrix in (_normalised(weights), shrink, enlarge))
        return cls(taps.to(like.device), *matrices)


def consistent(fine: Tensor, small: Tensor, down: Resampling, along: Resampling) -> Tensor:
    """`fine` at the output's size, corrected so that shrinking it gives `small`."""
    for axis in (down, along):
        fine = _interpolate(fine, axis.taps, axis.weights).mT.contiguous()
    missing = small - down.shrink @ fine @ along.shrink.T
    return fine + down.enlarge @ missing @ along.enlarge.T
