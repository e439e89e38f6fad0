"""Putting off-grid scatterers on a grid, as a non-uniform FFT does."""

import math

import numpy as np
from numba import njit
from numpy.polynomial import chebyshev
from numpy.typing import NDArray
from scipy import fft

WIDTH = 6
# A point between cells n and n + 1 touches the cells from n - MARGIN + 1 to n + MARGIN.
MARGIN = WIDTH // 2
USABLE_BAND = 0.4
"""In cycles a cell. Higher frequencies are confused with their aliases."""
_WEIGHT_GRID = 65
_PHASES = 4096
# Suits a signal that fills about three quarters of the grid's band.
_SHAPE = 10.5


def _kaiser_bessel(offsets: NDArray) -> NDArray:
    inside = np.clip(1 - (offsets / MARGIN) ** 2, 0, None)
    return (np.i0(_SHAPE * np.sqrt(inside)) - 1) / (np.i0(_SHAPE) - 1)


_OFFSETS = np.arange(1 - MARGIN, MARGIN + 1)
_FOOTPRINTS = _kaiser_bessel(_OFFSETS - np.linspace(0, 1, _PHASES + 1)[:, None]).astype(np.float32)


def blur_spectrum(frequencies: NDArray) -> NDArray:
    """How spreading filters a point on the grid, at frequencies in cycles a cell."""
    return np.cos(2 * np.pi * frequencies[:, None] * _OFFSETS) @ _kaiser_bessel(_OFFSETS)


def slab_edges(top: float, bottom: float, ratio: float) -> list[float]:
    """A response changes fastest near the probe, so each edge is up to `ratio` times the last."""
    return np.geomspace(top, bottom, 2 + int(math.log(bottom / top, ratio))).tolist()


def depth_sampling(bins: int, period: int, top: float) -> tuple[int, NDArray]:
    """For `bins` frequencies of `period` samples: the maps' rows in that time, and each bin's gain.

    The gains undo the spreading, put row `MARGIN` at sample `top`, and add negative frequencies.
    """
    rows = fft.next_fast_len(math.ceil(bins / USABLE_BAND) + 4 * MARGIN, real=True)
    cycles = np.arange(bins)
    delays = np.exp(-2j * np.pi * cycles * (top / period - MARGIN / rows))
    return rows, np.where(cycles, 2, 1) * delays / blur_spectrum(cycles / rows)


def table_nodes(
    depths: tuple[float, float], half_thickness: float, in_z: int, in_y: int
) -> tuple[NDArray, NDArray]:
    """The y and z of a Chebyshev grid in z and, since a response is even in y, in y²."""
    z = np.interp(chebyshev.chebpts1(in_z), (-1, 1), depths)
    y = half_thickness * np.sqrt((chebyshev.chebpts1(in_y) + 1) / 2)
    return np.tile(y, in_z), np.repeat(z, in_y)


def weight_table(at_nodes: NDArray) -> NDArray[np.float32]:
    """From values at `table_nodes` (z × y × rank) to an even grid in z and |y|."""
    grid = np.linspace(0, 1, _WEIGHT_GRID)
    in_z = _interpolator(at_nodes.shape[0], 2 * grid - 1)
    in_y = _interpolator(at_nodes.shape[1], 2 * grid**2 - 1)
    return (in_y @ np.tensordot(in_z, at_nodes, 1)).astype(np.float32)


def _interpolator(count: int, points: NDArray) -> NDArray:
    """The matrix from a polynomial's values at `count` nodes to its values at `points`."""
    at_nodes = chebyshev.chebvander(chebyshev.chebpts1(count), count - 1)
    return chebyshev.chebvander(points, count - 1) @ np.linalg.inv(at_nodes)


def spread_maps(
    shape: tuple[int, int],
    weights: NDArray[np.float32],
    *,
    rows: NDArray,
    columns: NDArray,
    down: NDArray,
    across: NDArray,
    amplitudes: NDArray,
) -> NDArray[np.float32]:
    """Rows × columns × rank: a map of the points for each of the `weight_table`'s functions.

    `down` and `across` place each point in that table, from 0 to 1.
    """
    maps = np.zeros((*shape, weights.shape[2]), np.float32)
    last = _WEIGHT_GRID - 1
    points = np.column_stack([rows, columns, down * last, across * last, amplitudes])
    _spread(maps, points, weights, _FOOTPRINTS)
    return maps


@njit(cache=True, nogil=True, fastmath=True)
def _spread(grid: NDArray, points: NDArray, weights: NDArray, footprints: NDArray) -> None:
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
