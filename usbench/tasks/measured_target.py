"""Making a scanner's RF frame into a target, to which the simulated tasks' conditions apply."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from usbench.formats.arrays import ArrayError
from usbench.metrics.spectrum import echo_band, fade, ramp, smoothed

TARGET_CENTRE = 0.85 / 4
"""In cycles a sample: 0.85 fc at four samples a cycle of fc, as in the simulated frames."""
LEAST_SAMPLES, LEAST_LINES = 128, 16
_KEPT, _RAMP = 0.55, 0.15
"""On each side of the band's midpoint, as shares of it."""
_GAIN_SMOOTHING, _FADE = 100, 32
"""In samples of the target."""
_MOST_GAIN = 100
"""Over that at the brightest depth, so that a blank stretch stays blank."""


def measured_target(
    frame: NDArray, depths: tuple[int, int] | None = None, centre: float | None = None
) -> NDArray[np.float32]:
    """A frame of beamformed RF, samples × lines, with the simulated frames' band and level.

    `depths` are the first row to keep and the row to stop before: by default, all are kept.
    `centre` is the midpoint of the −6 dB band in cycles a sample: by default, it is measured.
    The target has as many lines, and about 4.7 samples for each cycle of `centre`.
    Raises an `ArrayError` if the frame is too small, not finite or not RF.
    """
    if not np.isfinite(frame).all():
        raise ArrayError("NaN or infinity")
    first, stop = depths or (0, len(frame))
    _check_size(min(stop, len(frame)) - first, frame.shape[1], LEAST_SAMPLES // 2)
    lines = frame - frame.mean(0, dtype=np.float64)
    centre = centre or echo_band(lines[first:stop]).centre

    # The padding keeps the loud start of a line from wrapping round to its end.
    padded = len(lines) + len(lines) // 4
    resampled = round(padded * centre / TARGET_CENTRE)
    offsets = np.abs(fft.rfftfreq(padded) / centre - 1)
    spectrum = fft.rfft(lines, padded, axis=0) * ramp((_KEPT + _RAMP - offsets) / _RAMP)[:, None]
    top, bottom = (min(row, len(lines)) * resampled // padded for row in (first, stop))
    _check_size(bottom - top, frame.shape[1], LEAST_SAMPLES)
    target = fft.irfft(spectrum, resampled, axis=0)[top:bottom]

    target /= np.abs(target).max()
    level = np.sqrt(smoothed(np.square(target).mean(1), _GAIN_SMOOTHING))
    target *= (fade(len(target), _FADE) / level.clip(level.max() / _MOST_GAIN))[:, None]
    return (target / np.sqrt(np.square(target).mean())).astype(np.float32)


def _check_size(samples: int, lines: int, least_samples: int) -> None:
    if samples < least_samples or lines < LEAST_LINES:
        cycles = round(LEAST_SAMPLES * TARGET_CENTRE)
        raise ArrayError(f"a frame needs {LEAST_LINES} lines or more, each of {cycles} cycles")
