"""Widening the band of RF from any probe, by moving it to the benchmark's band and back."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import uniform_filter1d

from usbench.enhancing.rf_files import (
    LEAST_LINE_SAMPLES,
    Recording,
    check_size,
    read_recording,
    write_recording,
)
from usbench.enhancing.widener import Widener
from usbench.formats.arrays import ArrayError
from usbench.methods import Model
from usbench.plumbing.progress import progress

_LEAST_HUMP = 3
"""In dB."""
_SURVEYED_SAMPLES, _BLOCK = 2_000_000, 256


@dataclass(frozen=True)
class RfEnhancer:
    model: Model
    factor: float
    frequencies: dict[str, float]
    """The user's `fs` and `fc`, which take the place of a file's own."""

    def __call__(self, source: Path, out: Path, picture: Path | None) -> None:
        name, rf, stated = read_recording(source)
        if not np.isfinite([rf.min(), rf.max()]).all():
            raise ArrayError("NaN or infinity")
        axis = depth_axis(rf.squeeze())
        enhanced = np.empty(rf.shape, np.float64 if rf.dtype == np.float64 else np.float32)
        frames, results = (_as_frames(array.squeeze(), axis) for array in (rf, enhanced))
        check_size(frames[0].shape)
        known = stated | self.frequencies
        widener = Widener(self.model, self.factor)
        for index in progress(range(len(frames)), f"Enhancing {source.name}", unit="frame"):
            results[index] = widener(frames[index])
        report = widener.report(source, known.get("fs"), known.get("fc"))
        write_recording(out, Recording(name, enhanced, known))
        if picture:
            report.draw(picture)


def depth_axis(rf: NDArray) -> int:
    """Along depth RF oscillates, so its spectrum has a hump. Across lines or frames it has none."""
    heights = [
        float(_hump(_mean_spectrum(rf, axis)).max()) if length >= LEAST_LINE_SAMPLES else 0
        for axis, length in enumerate(rf.shape)
    ]
    *others, axis = np.argsort(heights).tolist()
    if heights[axis] < _LEAST_HUMP:
        raise ArrayError(
            "it does not oscillate along any axis, as RF does along depth; "
            "an envelope or a B-mode picture must be saved as an image"
        )
    if others and heights[others[-1]] > max(_LEAST_HUMP, heights[axis] / 2):
        raise ArrayError(f"axes {axis} and {others[-1]} both oscillate, so depth could be either")
    return axis


def _hump(power: NDArray) -> NDArray:
    """How many dB each frequency stands above the valleys on both sides of it."""
    smooth = uniform_filter1d(power, 5)
    level = 10 * np.log10(smooth + (0.01 * smooth.max() or 1))
    below, above = np.minimum.accumulate(level[3:]), np.minimum.accumulate(level[:2:-1])[::-1]
    # The first bins are lowered by the removal of the mean.
    return np.pad(level[3:] - np.maximum(below, above), (3, 0))


def _mean_spectrum(rf: NDArray, axis: int) -> NDArray:
    """Along `axis`, over blocks from an even spread of the lines.

    Loud blocks count for less, so that the probe's own ringing does not decide it.
    """
    lines = np.moveaxis(rf, axis, -1)[None]
    count, length = math.prod(lines.shape[:-1]), lines.shape[-1]
    chosen = np.linspace(0, count - 1, min(count, 1 + _SURVEYED_SAMPLES // length)).astype(int)
    block = min(_BLOCK, length - length % 2)
    survey = lines[np.unravel_index(chosen, lines.shape[:-1])][:, : length - length % block]
    power = np.square(np.abs(fft.rfft(_scaled(survey, survey).reshape(-1, block))))
    power[:, 0] = 0  # a converter's offset
    energy = power.sum(1, keepdims=True)
    return (power / (energy + (energy.mean() or 1))).mean(0)


def _as_frames(rf: NDArray, axis: int) -> NDArray:
    """A view as frames × samples × lines. Lines follow depth, or precede it if it is last."""
    if rf.ndim < 3:
        return np.moveaxis(rf, axis, 0)[None] if rf.ndim == 2 else rf[None, :, None]
    return np.moveaxis(rf, (axis, axis + 1 if axis < 2 else 1), (1, 2))


def _scaled(rf: NDArray, reference: NDArray) -> NDArray[np.float32]:
    """As the benchmark's frames are: centred on zero, with an RMS near 1."""
    mean, spread = reference.mean(dtype=np.float64), reference.std(dtype=np.float64)
    return ((rf - mean) / (spread or 1)).astype(np.float32)
