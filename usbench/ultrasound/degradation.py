"""The ways in which a small image may have been made from a large one, when nobody says which.

Each gives the same pixels on every machine, which neither torch's resizing nor a JPEG codec does.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from usbench.ultrasound.geometry import Shape
from usbench.ultrasound.grey import WHITE

_BLOCK = 8
_JPEG_STEPS = np.array(
    [
        [16, 11, 10, 16, 24, 40, 51, 61],
        [12, 12, 14, 19, 26, 58, 60, 55],
        [14, 13, 16, 24, 40, 57, 69, 56],
        [14, 17, 22, 29, 51, 87, 80, 62],
        [18, 22, 37, 56, 68, 109, 103, 77],
        [24, 35, 55, 64, 81, 104, 113, 92],
        [49, 64, 78, 87, 103, 121, 120, 101],
        [72, 92, 95, 98, 112, 100, 103, 99],
    ]
)
"""The JPEG standard's luminance table, which is quality 50."""


def _cosine_transform() -> NDArray:
    """Rounded to 15 binary places, so that its products are exact in any order of summation."""
    frequency, place = np.mgrid[:_BLOCK, :_BLOCK]
    waves = np.cos(np.pi * frequency * (place + 0.5) / _BLOCK)
    return np.round(waves / np.linalg.norm(waves, axis=1, keepdims=True) * 2**15) / 2**15


_DCT = _cosine_transform()


def _antialiased(kernel: Image.Resampling, image: NDArray, shape: Shape) -> NDArray:
    return np.asarray(Image.fromarray(image).resize(shape[::-1], kernel))


def _sampled(weight: Callable[[NDArray], NDArray], image: NDArray, shape: Shape) -> NDArray:
    """Interpolated at the centres of the new pixels, as OpenCV and torch do by default."""
    values = image
    for count in shape:
        centres = (np.arange(count) + 0.5) * (len(values) / count) - 0.5
        taps = np.floor(centres).astype(int) + np.arange(-1, 3)[:, None]
        weights = weight(np.abs(centres - taps))[..., None]
        values = np.add.reduce(weights * values[taps.clip(0, len(values) - 1)]).T
    return values


def _cubic(distance: NDArray) -> NDArray:
    """Keys' kernel with a = −0.75."""
    near = (1.25 * distance - 2.25) * distance * distance + 1
    far = -0.75 * (((distance - 5) * distance + 8) * distance - 4)
    return np.where(distance <= 1, near, far)


def _linear(distance: NDArray) -> NDArray:
    return np.maximum(0, 1 - distance)


SHRINKS: dict[str, Callable[[NDArray, Shape], NDArray]] = {
    "bicubic": partial(_antialiased, Image.Resampling.BICUBIC),
    "box": partial(_antialiased, Image.Resampling.BOX),
    "bilinear": partial(_antialiased, Image.Resampling.BILINEAR),
    "lanczos": partial(_antialiased, Image.Resampling.LANCZOS),
    "cubic-sampled": partial(_sampled, _cubic),
    "linear-sampled": partial(_sampled, _linear),
}


def _as_grey(values: NDArray) -> NDArray[np.uint8]:
    return values.round().clip(0, WHITE).astype(np.uint8, order="C")


def jpeg(image: NDArray[np.uint8], quality: int) -> NDArray[np.uint8]:
    """What JPEG's quantisation leaves of a grey image, at a `quality` from 50 to 100."""
    steps = np.maximum(1, (_JPEG_STEPS * (200 - 2 * quality) + 50) // 100)
    padded = np.pad(image, [(0, -side % _BLOCK) for side in image.shape], "edge") - 128.0
    blocks = padded.reshape(len(padded) // _BLOCK, _BLOCK, -1, _BLOCK).swapaxes(1, 2)
    levels = _DCT @ blocks @ _DCT.T / steps
    kept = np.trunc(levels + np.copysign(0.5, levels)) * steps
    restored = (_DCT.T @ kept @ _DCT).swapaxes(1, 2).reshape(padded.shape) + 128
    return _as_grey(restored[: image.shape[0], : image.shape[1]])


@dataclass(frozen=True)
class Degradation:
    """A shrink, then noise, rounding and JPEG."""

    shrink: str = "bicubic"
    noise: float = 0
    """Standard deviation, in grey levels."""
    quality: int | None = None

    @classmethod
    def drawn(cls, random: np.random.RandomState) -> Degradation:
        """One of those that the blind conditions draw from."""
        shrink = list(SHRINKS)[random.randint(len(SHRINKS))]
        noise = random.uniform(1, 5) if random.uniform() < 0.5 else 0
        quality = random.randint(70, 96) if random.uniform() < 0.5 else None
        return cls(shrink, noise, quality)

    def __call__(
        self, image: NDArray[np.uint8], shape: Shape, random: np.random.RandomState
    ) -> NDArray[np.uint8]:
        """An 8-bit grey `image` made into one of `shape`. `random` draws the noise."""
        small = SHRINKS[self.shrink](image, shape)
        if self.noise:
            small = small + self.noise * random.standard_normal(shape)
        return jpeg(_as_grey(small), self.quality) if self.quality else _as_grey(small)
