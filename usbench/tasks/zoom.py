"""What the zoom tasks share: their conditions, metrics and columns, under each protocol."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from usbench.signals import Signal
from usbench.tasks.targets import Condition, Details
from usbench.tasks.task import OVERALL, Column, EarlierProtocol, Metric, Ranges, Task
from usbench.tasks.zoom_patches import ZoomPatches
from usbench.ultrasound.degradation import Degradation
from usbench.ultrasound.geometry import Shape
from usbench.ultrasound.grey import WHITE
from usbench.ultrasound.tissue import Mask, tissue


@dataclass(frozen=True)
class Zoom(Condition):
    """LIIF's protocol: crop to a whole number of input pixels, then shrink with antialiasing."""

    scale: float
    noise: float = 0
    """Standard deviation, in grey levels, of Gaussian noise added to the input."""

    why_unranked = "it only shows what one known level of noise does to a method"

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

    @property
    def hardness(self) -> tuple[float, ...]:
        return self.scale, self.noise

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
        return Degradation(noise=self.noise)(crop, shape, random)

    def details(self, shape: Shape) -> Details:
        height, width = self.output_shape(shape)
        return {"scale": self.scale, "height": height, "width": width}


@dataclass(frozen=True)
class Blind(Zoom):
    """A zoom whose degradation is drawn for each row, and never told to the model."""

    since = 2
    draws = 24

    @property
    def name(self) -> str:
        return f"x{self.scale:g}-blind"

    @property
    def description(self) -> str:
        return (
            f"shrunk {self.scale:g} times by one of six filters; half get noise of 1 to 5 grey "
            "levels, and half JPEG at a quality from 70 to 95"
        )

    @property
    def sweep(self) -> None:
        return None

    @property
    def hardness(self) -> tuple[float, ...]:
        return self.scale, math.inf

    @property
    def twin(self) -> Zoom:
        return Zoom(self.scale)

    def degrade(self, crop: NDArray, shape: Shape, random: np.random.RandomState) -> NDArray:
        return Degradation.drawn(random)(crop, shape, random)


def measure(
    prediction: NDArray, target: NDArray, details: Details, mask: Callable[[NDArray], Mask] = tissue
) -> dict[str, float]:
    """PSNR and SSIM over the whole of an 8-bit `target`, and over its `mask`."""
    # Importing numba takes longer than listing the tasks may.
    from usbench.metrics.image import whole_and_masked

    whole, masked = whole_and_masked(prediction, target, mask(target), WHITE, (0.0, float(WHITE)))
    return whole._asdict() | {"tissue_psnr": masked.psnr, "tissue_ssim": masked.ssim}


METRICS = (
    Metric("psnr", "peak signal-to-noise ratio of the whole image; peak 255", 2, "dB"),
    Metric("ssim", "structural similarity over 11 × 11 Gaussian windows", 4),
)
TISSUE_METRICS = (
    Metric("tissue_psnr", "peak signal-to-noise ratio without overlays or blank areas", 2, "dB"),
    Metric("tissue_ssim", "structural similarity without overlays or blank areas", 4),
)
COLUMNS = {
    "scale": Column("float64", "the zoom factor"),
    "height": Column("int32", "rows of the target, and of a prediction"),
    "width": Column("int32", "columns of the target, and of a prediction"),
}
MAIN_SCALES = tuple(map(Zoom, (1.6, 2, 3, 4, 8)))
BLIND = (Blind(2), Blind(4))
SCALES = tuple(map(Zoom, (1.2, 1.4, 1.6, 1.7, 1.8, 1.9, 2, 3, 4, 6, 8, 10)))
CONDITIONS = (*SCALES, Zoom(2, noise=5))
SPLITS = {
    "train": (Zoom(2),),
    "validation": CONDITIONS,
    "test": CONDITIONS,
    "lite": MAIN_SCALES,
}
RANGES = {
    "up to x4": tuple(zoom.name for zoom in SCALES if zoom.scale <= 4),
    "beyond x4": tuple(zoom.name for zoom in SCALES if zoom.scale > 4),
}
SYNTHETIC_INPUTS = (
    "Inputs are shrunken copies of the targets, not scans at a lower resolution, so a gain here "
    "says nothing of diagnostic value."
)
PAPER = (
    "Hu, Che, Li and Yang. Residual Dense Swin Transformer for Continuous Depth-Independent "
    "Ultrasound Imaging."
)


def zoom_task(
    *,
    splits: Mapping[str, tuple[Zoom, ...]] = SPLITS,
    subsets: tuple[str, str] | None = None,
    ranges: Ranges = RANGES,
    mask: Callable[[NDArray], Mask] = tissue,
    had_protocol_1: bool = False,
    **declared: Any,
) -> Task:
    """A zoom task under today's protocol. `declared` is its name, about, fingerprint and targets.

    Each held-out split of `splits` gains the blind conditions of its scales, and `ranges` gains
    `overall` and `blind`. `subsets` names and describes the column of each target's subset.
    """
    return Task(
        **declared,
        protocol_version=2,
        signal=Signal.IMAGE,
        splits={
            split: (*known, *(c for c in BLIND if split != "train" and c.twin in known))
            for split, known in splits.items()
        },
        columns=COLUMNS | ({subsets[0]: Column("string", subsets[1])} if subsets else {}),
        subset_column=subsets[0] if subsets else None,
        metrics=(*TISSUE_METRICS, *METRICS),
        measure=partial(measure, mask=mask),
        mask=mask,
        ranges={
            OVERALL: tuple(zoom.name for zoom in MAIN_SCALES),
            "blind": tuple(zoom.name for zoom in BLIND),
            **ranges,
        },
        earlier=(EarlierProtocol(1, METRICS, ranges),) if had_protocol_1 else (),
        reference="bicubic",
        timed_condition="x2",
        sampler=ZoomPatches if "train" in splits else None,
    )
