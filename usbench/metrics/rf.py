"""Metrics on whole RF frames, which are samples × lines. Finite frames give finite scores."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from usbench.metrics.image import DB_CAP, mse, psnr, ssim

BMODE_RANGE_DB = 60.0

# Far beyond any sensible prediction, and its square fits in float32.
_LARGEST = 1e12


class Grid(NamedTuple):
    """The depth of each sample and the position of each line, in metres, evenly spaced."""

    depths: NDArray[np.float64]
    lines: NDArray[np.float64]


def decibels(power: float, reference: float) -> float:
    """10·log₁₀ of the ratio, within ±`DB_CAP`."""
    if not reference:
        return DB_CAP
    return min(DB_CAP, 10 * math.log10(max(power / reference, 10 ** (-DB_CAP / 10))))


def ser(prediction: NDArray, target: NDArray) -> float:
    """The signal-to-error ratio in dB: 10·log₁₀(Σ target² / Σ error²)."""
    error = _bounded(prediction, np.float64) - target
    return decibels(float(np.square(target, dtype=np.float64).sum()), float((error**2).sum()))


def analytic_signal(frame: NDArray) -> NDArray[np.complex64]:
    """The frame plus i times its Hilbert transform along depth."""
    signal = _bounded(frame, np.float32)
    analytic = signal.astype(np.complex64)
    analytic.imag = fft.irfft(fft.rfft(signal, axis=0) * np.complex64(-1j), len(signal), axis=0)
    return analytic


def envelope(frame: NDArray) -> NDArray[np.float32]:
    return np.abs(analytic_signal(frame))


def log_compress(amplitude: NDArray) -> NDArray:
    """Map amplitudes from 60 dB below 1 up to 1 onto 0…1, and clip the rest."""
    floor = 10 ** (-BMODE_RANGE_DB / 20)
    return np.maximum(1 + np.log10(np.clip(amplitude, floor, 1)) * (20 / BMODE_RANGE_DB), 0)


def frame_metrics(prediction: NDArray, target: NDArray) -> dict[str, float]:
    """`ser` on RF; the rest on envelopes divided by the peak of the target's."""
    predicted, true = envelope(prediction), envelope(target)
    peak = true.max() or 1
    predicted, true = predicted / peak, true / peak
    pictures = log_compress(predicted), log_compress(true)
    return {
        "ser": ser(prediction, target),
        "mse": mse(predicted, true),
        "psnr": psnr(predicted, true, 1.0),
        "ssim": ssim(predicted, true, 1.0),
        "bmode_psnr": psnr(*pictures, 1.0),
        "bmode_ssim": ssim(*pictures, 1.0),
    }


def _bounded(frame: NDArray, dtype: type) -> NDArray:
    wide_enough = frame.astype(np.promote_types(frame.dtype, dtype), copy=False)
    return np.clip(wide_enough, -_LARGEST, _LARGEST).astype(dtype, copy=False)
