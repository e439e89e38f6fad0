"""Metrics on whole RF frames, which are samples × lines. Finite frames give finite scores."""

import math

import numpy as np
from numpy.typing import NDArray

from usbench.metrics.image import DB_CAP, mse, psnr, ssim
from usbench.ultrasound.envelope import bounded, envelope, log_compress


def decibels(power: float, reference: float) -> float:
    """10·log₁₀ of the ratio, within ±`DB_CAP`."""
    if not reference:
        return DB_CAP
    return min(DB_CAP, 10 * math.log10(max(power / reference, 10 ** (-DB_CAP / 10))))


def ser(prediction: NDArray, target: NDArray) -> float:
    """The signal-to-error ratio in dB: 10·log₁₀(Σ target² / Σ error²)."""
    error = bounded(prediction, np.float64) - target
    return decibels(float(np.square(target, dtype=np.float64).sum()), float((error**2).sum()))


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
