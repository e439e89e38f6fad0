"""The fast engine: in each depth slab, a frame is a few convolutions of scatterer maps."""

import threading
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import fft

from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.progress import say
from usbench.randomness import stream
from usbench.simulation.exact import simulate_exact
from usbench.simulation.response_tables import WEIGHT_GRID, Layout, cached_tables
from usbench.simulation.scan import Scan
from usbench.simulation.scatterers import Scatterers
from usbench.simulation.spreading import FOOTPRINTS, MARGIN, blur_spectrum, spread
from usbench.simulation.threads import threaded_map

MAX_SPECTRA_BYTES = 2**30
PROMISED_ERROR_DB = -35
_SET_UP = threading.Lock()
_USE_EXACT = "Use the exact engine (--engine exact)."


class Slab(NamedTuple):
    """Its map has `rows` rows from sample `first_row`; `spectra` is time × lateral × rank."""

    top: float
    bottom: float
    first_row: int
    rows: int
    weights: NDArray[np.float32]
    spectra: NDArray[np.complex64]


class FastEngine:
    """Holds what depends on the scan alone."""

    def __init__(self, scan: Scan) -> None:
        _require_sliding_aperture(scan)
        self._scan, self._layout = scan, Layout.of(scan)
        # Line 0 is this many lines into the maps, which then hold every scatterer within reach.
        self._border = self._layout.reach + -(-MARGIN // scan.fast.columns_per_line)
        self._map_lines = fft.next_fast_len(scan.lines.count + 2 * self._border, real=True)
        self._columns = self._map_lines * scan.fast.columns_per_line
        self._require_spectra_to_fit()
        tables = cached_tables(scan)
        self._scale = tables.scale
        parts = zip(pairwise(self._layout.slab_edges), tables.kernels, tables.weights, strict=True)
        self._slabs = list(threaded_map(lambda part: self._slab(*part), parts))
        self._warn_if_inaccurate()

    def simulate(self, scatterers: Scatterers, lines: slice = slice(None)) -> NDArray[np.float64]:
        """RF as samples × lines, from time 0 and before any depth gain.

        Scatterers outside the tabulated volume are passed to the exact engine.
        """
        scan = self._scan
        rf = np.zeros((scan.samples, scan.lines.count))
        largest = np.abs(scatterers.amplitudes).max(initial=0) or 1.0
        tabulated = _is_tabulated(scan, scatterers)
        x, z = scatterers.positions[:, 0], scatterers.positions[:, 2]
        from_middle = np.abs(x - scan.line_positions.mean()) / scan.lines.spacing
        in_reach = from_middle <= (scan.lines.count - 1) / 2 + self._layout.reach
        slab_of = np.searchsorted(self._layout.slab_edges[1:-1], z).astype(np.int16)
        slab_of[~(tabulated & in_reach)] = -1

        def slab_echoes(index: int) -> NDArray[np.float32]:
            members = np.flatnonzero(slab_of == index)
            amplitudes = scatterers.amplitudes[members] / largest
            return self._echoes(self._slabs[index], scatterers.positions[members], amplitudes)

        for slab, echoes in zip(
            self._slabs, threaded_map(slab_echoes, range(len(self._slabs))), strict=True
        ):
            start = slab.first_row - self._layout.lead
            target = rf[max(start, 0) : max(start + len(echoes), 0)]
            target += echoes[max(-start, 0) :][: len(target)]
        rf = rf[:, lines] * (self._scale * largest)
        outside = len(scatterers) - np.count_nonzero(tabulated)
        if outside > 1000:
            say(
                f"{outside:,} scatterers lie outside the scan's [fast] depths and half_thickness, "
                "so they go through the far slower exact engine."
            )
        if outside:
            rf += simulate_exact(scan, scatterers.where(~tabulated), lines)
        return rf

    def _warn_if_inaccurate(self) -> None:
        """The default settings suit the presets, so try them on one line of this scan."""
        scan, settings, middle = self._scan, self._scan.fast, self._scan.lines.count // 2
        x, beyond = scan.line_positions[middle], 2 * settings.reach
        low = (x - beyond, 0, settings.depths[0])
        high = (x + beyond, settings.half_thickness, settings.depths[1])
        positions = stream("fast engine check").uniform(low, high, (4000, 3))
        sample, line = Scatterers(positions, np.ones(len(positions))), slice(middle, middle + 1)
        exact = simulate_exact(scan, sample, line)
        error = self.simulate(sample, line) - exact
        rows = (scan.sample_depths >= low[2]) & (scan.sample_depths <= high[2])
        bands = zip(np.array_split(error[rows], 5), np.array_split(exact[rows], 5), strict=True)
        worst = max((np.sum(e**2) / np.sum(s**2) for e, s in bands if s.any()), default=0)
        if worst > 10 ** (PROMISED_ERROR_DB / 10):
            say(
                f"Warning: on this scan the fast engine's error reaches {10 * np.log10(worst):.0f} "
                "dB. Raise the settings under [fast] in the scan file, or use --engine exact."
            )

    def _require_spectra_to_fit(self) -> None:
        settings, layout = self._scan.fast, self._layout
        rows = np.ptp(settings.depths) / self._scan.sample_spacing + settings.slabs * layout.taps
        nodes = settings.depth_nodes * settings.elevation_nodes
        needed = 4 * self._columns * max(rows * settings.rank, 2 * nodes * layout.taps)
        if needed > MAX_SPECTRA_BYTES:
            raise UsbenchError(
                f"The fast engine's tables for this scan would take {needed / 2**30:.1f} GiB, "
                f"over its limit of {MAX_SPECTRA_BYTES / 2**30:g} GiB. {_USE_EXACT}"
            )

    def _slab(self, depths: tuple[float, float], kernels: NDArray, weights: NDArray) -> Slab:
        top, bottom = depths
        first_row = int(top / self._scan.sample_spacing) - MARGIN
        rows = int(bottom / self._scan.sample_spacing) + MARGIN + 2 - first_row
        length = fft.next_fast_len(rows + self._layout.taps - 1)
        lateral = np.fft.rfftfreq(self._columns)
        # Undo the spreading, and move the kernels' middle column to column 0.
        middle = kernels.shape[1] // 2
        sideways = np.exp(2j * np.pi * lateral * middle) / blur_spectrum(lateral)
        correction = sideways / blur_spectrum(np.fft.fftfreq(length))[:, None]
        spectra = fft.fft(fft.rfft(kernels, self._columns, axis=1), length, axis=0)
        spectra *= correction.astype(np.complex64)[:, :, None]
        return Slab(top, bottom, first_row, rows, weights, spectra)

    def _echoes(self, slab: Slab, positions: NDArray, amplitudes: NDArray) -> NDArray[np.float32]:
        scan, per_line = self._scan, self._scan.fast.columns_per_line
        if not len(amplitudes):
            return np.zeros((0, scan.lines.count), np.float32)
        x, y, z = positions.T
        points = np.column_stack(
            [
                z / scan.sample_spacing - slab.first_row,
                ((x - scan.lines.first) / scan.lines.spacing + self._border) * per_line,
                (z - slab.top) * ((WEIGHT_GRID - 1) / (slab.bottom - slab.top)),
                np.abs(y) * ((WEIGHT_GRID - 1) / scan.fast.half_thickness),
                amplitudes,
            ]
        )
        maps = np.zeros((slab.rows, self._columns, scan.fast.rank), np.float32)
        spread(maps, points, slab.weights, FOOTPRINTS)
        spectra = fft.fft(fft.rfft(maps, axis=1), len(slab.spectra), axis=0, overwrite_x=True)
        total = fft.ifft(_sum_of_products(spectra, slab.spectra), axis=0, overwrite_x=True)
        dense = fft.irfft(total, self._columns, axis=1)
        return dense[:, self._border * per_line :: per_line][:, : scan.lines.count]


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


@lru_cache(maxsize=2)
def fast_engine(scan: Scan) -> FastEngine:
    return FastEngine(scan)


def simulate_fast(
    scan: Scan, scatterers: Scatterers, lines: slice = slice(None)
) -> NDArray[np.float64]:
    """The same frame as `simulate_exact`, for a scan whose aperture slides one element a line."""
    # Threads that start together would each set the engine up.
    with _SET_UP:
        engine = fast_engine(scan)
    return engine.simulate(scatterers, lines)


def _is_tabulated(scan: Scan, scatterers: Scatterers) -> NDArray[np.bool_]:
    _, y, z = scatterers.positions.T
    top, bottom = scan.fast.depths
    return (z >= top) & (z <= bottom) & (np.abs(y) <= scan.fast.half_thickness)


def _require_sliding_aperture(scan: Scan) -> None:
    probe, lines = scan.probe, scan.lines
    if abs(lines.spacing / probe.pitch - 1) * (lines.count - 1) > 1e-6:
        raise UsbenchError(
            "The fast engine needs an aperture that slides one element a line, but this scan's "
            f"lines are {lines.spacing * 1e3:g} mm apart and its elements "
            f"{probe.pitch * 1e3:g} mm. {_USE_EXACT}"
        )
    for aperture in (scan.transmit, scan.receive):
        first = scan.first_element(aperture, lines.first)
        if first < 0 or first + lines.count - 1 + aperture.elements > probe.elements:
            raise UsbenchError(
                "The fast engine needs an aperture that slides one element a line, but on this "
                f"scan's outer lines it runs off the end of the probe. {_USE_EXACT}"
            )
