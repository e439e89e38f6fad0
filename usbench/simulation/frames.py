"""Frames after depth gain, and the benchmark's change of excitation."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from usbench.simulation.calibration import depth_gain
from usbench.simulation.fast import simulate_fast
from usbench.simulation.phantoms import Phantom
from usbench.simulation.pulses import Gaussian, excitation_spectrum
from usbench.simulation.scan import Scan, benchmark_scan, is_benchmark
from usbench.simulation.speckle import speckle_of
from usbench.ultrasound.geometry import Grid

_FILTER_PADDING = 64
"""Samples, which keep the end of a line from wrapping round to its start."""


def benchmark_grid() -> Grid:
    return benchmark_scan().grid


def benchmark_frame(phantom: Phantom, scan: Scan | None = None) -> NDArray[np.float32]:
    """1536 samples × 128 lines. Another `scan` of the same probe gets the same gain."""
    scan = scan or benchmark_scan()
    rf = simulate_fast(scan, phantom.scatterers)
    return (rf * depth_gain(scan.sample_depths)[:, None]).astype(np.float32)


def with_depth_gain(scan: Scan, rf: NDArray) -> NDArray[np.float32]:
    """`rf`, as an engine gives it for `scan`, scaled so that plain speckle has an RMS of 1."""
    gain = depth_gain if is_benchmark(scan) else speckle_of(scan).gain
    return (rf * gain(scan.sample_depths)[:, None]).astype(np.float32)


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
