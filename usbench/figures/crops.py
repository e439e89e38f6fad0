"""The part of a picture that a figure enlarges."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, minimum_filter, uniform_filter

from usbench.figures.scenes import Extent, Scene
from usbench.plumbing.errors import UsbenchError

_SHARE = 0.25
"""Of a picture's shorter side."""
_LEAST_SIDE = 48
_TALLEST = 4


class Crop(NamedTuple):
    """In a picture's pixels, and in the units of its axes."""

    pixels: tuple[slice, slice]
    extent: Extent

    @property
    def box(self) -> tuple[float, float, float, float]:
        """Left, top, width and height."""
        left, right, bottom, top = self.extent
        return left, top, right - left, bottom - top

    @property
    def aspect(self) -> float:
        height, width = (part.stop - part.start for part in self.pixels)
        return height / width


def tissue_crop(scene: Scene) -> Crop:
    """The square of tissue with the most structure. Only the target decides, so no method gains."""
    picture = scene.picture(scene.target).astype(np.float32)
    side = min(max(round(_SHARE * min(picture.shape)), _LEAST_SIDE), *picture.shape)
    # Between the size of speckle and that of the crop, and best in the crop's middle.
    detail = gaussian_filter(picture, side / 40) - gaussian_filter(picture, side / 8)
    structure = gaussian_filter(detail**2, side / 4)
    tissue = uniform_filter(scene.tissue().astype(np.float64), side)
    fits = minimum_filter(np.ones(picture.shape, bool), side, mode="constant")
    allowed = fits & (tissue >= tissue[fits].max() - 1e-9)
    centre = np.unravel_index(np.where(allowed, structure, -np.inf).argmax(), picture.shape)
    top, left = (int(place) - side // 2 for place in centre)
    return _crop(scene.extent, picture, np.array([left, top, left + side, top + side]))


def given_crop(scene: Scene, box: Sequence[float], row_id: str) -> Crop:
    """`box` is the left, top, width and height, in the units of the scene's axes."""
    picture, whole = scene.picture(scene.target), scene.extent
    left, top, width, height = box
    origin, pixel = _raster(whole, picture)
    corners = np.rint((np.array([left, top, left + width, top + height]) - origin) / pixel)
    start, stop = corners[:2], corners[2:]
    if not ((start >= 0) & (start < stop) & (stop <= picture.shape[::-1])).all():
        raise UsbenchError(
            f"The crop is LEFT TOP WIDTH HEIGHT, and must lie within {row_id}: {whole.left:.4g} to "
            f"{whole.right:.4g} across, and {whole.top:.4g} to {whole.bottom:.4g} down."
        )
    crop = _crop(whole, picture, corners.astype(int))
    if crop.aspect > _TALLEST:
        raise UsbenchError(f"A crop can be at most {_TALLEST} times as high as it is wide.")
    return crop


def _raster(whole: Extent, picture: NDArray) -> tuple[NDArray, NDArray]:
    """The origin and the size of a pixel, each as left, top, right and bottom."""
    size = np.array([whole.right - whole.left, whole.bottom - whole.top]) / picture.shape[::-1]
    return np.tile([whole.left, whole.top], 2), np.tile(size, 2)


def _crop(whole: Extent, picture: NDArray, corners: NDArray) -> Crop:
    origin, pixel = _raster(whole, picture)
    left, top, right, bottom = (origin + corners * pixel).tolist()
    pixels = slice(corners[1], corners[3]), slice(corners[0], corners[2])
    return Crop(pixels, Extent(left, right, bottom, top))
