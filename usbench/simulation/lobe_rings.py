"""The echoes from beside the beam, one line at a time, from the tables of `lobe_tables`."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import fft

from usbench.simulation.field import field_of
from usbench.simulation.scan import Scan
from usbench.simulation.spreading import MARGIN, spread_maps


class LobeRing(NamedTuple):
    """For scatterers from `inner` to `outer` from a line's origin, and over `half_width` aside.

    Echoes last `period` samples from `first_sample`, which is `map_period` rows of the maps. Each
    line uses one of `tables`, whose `cells` begin at its `table_starts`. A cell is a frequency
    bin and an angle, and has one of `values` for each map.
    """

    inner: float
    outer: float
    half_width: float
    angle_steps: int
    first_sample: int
    period: int
    map_period: int
    scale: float
    weights: NDArray[np.float32]
    tables: NDArray[np.int64]
    table_starts: NDArray[np.int64]
    cells: NDArray[np.uint32]
    values: NDArray[np.complex64]


def angles_of(steps: int) -> NDArray[np.float64]:
    """A half turn in `steps`, with room for spreading at both ends."""
    return (np.arange(-MARGIN, steps + MARGIN + 2) / steps - 0.5) * np.pi


def ring_echoes(
    scan: Scan, ring: LobeRing, positions: NDArray, amplitudes: NDArray, lines: slice
) -> NDArray:
    """Samples × `lines`, from the ring's first sample."""
    x, y, z = np.ascontiguousarray(positions.T)
    off_line, across = y**2 + z**2, np.abs(y) / field_of(scan).half_thickness
    row_depth = scan.sample_spacing * ring.period / ring.map_period
    thickness, count = ring.outer - ring.inner, ring.angle_steps + 2 * MARGIN + 2
    tables = ring.tables[lines]
    total = np.zeros((len(tables), ring.period), np.complex64)
    for row, line, table in zip(total, scan.line_positions[lines], tables, strict=True):
        members = _in_ring(x, off_line, line, ring.inner, ring.outer, ring.half_width)
        if not len(members):
            continue
        aside = x[members] - line
        beyond = np.sqrt(aside**2 + off_line[members]) - ring.inner
        columns = (np.arctan2(aside, z[members]) / np.pi + 0.5) * ring.angle_steps + MARGIN
        maps = spread_maps(
            (math.ceil(thickness / row_depth) + 2 * MARGIN + 2, count),
            ring.weights,
            rows=np.maximum(beyond, 0) / row_depth + MARGIN,
            columns=columns,
            down=beyond / thickness,
            across=across[members],
            amplitudes=amplitudes[members],
        )
        own = slice(*ring.table_starts[table : table + 2])
        occupied = np.zeros(count, bool)
        occupied[columns.astype(np.intp)] = True
        occupied = np.convolve(occupied, np.ones(2 * MARGIN + 1), "same") > 0
        spectra = fft.rfft(maps[:, occupied], ring.map_period, axis=0)
        places = np.where(occupied, np.cumsum(occupied) - 1, -1)
        _add_cells(row, spectra, places, ring.cells[own], ring.values[own])
    return fft.ifft(total).real.T * np.float64(ring.scale)


@njit(cache=True, nogil=True)
def _in_ring(
    x: NDArray, off_line: NDArray, line: float, inner: float, outer: float, half_width: float
) -> NDArray:
    members, count = np.empty(len(x), np.intp), 0
    for n in range(len(x)):
        squared = (x[n] - line) ** 2 + off_line[n]
        members[count] = n
        count += (squared >= inner**2) & (squared < outer**2) & (abs(x[n] - line) > half_width)
    return members[:count]


@njit(cache=True, nogil=True, fastmath=True)
def _add_cells(
    total: NDArray, spectra: NDArray, places: NDArray, cells: NDArray, values: NDArray
) -> None:
    for n in range(len(cells)):
        frequency, angle = divmod(np.int64(cells[n]), len(places))
        if places[angle] >= 0:
            for k in range(values.shape[1]):
                total[frequency] += values[n, k] * spectra[frequency, places[angle], k]
