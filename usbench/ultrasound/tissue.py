"""Which pixels of a B-mode image show tissue, and not an overlay or the blank round the scan.

The rule is in whole numbers, so it gives the same mask on every machine. Lengths are in pixels.
"""

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

_CURVATURE = 100
"""In grey levels along a row. Speckle is too smooth sideways to reach it."""
_LEVEL_LINE, _UPRIGHT_LINE = (16, 49), (8, 21)
"""How much brighter than both its sides a ruled line is, and its least length. Tissue's own
bright lines lie level, so more is asked of a level one."""
_TOP_ROWS, _TOP_STEP = 8, (32, 49)
"""The same for a step between two of the top rows. It is the edge of the scan, which can hold over
half of an image's error. Lower down, it would be a fascia."""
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
    grey = image.astype(np.int16)
    edges = _ruled(grey, *_LEVEL_LINE) | _ruled(grey.T, *_UPRIGHT_LINE).T
    height, length = _TOP_STEP
    edges[1:_TOP_ROWS] |= _runs(np.abs(np.diff(grey[:_TOP_ROWS], axis=0)) >= height, length)
    edges[:, 1:-1] |= np.abs(np.diff(grey, 2)) > _CURVATURE
    reach = _OVERLAY_MARGIN + _GAP
    return ~_greatest(~_greatest(edges, reach, reach), _GAP, _GAP)


def blank(image: NDArray[np.uint8]) -> Mask:
    """Large, flat regions that touch the border, with a margin that covers the scan's edge."""
    flat = _greatest(image, _FLAT_REACH, _FLAT_REACH) == ~_greatest(
        ~image, _FLAT_REACH, _FLAT_REACH
    )
    least = _BLANK_SHARE * image.size
    if np.count_nonzero(flat) < least:
        return np.zeros_like(flat)
    from scipy.ndimage import label

    regions, count = label(flat)
    at_border = np.zeros(count + 1, bool)
    at_border[np.concatenate([regions[0], regions[-1], regions[:, 0], regions[:, -1]])] = True
    numbers = regions[flat]
    flat[flat] = (at_border & (np.bincount(numbers) >= least))[numbers]
    return _greatest(flat, _BLANK_MARGIN, _BLANK_MARGIN)


def _ruled(grey: NDArray[np.int16], contrast: int, length: int) -> Mask:
    """Runs along a row of pixels that are each brighter than those above and below."""
    ridge = np.zeros_like(grey, bool)
    ridge[1:-1] = grey[1:-1] - np.maximum(grey[:-2], grey[2:]) >= contrast
    return _runs(ridge, length)


def _runs(marked: Mask, length: int) -> Mask:
    """Those of the `marked` pixels that lie in a run along a row of at least this odd `length`."""
    middles = ~_greatest(~marked, 0, length // 2, outside=True)
    return _greatest(middles, 0, length // 2)


def _greatest(values: NDArray, rows: int, columns: int, outside: bool = False) -> NDArray:
    """The maximum within so many rows and columns. Doubling is ten times as fast as SciPy."""
    if not (outside or values.any()):
        return values
    height, width = values.shape
    padded = np.full_like(values, outside, shape=(height + 2 * rows, width + 2 * columns))
    padded[rows : rows + height, columns : columns + width] = values
    for reach in (rows, columns):
        covered = 1
        while step := min(covered, 2 * reach + 1 - covered):
            padded = np.maximum(padded[:-step], padded[step:])
            covered += step
        padded = padded.T
    return padded
