"""Putting off-grid scatterers on a grid, as a non-uniform FFT does."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

WIDTH = 6
# A point between cells n and n + 1 touches the cells from n - MARGIN + 1 to n + MARGIN.
MARGIN = WIDTH // 2
_PHASES = 4096
# Suits a signal that fills about three quarters of the grid's band.
_SHAPE = 10.5


def _kaiser_bessel(offsets: NDArray) -> NDArray:
    inside = np.clip(1 - (offsets / MARGIN) ** 2, 0, None)
    return (np.i0(_SHAPE * np.sqrt(inside)) - 1) / (np.i0(_SHAPE) - 1)


_OFFSETS = np.arange(1 - MARGIN, MARGIN + 1)
FOOTPRINTS = _kaiser_bessel(_OFFSETS - np.linspace(0, 1, _PHASES + 1)[:, None]).astype(np.float32)


def blur_spectrum(frequencies: NDArray) -> NDArray:
    """How spreading filters a point on the grid, at frequencies in cycles a cell."""
    return np.cos(2 * np.pi * frequencies[:, None] * _OFFSETS) @ _kaiser_bessel(_OFFSETS)


@njit(cache=True, nogil=True, fastmath=True)
def spread(grid: NDArray, points: NDArray, weights: NDArray, footprints: NDArray) -> None:
    """Add `points` to `grid` (rows × columns × rank), each scaled by its `weights`.

    A point is a row and a column of `grid`, at least `MARGIN` from its edges; a fractional
    index into each of the first two axes of `weights`; and an amplitude.
    """
    rank = grid.shape[2]
    flat = grid.reshape(grid.shape[0], -1)
    weight, strip = np.empty(rank, np.float32), np.empty(WIDTH * rank, np.float32)
    last = weights.shape[0] - 2
    for n in range(len(points)):
        row, column, z, y, amplitude = points[n]
        i, j = min(int(z), last), min(int(y), last)
        below, beside = z - i, y - j
        a = np.float32(amplitude * (1 - below) * (1 - beside))
        b = np.float32(amplitude * (1 - below) * beside)
        c = np.float32(amplitude * below * (1 - beside))
        d = np.float32(amplitude * below * beside)
        wa, wb, wc, wd = weights[i, j], weights[i, j + 1], weights[i + 1, j], weights[i + 1, j + 1]
        for k in range(rank):
            weight[k] = a * wa[k] + b * wb[k] + c * wc[k] + d * wd[k]
        down = footprints[int((row - int(row)) * _PHASES + 0.5)]
        across = footprints[int((column - int(column)) * _PHASES + 0.5)]
        for cell in range(WIDTH):
            part, share = strip[cell * rank :], across[cell]
            for k in range(rank):
                part[k] = share * weight[k]
        left = (int(column) - MARGIN + 1) * rank
        for cell in range(WIDTH):
            target, share = flat[int(row) - MARGIN + 1 + cell, left:], down[cell]
            for k in range(WIDTH * rank):
                target[k] += share * strip[k]
