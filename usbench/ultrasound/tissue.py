"""Which pixels of a B-mode image show tissue, and not an overlay or the blank round the scan.

The rule is in whole numbers, so it gives the same mask on every machine. Lengths are in pixels.
"""

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

_OVERLAY_MARGIN = 8
_GAP = 12
"""Gaps of twice this between overlays are closed, which covers the inside of a pictogram."""
_FLAT_REACH = 4
_BLANK_SHARE = 0.01
_BLANK_MARGIN = 12
_LEAST_TISSUE = 0.1


def tissue(image: NDArray[np.uint8]) -> Mask:
    """True where an 8-bit grey image shows tissue. If it shows almost none, true everywhere."""
    mask = ~(overlays(image) | blank(image))
    return mask if np.count_nonzero(mask) >= _LEAST_TISSUE * mask.size else everywhere(image)


def everywhere(image: NDArray) -> Mask:
    return np.ones(image.shape, bool)


def overlays(image: NDArray[np.uint8]) -> Mask:
    """Text, logos, callipers, boxes, pictograms and the scan's top edge, with a margin."""
    # Importing numba takes longer than listing the tasks may.
    from usbench.ultrasound.marks import marks

    edges = marks(np.require(image, np.uint8, ("C", "W")))
    reach = _OVERLAY_MARGIN + _GAP
    return ~_greatest(~_greatest(edges, reach), _GAP)


def blank(image: NDArray[np.uint8]) -> Mask:
    """Large, flat regions that touch the border, with a margin that covers the scan's edge."""
    flat = _greatest(image, _FLAT_REACH) == ~_greatest(~image, _FLAT_REACH)
    least = _BLANK_SHARE * image.size
    if np.count_nonzero(flat) < least:
        return np.zeros_like(flat)
    from scipy.ndimage import label

    regions, count = label(flat)
    at_border = np.zeros(count + 1, bool)
    at_border[np.concatenate([regions[0], regions[-1], regions[:, 0], regions[:, -1]])] = True
    numbers = regions[flat]
    flat[flat] = (at_border & (np.bincount(numbers) >= least))[numbers]
    return _greatest(flat, _BLANK_MARGIN)


def _greatest(values: NDArray, reach: int) -> NDArray:
    """The maximum within `reach` rows and columns. Doubling is ten times as fast as SciPy."""
    if not values.any():
        return values
    height, width = values.shape
    padded = np.zeros_like(values, shape=(height + 2 * reach, width + 2 * reach))
    padded[reach:-reach, reach:-reach] = values
    for _axis in range(2):
        covered = 1
        while step := min(covered, 2 * reach + 1 - covered):
            padded = np.maximum(padded[:-step], padded[step:])
            covered += step
        padded = padded.T
    return padded
