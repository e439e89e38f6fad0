"""Enlarging an image or a loop with a grey model, keeping its colour and depth."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from usbench.enhancing.comparison import draw_comparison
from usbench.formats.arrays import ArrayError
from usbench.formats.images.frames import Images
from usbench.formats.images.writing import resized, write_images
from usbench.formats.opening import open_images
from usbench.methods import Model
from usbench.plumbing.progress import progress
from usbench.tasks.zoom import Blind
from usbench.ultrasound.geometry import Shape
from usbench.ultrasound.grey import LUMA, WHITE

MAX_OUTPUT_PIXELS = 1_200_000_000
"""Enough for 4000 × 3000 at ×10."""

_COMPARED_SIDE = 900
_LUMA = (LUMA / 65536).astype(np.float32)


@dataclass(frozen=True)
class ImageEnhancer:
    model: Model
    scale: float
    method: str = ""
    """The model's name, for a DICOM header."""

    def __call__(self, source: Path, suffix: str, out: BinaryIO, picture: BinaryIO | None) -> None:
        images = open_images(source)
        shape = round(images.shape[0] * self.scale), round(images.shape[1] * self.scale)
        if shape[0] * shape[1] > MAX_OUTPUT_PIXELS:
            raise ArrayError(
                f"at ×{self.scale:g} it would pass the limit of {MAX_OUTPUT_PIXELS:,} pixels"
            )

        def frames() -> Iterator[NDArray]:
            label, still = f"Enhancing {source.name}", images.count == 1
            counted = progress(images.frames(), label, images.count, "frame", quiet=still)
            for index, frame in enumerate(counted):
                enlarged = self.enlarge(frame, shape, images.levels)
                if picture and index == 0:
                    draw_comparison(picture, *_centres(images, frame, enlarged))
                yield enlarged

        how = f"Enlarged x{self.scale:g} by usbench with {self.method}"
        write_images(out, suffix, resized(images, shape, how), frames())

    def enlarge(
        self, pixels: NDArray, shape: Shape, levels: tuple[float, float] = (0, WHITE)
    ) -> NDArray:
        """Both are height × width × channels. The model sees brightness; the rest is bicubic.

        The model sees `levels`, which are black and white, as 0 and 255.
        """
        planes = np.ascontiguousarray(pixels.transpose(2, 0, 1), np.float32)
        colours = 1 if len(planes) < 3 else 3
        luma = planes[0].copy() if colours == 1 else np.einsum("c,chw->hw", _LUMA, planes[:3])
        black, white = levels
        step = (white - black or WHITE) / WHITE
        # Nobody knows how a user's image was made.
        sharp = self.model((luma - black) / step, shape=shape, condition=Blind(self.scale).name)
        sharp = np.asarray(sharp, np.float32)
        if levels != (0, WHITE):
            sharp = sharp * step + black
        # Half floats are not a type that compiled code takes.
        wide = np.float32 if pixels.dtype == np.float16 else pixels.dtype
        enlarged = np.empty((*shape, len(planes)), wide)
        if len(planes) == 1:
            _round_into(enlarged[..., 0], sharp, levels)
        else:
            from usbench.enhancing.colour import add_colour

            limits = np.array([levels] * len(planes), np.float32)
            limits[colours:] = 0, 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
            planes[:colours] -= luma
            add_colour(np.ascontiguousarray(sharp), planes, limits, enlarged)
        return enlarged.astype(pixels.dtype, copy=False)


def _round_into(out: NDArray, values: NDArray, levels: tuple[float, float]) -> None:
    """In strips, so that the model's is the only plane of floats."""
    exact = np.float64 if out.itemsize > 2 else np.float32
    for start in range(0, len(out), 64):
        strip = values[start : start + 64].astype(exact, copy=False).clip(*levels)
        out[start : start + 64] = strip if out.dtype.kind == "f" else np.rint(strip, out=strip)


def _centres(images: Images, pixels: NDArray, enlarged: NDArray) -> list[NDArray]:
    """The same output pixels of both, from 0 to 1, with the input's repeated."""
    places, origins = [], []
    for length, out_length in zip(pixels.shape[:2], enlarged.shape[:2], strict=True):
        count = min(out_length, _COMPARED_SIDE)
        places.append(np.arange(count) + (out_length - count) // 2)
        origins.append(((places[-1] + 0.5) * length / out_length).astype(int))
    black, white = images.levels
    both = pixels[np.ix_(*origins)], enlarged[np.ix_(*places)]
    return [(each[..., : images.colours] - float(black)) / (white - black or 1) for each in both]
