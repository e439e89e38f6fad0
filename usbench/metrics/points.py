"""Resolution, measured on isolated point targets and on axial pairs of them."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import make_interp_spline

from usbench.metrics.rf import decibels, ser
from usbench.ultrasound.envelope import envelope
from usbench.ultrasound.geometry import Grid

SER_WINDOW = 1e-3
"""How far from a target, in depth and sideways, `point_ser` looks."""

PROFILE_WINDOW = 2e-3
"""How far a width is followed each way, so a lost point scores about twice this."""

_PEAK_WINDOW = 0.3e-3
_UPSAMPLING = 8


def fwhm(profile: NDArray, peak: int, step: float) -> float:
    """The width at half amplitude (−6 dB) of the lobe around sample `peak`, `step` apart."""
    fine = _upsample(profile)
    top = peak * _UPSAMPLING
    start = max(top - _UPSAMPLING, 0)
    top = start + int(fine[start : top + _UPSAMPLING + 1].argmax())
    return (_half_width(fine[top:]) + _half_width(fine[top::-1])) * step / _UPSAMPLING


def is_resolved(profile: NDArray, depths: NDArray, z: float, spacing: float) -> bool:
    """Whether there is a peak within `spacing/3` of each point, and a 6 dB dip between them."""
    fine = _upsample(profile)
    fine_depths = np.linspace(depths[0], depths[-1], len(fine))
    maxima = 1 + np.flatnonzero((fine[1:-1] > fine[:-2]) & (fine[1:-1] >= fine[2:]))
    # The two points are equal, so a ripple of noise where one was lost is not its peak.
    maxima = maxima[fine[maxima] >= fine.max() / 2]
    peaks = []
    for depth in (z - spacing / 2, z + spacing / 2):
        near = maxima[np.abs(fine_depths[maxima] - depth) <= spacing / 3]
        if not len(near):
            return False
        peaks.append(near[fine[near].argmax()])
    return bool(fine[peaks[0] : peaks[1]].min() <= fine[peaks].min() / 2)


def point_metrics(
    prediction: NDArray,
    target: NDArray,
    points: Iterable[Sequence[float]],
    pairs: Iterable[Sequence[float]],
    grid: Grid,
) -> dict[str, float]:
    """Means over the numbers of each `Point` and `Pair`. Widths are in metres.

    `peak_error` is the absolute difference between the two frames' peaks, in dB.
    """
    predicted, true = envelope(prediction), envelope(target)
    sers, axial, lateral, peak_errors, resolved = [], [], [], [], []
    for x, z in points:
        window = _window(grid, x, z, SER_WINDOW)
        sers.append(ser(prediction[window], target[window]))
        near = _window(grid, x, z, _PEAK_WINDOW)
        peak_errors.append(_peak_error(float(predicted[near].max()), float(true[near].max())))
        down, across = np.unravel_index(predicted[near].argmax(), predicted[near].shape)
        row, line = near[0].start + down, near[1].start + across
        rows, lines = _window(grid, x, z, PROFILE_WINDOW)
        axial.append(fwhm(predicted[rows, line], row - rows.start, _step(grid.depths)))
        lateral.append(fwhm(predicted[row, lines], line - lines.start, _step(grid.lines)))
    for x, z, spacing in pairs:
        window = _window(grid, x, z, SER_WINDOW)
        sers.append(ser(prediction[window], target[window]))
        profile = predicted[window[0], np.abs(grid.lines - x).argmin()]
        resolved.append(is_resolved(profile, grid.depths[window[0]], z, spacing))
    scores: dict[str, Sequence[float]] = {
        "point_ser": sers,
        "axial_fwhm": axial,
        "lateral_fwhm": lateral,
        "peak_error": peak_errors,
        "resolved": resolved,
    }
    return {name: float(np.mean(values)) for name, values in scores.items() if values}


def _peak_error(predicted: float, true: float) -> float:
    return 0.0 if predicted == true else abs(decibels(predicted**2, true**2))


def _step(axis: NDArray) -> float:
    return float(axis[1] - axis[0])


def _window(grid: Grid, x: float, z: float, half: float) -> tuple[slice, slice]:
    rows = grid.depths.searchsorted((z - half, z + half)).tolist()
    lines = grid.lines.searchsorted((x - half, x + half)).tolist()
    return slice(*rows), slice(*lines)


def _half_width(side: NDArray) -> float:
    """How many samples `side` takes to fall below half its first value; all, if it never does."""
    half = side[0] / 2
    below = np.flatnonzero(side < half)
    if half <= 0 or not len(below):
        return len(side) - 1
    after = below[0]
    return float(after - (half - side[after]) / (side[after - 1] - side[after]))


def _upsample(profile: NDArray) -> NDArray:
    return _spline_matrix(len(profile)) @ profile


@cache
def _spline_matrix(length: int) -> NDArray:
    fine = np.linspace(0, length - 1, (length - 1) * _UPSAMPLING + 1)
    return make_interp_spline(np.arange(length), np.eye(length), k=min(5, length - 1))(fine)
