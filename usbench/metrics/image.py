"""PSNR and SSIM of 2-D arrays, equal to scikit-image's and free of the GIL."""

import math

import numba
import numpy as np
from numpy.typing import NDArray

from usbench.metrics import DB_CAP

_WINDOW = 11
_WEIGHTS = np.exp(-0.5 * ((np.arange(_WINDOW) - _WINDOW // 2) / 1.5) ** 2)
_WEIGHTS /= _WEIGHTS.sum()


def mse(prediction: NDArray, target: NDArray) -> float:
    return _mean_squared_error(*_as_float32(prediction, target))


def psnr(prediction: NDArray, target: NDArray, peak: float) -> float:
    error = mse(prediction, target)
    return min(DB_CAP, 10 * math.log10(peak**2 / error)) if error else DB_CAP


def ssim(prediction: NDArray, target: NDArray, peak: float) -> float:
    """Mean SSIM over whole 11 × 11 Gaussian windows (σ = 1.5), with population covariances."""
    if min(target.shape) < _WINDOW:
        raise ValueError(f"SSIM needs at least {_WINDOW} pixels a side, not {target.shape}")
    return _mean_ssim(*_as_float32(prediction, target), (0.01 * peak) ** 2, (0.03 * peak) ** 2)


def _as_float32(prediction: NDArray, target: NDArray) -> tuple[NDArray, NDArray]:
    if prediction.shape != target.shape or target.ndim != 2:
        raise ValueError(f"need 2-D arrays of one shape, not {prediction.shape}, {target.shape}")
    # Writable, because numba compiles read-only arrays as another type.
    x, y = (np.require(array, np.float32, ("C", "W")) for array in (prediction, target))
    return x, y


@numba.njit(nogil=True, cache=True, fastmath={"reassoc", "contract"})
def _mean_squared_error(x: NDArray, y: NDArray) -> float:
    x, y = x.ravel(), y.ravel()
    total = 0.0
    for i in range(x.size):
        total += (np.float64(x[i]) - np.float64(y[i])) ** 2
    return total / x.size


@numba.njit(nogil=True, cache=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _mean_ssim(x: NDArray, y: NDArray, c1: float, c2: float) -> float:
    height, width = x.shape
    inner = width - _WINDOW + 1
    # Only the sum of the two variances is needed, so four moments do for five.
    moments = np.empty((4, width))
    # The last 11 rows, filtered along the row, stay in cache.
    recent = np.empty((_WINDOW, 4 * inner))
    local = np.empty(4 * inner)
    total = 0.0
    for row in range(height):
        for i in range(width):
            a, b = np.float64(x[row, i]), np.float64(y[row, i])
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
        for i in range(inner):
            cross = mean_x[i] * mean_y[i]
            power = mean_x[i] ** 2 + mean_y[i] ** 2
            above = (2 * cross + c1) * (2 * (products[i] - cross) + c2)
            total += above / ((power + c1) * (squares[i] - power + c2))
    return total / (inner * (height - _WINDOW + 1))
