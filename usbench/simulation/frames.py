"""The benchmark's frames: the `wide` scan after depth gain, and its B-mode picture."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.interpolate import CubicSpline

from usbench.simulation.calibration import depth_gain
from usbench.simulation.fast import simulate_fast
from usbench.simulation.phantoms import Phantom
from usbench.simulation.pulses import Gaussian, excitation_spectrum
from usbench.simulation.scan import Scan, load_scan
from usbench.ultrasound.envelope import analytic_signal, log_compress
from usbench.ultrasound.geometry import Grid

PICTURE_DEPTHS = (5e-3, 55e-3)
PIXEL = 0.115e-3
_FILTER_PADDING = 64
"""Samples, which keep the end of a line from wrapping round to its start."""


@cache
def benchmark_scan() -> Scan:
    return load_scan("wide")


def benchmark_grid() -> Grid:
    return Grid(benchmark_scan().sample_depths, benchmark_scan().line_positions)


def benchmark_frame(phantom: Phantom, scan: Scan | None = None) -> NDArray[np.float32]:
    """1536 samples × 128 lines. Another `scan` of the same probe gets the same gain."""
    scan = scan or benchmark_scan()
    rf = simulate_fast(scan, phantom.scatterers)
    return (rf * depth_gain(scan.sample_depths)[:, None]).astype(np.float32)


def with_excitation(frame: NDArray, centre: float, bandwidth: float) -> NDArray[np.float64]:
    """What a `wide` frame would be under another excitation, given in multiples of fc."""
    scan = benchmark_scan()
    wide = scan.excitation
    assert isinstance(wide, Gaussian)
    length = fft.next_fast_len(len(frame) + _FILTER_PADDING, real=True)
    frequencies = fft.rfftfreq(length, 1 / scan.sampling_rate)
    gains = excitation_spectrum(frequencies, centre * wide.frequency, bandwidth * wide.frequency)
    gains /= excitation_spectrum(frequencies, wide.frequency, wide.bandwidth)
    spectrum = fft.rfft(frame.astype(np.float64), length, axis=0) * gains[:, None]
    return fft.irfft(spectrum, length, axis=0)[: len(frame)]


def bmode_picture(frame: NDArray, reference: NDArray | None = None) -> NDArray[np.uint8]:
    """435 × 256 square pixels, from black at 60 dB below the peak to white at it.

    The peak is the picture's own, or that of the `reference` frame's picture.
    """
    pixels = _scan_convert(frame)
    peak = (pixels if reference is None else _scan_convert(reference)).max()
    return np.rint(255 * log_compress(pixels / (peak or 1))).astype(np.uint8)


def _scan_convert(frame: NDArray) -> NDArray:
    grid, pitch = benchmark_grid(), benchmark_scan().lines.spacing
    # Lines are interpolated before detection: an envelope has a wider band than its signal.
    columns = np.arange(grid.lines[0] + (PIXEL - pitch) / 2, grid.lines[-1] + pitch / 2, PIXEL)
    to_columns = CubicSpline(grid.lines, np.eye(len(grid.lines)))(columns)
    amplitude = np.abs(analytic_signal(frame) @ to_columns.T)
    rows = np.arange(PICTURE_DEPTHS[0] + PIXEL / 2, PICTURE_DEPTHS[1], PIXEL)
    return np.column_stack([np.interp(rows, grid.depths, column) for column in amplitude.T])
