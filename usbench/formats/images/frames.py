"""What every image file comes to: one frame or many, and what is known about them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from usbench.formats.arrays import ArrayError, decoding
from usbench.ultrasound.geometry import Shape
from usbench.ultrasound.grey import LUMA, WHITE

MAX_FRAME_PIXELS = 64_000_000
MAX_FRAMES = 100_000
_USUAL_DURATION = Fraction(1, 25)


@dataclass(frozen=True)
class Images:
    """A still, a stack or a loop. Nothing is decoded until its frames are asked for."""

    shape: Shape
    channels: int
    """Grey, grey and alpha, RGB, or RGB and alpha."""
    dtype: np.dtype
    count: int
    decode: Callable[[], Iterable[NDArray]]
    durations: Sequence[Fraction] | None = None
    """Seconds for each frame."""
    dpi: tuple[float, float] | None = None
    """Down and across, in the order of `shape`."""
    pixel_aspect: Fraction | None = None
    """A pixel's width over its height. Only a video has one."""
    profile: bytes | None = None
    """An ICC colour profile."""
    patient: str | None = None
    """A hash that a patient's DICOM files share. A guess could match it, so never show it."""
    dicom: Any = None
    """The header, which may go only into another DICOM file."""

    def __repr__(self) -> str:
        return f"Images({self.count} × {self.shape} × {self.channels}, {self.dtype})"

    @property
    def colours(self) -> int:
        """Any channel after these is alpha."""
        return 1 if self.channels < 3 else 3

    @property
    def timing(self) -> Sequence[Fraction]:
        """The durations, for a format that cannot do without."""
        return self.durations or [_USUAL_DURATION] * self.count

    def frames(self) -> Iterator[NDArray]:
        """Height × width × channels, upright, with larger values brighter."""
        count = 0
        with decoding():
            for count, frame in enumerate(map(np.atleast_3d, self.decode()), 1):
                if frame.shape != (*self.shape, self.channels) or count > self.count:
                    raise ValueError(f"frame {count} is not as its header says")
                yield frame.astype(self.dtype, copy=False)
            if count < self.count:
                raise EOFError(f"it ends after {count} of {self.count} frames")

    @cached_property
    def levels(self) -> tuple[float, float]:
        """Black and white, for all frames alike.

        Beyond 8 bits, files seldom use their type's range or say how much of it they use. So these
        are the file's darkest and brightest values, which takes a pass over it.
        """
        if self.dtype == np.uint8:
            return 0, WHITE
        planes = (frame[..., : self.colours] for frame in self.frames())
        ends = np.array([(plane.min(), plane.max()) for plane in planes], np.float64)
        if not np.isfinite(ends).all():
            raise ArrayError("NaN or infinity, which have no brightness")
        return float(ends.min()), float(ends.max())

    def grey_frames(self) -> Iterator[NDArray[np.uint8]]:
        """Height × width in 8 bits. Colour becomes grey as in Pillow, and alpha is ignored."""
        black, white = self.levels
        for frame in self.frames():
            grey = frame[..., 0] if self.colours == 1 else frame[..., :3] @ (LUMA / 65536)
            yield ((grey - float(black)) * (WHITE / (white - black or 1)) + 0.5).astype(np.uint8)


def check_size(shape: Sequence[int], count: int) -> None:
    """Refuse `count` frames of height × width `shape`, if that is nothing or past a limit."""
    if min(*shape, count) < 1:
        raise ArrayError("it holds no image")
    if shape[0] * shape[1] > MAX_FRAME_PIXELS:
        raise ArrayError(
            f"over the limit of {MAX_FRAME_PIXELS:,} pixels", f"{shape[0] * shape[1]:,}"
        )
    if count > MAX_FRAMES:
        raise ArrayError(f"over the limit of {MAX_FRAMES:,} frames", f"{count:,}")


def seconds(value: Any, per_second: int = 1) -> Fraction:
    """A duration as the simple fraction that a decimal such as 0.033333333 stands for."""
    return (Fraction(float(value)) / per_second).limit_denominator(1_000_000)


def ticks(durations: Sequence[Fraction], tick: Fraction) -> Iterator[int]:
    """Each duration in whole ticks, rounded so that the errors do not add up."""
    used = 0
    for elapsed in accumulate(durations):
        count = max(1, round(elapsed / tick) - used)
        used += count
        yield count
