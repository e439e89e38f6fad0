"""PSNR and SSIM of 2-D arrays, equal to scikit-image's and free of the GIL."""

import math
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from usbench.metrics import DB_CAP

_WINDOW = 11
_WEIGHTS = np.exp(-0.5 * ((np.arange(_WINDOW) - _WINDOW // 2) / 1.5) ** 2)
_WEIGHTS /= _WEIGHTS.sum()
_UNBOUNDED = (-math.inf, math.inf)

Bounds = tuple[float, float]


class Fidelity(NamedTuple):
    psnr: float
    ssim: float


def mse(prediction: NDArray, target: NDArray) -> float:
    x, y = _compiled_types(prediction, target)
    return _squared_errors(x, y, np.ones(x.shape, bool), _UNBOUNDED)[0] / x.size


def psnr(prediction: NDArray, target: NDArray, peak: float) -> float:
    return _decibels(mse(prediction, target), peak)


def ssim(prediction: NDArray, target: NDArray, peak: float) -> float:
    """Mean SSIM over whole 11 × 11 Gaussian windows (σ = 1.5), with population covariances."""
    return whole_and_masked(prediction, target, np.ones(target.shape, bool), peak)[0].ssim


def whole_and_masked(
    prediction: NDArray,
    target: NDArray,
    mask: NDArray[np.bool_],
    peak: float,
    clip: Bounds = _UNBOUNDED,
) -> tuple[Fidelity, Fidelity]:
    """`psnr` and `ssim`, and the same over the pixels of `mask`, in one pass.

    The prediction is taken within `clip` as it is read, since a copy costs more than the sums.
    A window counts for the mask if its centre does. If no whole window does, they all count.
    """
    if min(target.shape) < _WINDOW:
        raise ValueError(f"SSIM needs at least {_WINDOW} pixels a side, not {target.shape}")
    x, y = _compiled_types(prediction, target)
    mask = np.require(mask, bool, ("C", "W"))
    margin = _WINDOW // 2
    centres = mask[margin:-margin, margin:-margin].copy()
    error, masked_error = _squared_errors(x, y, mask, clip)
    total, masked_total = _summed_ssim(x, y, centres, clip, (0.01 * peak) ** 2, (0.03 * peak) ** 2)
    whole = Fidelity(_decibels(error / x.size, peak), total / centres.size)
    return whole, Fidelity(
        _decibels(masked_error / np.count_nonzero(mask), peak),
        masked_total / np.count_nonzero(centres) if centres.any() else whole.ssim,
    )


def _decibels(error: float, peak: float) -> float:
    return min(DB_CAP, 10 * math.log10(peak**2 / error)) if error else DB_CAP


def _compiled_types(prediction: NDArray, target: NDArray) -> tuple[NDArray, NDArray]:
    if prediction.shape != target.shape or target.ndim != 2:
        raise ValueError(f"need 2-D arrays of one shape, not {prediction.shape}, {target.shape}")
    # Writable, because numba compiles read-only arrays as another type.
    kind = np.uint8 if target.dtype == np.uint8 else np.float32
    return np.require(prediction, np.float32, ("C", "W")), np.require(target, kind, ("C", "W"))


@numba.njit(nogil=True, cache=True, fastmath={"reassoc", "contract"})
def _squared_errors(x: NDArray, y: NDArray, mask: NDArray, clip: Bounds) -> tuple[float, float]:
    x, y, mask = x.ravel(), y.ravel(), mask.ravel()
    total = masked = 0.0
    for i in range(x.size):
        square = (min(max(np.float64(x[i]), clip[0]), clip[1]) - np.float64(y[i])) ** 2
        total += square
        masked += square * mask[i]
    return total, masked


@numba.njit(nogil=True, cache=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _summed_ssim(
    x: NDArray, y: NDArray, centres: NDArray, clip: Bounds, c1: float, c2: float
) -> tuple[float, float]:
    height, width = x.shape
    inner = width - _WINDOW + 1
    # Only the sum of the two variances is needed, so four moments do for five.
    moments = np.empty((4, width))
    # The last 11 rows, filtered along the row, stay in cache.
    recent = np.empty((_WINDOW, 4 * inner))
    local = np.empty(4 * inner)
    total = masked = 0.0
    for row in range(height):
        for i in range(width):
            a, b = min(max(np.float64(x[row, i]), clip[0]), clip[1]), np.float64(y[row, i])
            moments[0, i], moments[1, i] = a, b
            moments[2, i], moments[3, i] = a * a + b * b, a * b
        for moment in range(4):
            source = moments[moment]
            filtered = recent[row % _WINDOW, moment * inner :]
            for i in range(inner):
                value = 0.0
                for k in range(_WINDOW):
                    value += _WEIGHTS[k] * source[i + k]
                filtered[i] = value
        if row < _WINDOW - 1:
            continue
        weights = np.roll(_WEIGHTS, row + 1)
        for i in range(4 * inner):
            value = 0.0
            for k in range(_WINDOW):
                value += weights[k] * recent[k, i]
            local[i] = value
        mean_x, mean_y, squares, products = local.reshape(4, inner)
        counted = centres[row - _WINDOW + 1]
        for i in range(inner):
            cross = mean_x[i] * mean_y[i]
            power = mean_x[i] ** 2 + mean_y[i] ** 2
            above = (2 * cross + c1) * (2 * (products[i] - cross) + c2)
            similarity = above / ((power + c1) * (squares[i] - power + c2))
            total += similarity
            masked += similarity * counted[i]
    return total, masked
