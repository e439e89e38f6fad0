"""Giving a model's brightness the colour and transparency of its input, by bicubic interpolation.

Resizing each channel with Pillow would take longer than the default model does.
"""

from functools import lru_cache

import numba
import numpy as np
from numpy.typing import NDArray

_TAPS = 4


def add_colour(brightness: NDArray, rest: NDArray, limits: NDArray, out: NDArray) -> None:
    """Fill `out`, which is height × width × channels, with `rest` enlarged plus `brightness`.

    `rest` is channels × height × width: each colour less the input's brightness, and then any
    alpha, to which nothing is added. `limits` has the least and greatest value of each channel.
    """
    down, across = _taps(rest.shape[1], out.shape[0]), _taps(rest.shape[2], out.shape[1])
    _add_colour(brightness, rest, *down, *across, limits, out.dtype.kind != "f", out)


@lru_cache(maxsize=4)
def _taps(length: int, new_length: int) -> tuple[NDArray, NDArray]:
    """For each new pixel, the old ones that it is made of and their weights, as in Pillow."""
    centres = (np.arange(new_length) + 0.5) * length / new_length - 0.5
    places = np.floor(centres).astype(np.int64)[:, None] + np.arange(-1, _TAPS - 1)
    x = np.abs(places - centres[:, None])
    weights = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)
    weights *= (places >= 0) & (places < length)
    weights /= weights.sum(1, keepdims=True)
    return places.clip(0, length - 1).astype(np.uint32), weights.astype(np.float32)


@numba.njit(nogil=True, cache=True, fastmath=True)
def _add_colour(
    brightness: NDArray,
    rest: NDArray,
    rows: NDArray,
    row_weights: NDArray,
    columns: NDArray,
    column_weights: NDArray,
    limits: NDArray,
    whole: bool,
    out: NDArray,
) -> None:
    height, width, channels = out.shape
    colours = 1 if channels < 3 else 3
    # Only the last four input rows are kept widened.
    widened, done = np.empty((_TAPS, channels, width), np.float32), 0
    line = np.empty((channels, width), np.float32)
    for y in range(height):
        while done <= rows[y, _TAPS - 1]:
            for channel in range(channels):
                source, target = rest[channel, done], widened[done % _TAPS, channel]
                if not source.any():  # as most rows of most scans are grey
                    target[:] = 0
                    continue
                for x in range(width):
                    total = np.float32(0)
                    for tap in range(_TAPS):
                        total += column_weights[x, tap] * source[columns[x, tap]]
                    target[x] = total
            done += 1
        for channel in range(channels):
            a, b = widened[rows[y, 0] % _TAPS, channel], widened[rows[y, 1] % _TAPS, channel]
            c, d = widened[rows[y, 2] % _TAPS, channel], widened[rows[y, 3] % _TAPS, channel]
            wa, wb, wc, wd = row_weights[y]
            gain, bright, result = np.float32(channel < colours), brightness[y], line[channel]
            low, high = limits[channel]
            for x in range(width):
                value = wa * a[x] + wb * b[x] + wc * c[x] + wd * d[x] + gain * bright[x]
                value = min(max(value, low), high)
                result[x] = np.rint(value) if whole else value
            for x in range(width):
                out[y, x, channel] = result[x]
