"""The pixels that give an overlay away: sharp sideways edges and ruled lines.

Contrasts are in grey levels, and lengths in pixels.
"""

import numba
import numpy as np
from numpy.typing import NDArray

_CURVATURE = 100
"""Along a row. Speckle is too smooth sideways to reach it."""
_LEVEL_CONTRAST, _LEVEL_LENGTH = 16, 49
_UPRIGHT_CONTRAST, _UPRIGHT_LENGTH = 8, 21
"""How much brighter than both its sides a ruled line is, and its least length. Tissue's own
bright lines lie level, so more is asked of a level one."""
_TOP_ROWS, _TOP_STEP = 8, 32
"""A level step between two of the top rows is the edge of the scan, which can hold over half of an
image's error. Lower down, it would be a fascia."""


@numba.njit(nogil=True, cache=True)
def marks(image: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """True at those pixels of a C-contiguous, 8-bit grey image."""
    height, width = image.shape
    marked = np.zeros((height, width), np.bool_)
    level = np.zeros(width, np.bool_)
    upright = np.zeros(width, np.int32)  # the length of the line that ends at this row
    for row in range(height):
        here, found = image[row], marked[row]
        for i in range(width - 2):
            left, middle, right = np.int16(here[i]), np.int16(here[i + 1]), np.int16(here[i + 2])
            found[i + 1] = abs(left - 2 * middle + right) > _CURVATURE
            brighter = middle - max(left, right) >= _UPRIGHT_CONTRAST
            upright[i + 1] = (upright[i + 1] + 1) * brighter
        if np.count_nonzero(upright >= _UPRIGHT_LENGTH):
            for column in np.flatnonzero(upright >= _UPRIGHT_LENGTH):
                marked[row + 1 - _UPRIGHT_LENGTH : row + 1, column] = True
        if 0 < row < height - 1:
            above, below = image[row - 1], image[row + 1]
            for i in range(width):
                level[i] = np.int16(here[i]) - np.int16(max(above[i], below[i])) >= _LEVEL_CONTRAST
            _mark_runs(level, found)
        if 0 < row < _TOP_ROWS:
            _mark_runs(np.abs(here.astype(np.int16) - image[row - 1]) >= _TOP_STEP, found)
    return marked


@numba.njit(nogil=True, cache=True)
def _mark_runs(level: NDArray[np.bool_], found: NDArray[np.bool_]) -> None:
    if np.count_nonzero(level) < _LEVEL_LENGTH:
        return
    length = 0
    for i in range(len(level)):
        length = (length + 1) * level[i]
        if length >= _LEVEL_LENGTH:
            found[i + 1 - _LEVEL_LENGTH : i + 1] = True
