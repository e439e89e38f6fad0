"""What the zoom tasks share: their degradation, metrics, columns and training patches."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from usbench.plumbing.settings import Fraction, Settings
from usbench.tasks.targets import Condition, Details
from usbench.tasks.task import Column, Metric
from usbench.ultrasound.geometry import Shape
from usbench.ultrasound.grey import WHITE

_PROBES = 2048
"""Pixels from which one is drawn for a patch. Weighing them all would take longer than a step."""


@dataclass(frozen=True)
class Zoom(Condition):
    """LIIF's protocol: crop to a whole number of input pixels, then shrink with antialiasing."""

    scale: float
    noise: float = 0
    """Standard deviation, in grey levels, of Gaussian noise added to the input."""

    @property
    def name(self) -> str:
        return f"x{self.scale:g}" + (f"-noise{self.noise:g}" if self.noise else "")

    @property
    def ranked(self) -> bool:
        return not self.noise

    @property
    def description(self) -> str:
        noise = f", plus Gaussian noise of {self.noise:g} grey levels" if self.noise else ""
        return f"shrunk {self.scale:g} times by Pillow's bicubic filter{noise}"

    @property
    def sweep(self) -> tuple[str, float] | None:
        return ("scale", self.scale) if self.ranked else None

    def input_shape(self, shape: Shape) -> Shape:
        height, width = (math.floor(side / self.scale + 1e-9) for side in shape)
        return height, width

    def output_shape(self, shape: Shape) -> Shape:
        height, width = (round(side * self.scale) for side in self.input_shape(shape))
        return height, width

    def pair(self, target: NDArray, random: np.random.RandomState) -> tuple[NDArray, NDArray]:
        height, width = self.output_shape(target.shape)
        crop = target[:height, :width]
        return self.degrade(crop, self.input_shape(target.shape), random), crop

    def degrade(self, crop: NDArray, shape: Shape, random: np.random.RandomState) -> NDArray:
        small = np.asarray(Image.fromarray(crop).resize(shape[::-1], Image.Resampling.BICUBIC))
        if not self.noise:
            return small
        noisy = small + self.noise * random.standard_normal(shape)
        return noisy.round().clip(0, WHITE).astype(np.uint8)

    def details(self, shape: Shape) -> Details:
        height, width = self.output_shape(shape)
        return {"scale": self.scale, "height": height, "width": width}


class ZoomPatches(Settings, frozen=True):
    """The options of `training_pairs` on a zoom task."""

    patch: int = 48
    """The side of the input."""
    scale: float | tuple[float, float] = (1, 4)
    """One scale, or a range to draw from."""
    queries: int | None = None
    """Give this many random target pixels and their `coordinates`, not the whole target."""
    noise: float = 0
    augment: bool = True
    """Flip and transpose at random."""
    upright: Fraction = 0
    """The share of patches that `augment` leaves as they are."""
    focus: Fraction = 0
    """The share of patches that are placed on fine detail, where most of the error is."""

    def __post_init__(self) -> None:
        low, high = self.scales
        if self.patch < 1 or not 1 <= low <= high:
            raise ValueError("patch must be at least 1, and scales at least 1 and in rising order")
        if self.queries is not None and not 1 <= self.queries <= round(self.patch * low) ** 2:
            raise ValueError(
                f"a patch of {self.patch} at scale {low:g} has no {self.queries} pixels to query"
            )

    @property
    def scales(self) -> tuple[float, float]:
        return (self.scale, self.scale) if isinstance(self.scale, int | float) else self.scale

    def __call__(
        self, target: NDArray, random: np.random.RandomState, shared: np.random.RandomState
    ) -> dict[str, Any] | None:
        # Whole targets stack into a batch only if they share a scale.
        scale = (random if self.queries else shared).uniform(*self.scales)
        side = round(self.patch * scale)
        if side > min(target.shape):
            return None
        room = np.subtract(target.shape, side)
        if self.focus and random.uniform() < self.focus:
            top, left = (_detailed_pixel(target, random) - random.randint(side, size=2)).clip(
                0, room
            )
        else:
            top, left = (random.randint(most + 1) for most in room)
        crop = target[top : top + side, left : left + side]
        if self.augment and not (self.upright and random.uniform() < self.upright):
            rows, columns, transpose = random.choice((-1, 1), 3)
            crop = (crop.T if transpose < 0 else crop)[::rows, ::columns]
        small = Zoom(scale, self.noise).degrade(crop, (self.patch, self.patch), random)
        pair = {"input": small[None].astype(np.float32), "scale": np.float32(side / self.patch)}
        if not self.queries:
            return pair | {"target": crop[None].astype(np.float32)}
        pixels = np.divmod(random.choice(side * side, self.queries, replace=False), side)
        centres = (2 * np.stack(pixels, axis=-1) + 1) / side - 1
        return pair | {
            "target": crop[pixels].astype(np.float32),
            "coordinates": centres.astype(np.float32),
        }


def _detailed_pixel(target: NDArray, random: np.random.RandomState) -> NDArray:
    """Drawn in proportion to the squared curvature along its row, in which speckle is smooth."""
    rows, columns = (random.randint(extent, size=_PROBES) for extent in target.shape)
    beside = (columns + np.array([[-1], [0], [1]])).clip(0, target.shape[1] - 1)
    totals = np.cumsum(np.square([1, -2, 1] @ target[rows, beside]))
    drawn = totals.searchsorted(random.uniform(0, totals[-1]))
    return np.array([rows[drawn], columns[drawn]])


def measure(prediction: NDArray, target: NDArray, details: Details) -> dict[str, float]:
    # Importing numba takes longer than listing the tasks may.
    from usbench.metrics.image import psnr, ssim

    prediction, target = prediction.clip(0, WHITE), target.astype(np.float32)
    return {"psnr": psnr(prediction, target, WHITE), "ssim": ssim(prediction, target, WHITE)}


METRICS = (
    Metric("psnr", "peak signal-to-noise ratio; peak 255, no border cut", 2, "dB"),
    Metric("ssim", "structural similarity over 11 × 11 Gaussian windows", 4),
)
COLUMNS = {
    "scale": Column("float64", "the zoom factor"),
    "height": Column("int32", "rows of the target, and of a prediction"),
    "width": Column("int32", "columns of the target, and of a prediction"),
}
SCALES = tuple(map(Zoom, (1.2, 1.4, 1.6, 1.7, 1.8, 1.9, 2, 3, 4, 6, 8, 10)))
CONDITIONS = (*SCALES, Zoom(2, noise=5))
SPLITS = {
    "train": (Zoom(2),),
    "validation": CONDITIONS,
    "test": CONDITIONS,
    "lite": tuple(map(Zoom, (1.6, 2, 3, 4, 8))),
}
RANGES = {
    "up to x4": tuple(zoom.name for zoom in SCALES if zoom.scale <= 4),
    "beyond x4": tuple(zoom.name for zoom in SCALES if zoom.scale > 4),
}
PAPER = (
    "Hu, Che, Li and Yang. Residual Dense Swin Transformer for Continuous Depth-Independent "
    "Ultrasound Imaging."
)
