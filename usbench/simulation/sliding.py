"""For an aperture that slides one element a line, a slab's echoes are a few 2-D convolutions.

The benchmark's frames are defined by this computation, with the default `[fast]` sizes.
"""

from functools import partial
from itertools import pairwise

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import fft

from usbench.simulation.field import field_of
from usbench.simulation.line_spectra import distinct_lines
from usbench.simulation.scan import Scan
from usbench.simulation.slab_engine import MAX_TABLE_BYTES, Slab, SlabEngine
from usbench.simulation.sliding_tables import Layout, make_tables
from usbench.simulation.spreading import MARGIN, blur_spectrum, spread_maps
from usbench.simulation.table_cache import cached_arrays
from usbench.simulation.threads import threaded_map


def can_slide(scan: Scan) -> bool:
    """Whether every line has the same unattenuated response, and its tables fit in memory."""
    drift = abs(scan.lines.spacing / scan.probe.pitch - 1) * (scan.lines.count - 1)
    alike = drift <= 1e-6 and len(distinct_lines(scan)[0]) == 1
    return alike and not scan.attenuation and _Maps(scan).bytes <= MAX_TABLE_BYTES


def sliding_engine(scan: Scan) -> SlabEngine:
    maps, tables = _Maps(scan), cached_arrays(scan, "sliding", partial(make_tables, scan))
    parts = zip(pairwise(maps.layout.slab_edges), tables["kernels"], tables["weights"], strict=True)
    slabs = list(threaded_map(lambda part: maps.slab(*part), parts))
    return SlabEngine(scan, slabs, tables["scale"])


class _Maps:
    """The grid that scatterers are spread on, and its convolution with a slab's kernels."""

    def __init__(self, scan: Scan) -> None:
        self._scan, self.layout = scan, Layout.of(scan)
        # Line 0 is this many lines into the maps, which then hold every scatterer within reach.
        self._border = self.layout.reach + -(-MARGIN // scan.fast.columns_per_line)
        lines = fft.next_fast_len(scan.lines.count + 2 * self._border, real=True)
        self._columns = lines * scan.fast.columns_per_line

    @property
    def bytes(self) -> float:
        settings, layout = self._scan.fast, self.layout
        rows = np.ptp(layout.slab_edges) / self._scan.sample_spacing + settings.slabs * layout.taps
        nodes = settings.depth_nodes * settings.elevation_nodes
        return 4 * self._columns * max(rows * settings.rank, 2 * nodes * layout.taps)

    def slab(self, depths: tuple[float, float], kernels: NDArray, weights: NDArray) -> Slab:
        top, bottom = (int(depth / self._scan.sample_spacing) for depth in depths)
        rows = range(top - MARGIN, bottom + MARGIN + 2)
        length = fft.next_fast_len(len(rows) + self.layout.taps - 1)
        lateral = np.fft.rfftfreq(self._columns)
        # Undo the spreading, and move the kernels' middle column to column 0.
        middle = kernels.shape[1] // 2
        sideways = np.exp(2j * np.pi * lateral * middle) / blur_spectrum(lateral)
        correction = sideways / blur_spectrum(np.fft.fftfreq(length))[:, None]
        spectra = fft.fft(fft.rfft(kernels, self._columns, axis=1), length, axis=0)
        spectra *= correction.astype(np.complex64)[:, :, None]
        echoes = partial(self._echoes, depths, rows, weights, spectra)
        return Slab(*depths, rows.start - self.layout.lead, echoes)

    def _echoes(
        self,
        depths: tuple[float, float],
        rows: range,
        weights: NDArray[np.float32],
        kernel_spectra: NDArray[np.complex64],
        positions: NDArray,
        amplitudes: NDArray,
        lines: slice,
    ) -> NDArray[np.float32]:
        scan, per_line = self._scan, self._scan.fast.columns_per_line
        from_middle = np.abs(positions[:, 0] - scan.line_positions.mean()) / scan.lines.spacing
        in_reach = from_middle <= (scan.lines.count - 1) / 2 + self.layout.reach
        if not in_reach.any():
            return np.zeros((0, 1), np.float32)
        x, y, z = (values[in_reach] for values in positions.T)
        maps = spread_maps(
            (len(rows), self._columns),
            weights,
            rows=z / scan.sample_spacing - rows.start,
            columns=((x - scan.lines.first) / scan.lines.spacing + self._border) * per_line,
            down=(z - depths[0]) * (1 / (depths[1] - depths[0])),
            across=np.abs(y) * (1 / field_of(scan).half_thickness),
            amplitudes=amplitudes[in_reach],
        )
        spectra = fft.fft(fft.rfft(maps, axis=1), len(kernel_spectra), axis=0, overwrite_x=True)
        total = fft.ifft(_sum_of_products(spectra, kernel_spectra), axis=0, overwrite_x=True)
        dense = fft.irfft(total, self._columns, axis=1)
        return dense[:, self._border * per_line :: per_line][:, : scan.lines.count][:, lines]


@njit(cache=True, nogil=True, fastmath=True)
def _sum_of_products(first: NDArray, second: NDArray) -> NDArray:
    out = np.empty(first.shape[:2], np.complex64)
    for i in range(first.shape[0]):
        for j in range(first.shape[1]):
            total = np.complex64(0)
            for k in range(first.shape[2]):
                total += first[i, j, k] * second[i, j, k]
            out[i, j] = total
    return out
