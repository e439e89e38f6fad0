"""From RF, samples × lines, to its envelope and to a B-mode's grey scale."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

BMODE_RANGE_DB = 60.0

# Far beyond any sensible prediction, and its square fits in float32.
_LARGEST = 1e12


def analytic_signal(frame: NDArray) -> NDArray[np.complex64]:
    """The frame plus i times its Hilbert transform along depth."""
    signal = bounded(frame, np.float32)
    analytic = signal.astype(np.complex64)
    analytic.imag = fft.irfft(fft.rfft(signal, axis=0) * np.complex64(-1j), len(signal), axis=0)
    return analytic


def envelope(frame: NDArray) -> NDArray[np.float32]:
    return np.abs(analytic_signal(frame))


def log_compress(amplitude: NDArray) -> NDArray:
    """Map amplitudes from 60 dB below 1 up to 1 onto 0…1, and clip the rest."""
    floor = 10 ** (-BMODE_RANGE_DB / 20)
    return np.maximum(1 + np.log10(np.clip(amplitude, floor, 1)) * (20 / BMODE_RANGE_DB), 0)


def bounded(frame: NDArray, dtype: type) -> NDArray:
    """`frame` as `dtype`, clipped so that its square is finite."""
    wide_enough = frame.astype(np.promote_types(frame.dtype, dtype), copy=False)
    return np.clip(wide_enough, -_LARGEST, _LARGEST).astype(dtype, copy=False)
