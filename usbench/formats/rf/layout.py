"""Telling which axis of an array runs along depth, which across lines, and which counts frames."""

import math
import re

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import uniform_filter1d

from usbench.formats.arrays import ArrayError

AXES = ("frames", "samples", "lines")
LEAST_LINE_SAMPLES = 64
_LEAST_LINES = 32
"""An axis with fewer is taken to count frames, where another has more."""
_LEAST_HUMP = 3
"""In dB."""
_SURVEYED_SAMPLES = 1_000_000
_BLOCKS = (256, 1024, 4096)
"""Short blocks give a steady spectrum, and long ones resolve a band far below the sampling rate."""
_ASK = "give their order, as in --axes samples,lines,frames"

Axes = tuple[str, ...]
"""A name from `AXES` for each axis of an array."""


def parse_axes(text: str) -> Axes:
    """From `lines,samples,frames` and the like."""
    axes = tuple(re.findall(r"\w+", text.lower()))
    if "samples" not in axes or len(set(axes) & set(AXES)) != len(axes):
        raise ArrayError("--axes takes samples, lines and frames, in the array's order", text)
    return axes


def as_frames(array: NDArray, axes: Axes) -> NDArray:
    """A view of `array` as frames × samples × lines. Axes of length 1 need no name."""
    array = array if array.ndim == len(axes) else array.squeeze()
    if array.ndim != len(axes):
        raise ArrayError(
            f"--axes names {len(axes)} axes, and it has {array.ndim}", f"{array.shape}"
        )
    axes = (*axes, *(name for name in AXES if name not in axes))
    return array[(..., *[None] * (3 - array.ndim))].transpose([axes.index(name) for name in AXES])


def find_axes(array: NDArray, frames_last: bool = False) -> Axes:
    """For the axes of `array` that are longer than 1. `frames_last` is what its format says."""
    array = array.squeeze()
    if frames_last and array.ndim == 3:
        return (*find_axes(array[..., array.shape[2] // 2]), "frames")
    depth = _iq_depth_axis(array.shape) if np.iscomplexobj(array) else depth_axis(array)
    frames = _frame_axis(array, depth) if array.ndim == 3 else None
    return tuple({depth: "samples", frames: "frames"}.get(i, "lines") for i in range(array.ndim))


def depth_axis(rf: NDArray) -> int:
    """Along depth RF oscillates, so its spectrum has a hump. Across lines or frames it has none."""
    heights = [_oscillation(rf, axis) for axis in range(rf.ndim)]
    *others, axis = np.argsort(heights).tolist()
    if heights[axis] < _LEAST_HUMP:
        raise ArrayError(
            "it does not oscillate along any axis, as RF does along depth; an envelope or a B-mode "
            "picture must be saved as an image. If it is RF, give --axes, as in samples,lines"
        )
    if others and heights[others[-1]] > max(_LEAST_HUMP, heights[axis] / 2):
        raise ArrayError(f"two of its axes oscillate, so depth could be either; {_ASK}")
    return axis


def _iq_depth_axis(shape: tuple[int, ...]) -> int:
    """IQ does not oscillate, so only its shape can tell."""
    *others, longest = sorted(shape)
    could_be_frames = len(shape) == 3 and others[0] >= _LEAST_LINES
    if could_be_frames or (others and longest < 2 * others[-1]):
        raise ArrayError(f"IQ does not show which of its axes is depth; {_ASK}", f"{shape}")
    return shape.index(longest)


def _frame_axis(array: NDArray, depth: int) -> int:
    """Frames come first or last, so there is a choice only where depth is in the middle."""
    others = [axis for axis in range(3) if axis != depth]
    found = [axis for axis in others if array.shape[axis] < _LEAST_LINES]
    if len(found) != 1 and depth != 1:
        return 2 - depth
    if len(found) != 1:
        likeness = {axis: _distant_likeness(array, axis) for axis in others}
        found = [a for a in others if likeness[a] > 0.6 and likeness[2 - a] < likeness[a] / 2]
    if found not in ([0], [2]):
        raise ArrayError(f"its lines cannot be told from its frames; {_ASK}", f"{array.shape}")
    return found[0]


def _distant_likeness(array: NDArray, axis: int) -> float:
    """Frames of a still scene stay alike, whereas lines that are far apart share no speckle."""
    length = array.shape[axis]
    pair = array.take([length // 4, length // 4 + length // 2], axis).astype(np.complex128)
    first, second = np.moveaxis(np.diff(pair, axis=1), axis, 0)
    return float(
        abs(np.vdot(first, second)) / (np.linalg.norm(first) * np.linalg.norm(second) or 1)
    )


def _oscillation(rf: NDArray, axis: int) -> float:
    """How many dB the spectrum along `axis` rises above the valleys on both sides of its hump."""
    lines = np.moveaxis(rf, axis, -1)[None]
    count, length = math.prod(lines.shape[:-1]), lines.shape[-1]
    if length < LEAST_LINE_SAMPLES:
        return 0
    chosen = np.linspace(0, count - 1, min(count, 1 + _SURVEYED_SAMPLES // length)).astype(int)
    survey = lines[np.unravel_index(chosen, lines.shape[:-1])].astype(np.float64)
    survey = ((survey - survey.mean()) / (survey.std() or 1)).astype(np.float32)
    blocks = {min(block, length) for block in _BLOCKS if block < 2 * length or block == _BLOCKS[0]}
    return max(_hump(survey[:, : length - length % block].reshape(-1, block)) for block in blocks)


def _hump(blocks: NDArray) -> float:
    power = np.square(np.abs(fft.rfft(blocks)))
    power[:, 0] = 0  # a converter's offset
    # Loud blocks count for less, so that the probe's own ringing does not decide it.
    energy = power.sum(1, keepdims=True)
    smooth = uniform_filter1d((power / (energy + (energy.mean() or 1))).mean(0), 5)
    # The first bins are lowered by the removal of the offset.
    level = 10 * np.log10(smooth + (0.01 * smooth.max() or 1))[3:]
    below, above = np.minimum.accumulate(level), np.minimum.accumulate(level[::-1])[::-1]
    return float((level - np.maximum(below, above)).max())
