"""Where a frame's samples lie, and the shapes in a phantom. In metres."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, int]


class Grid(NamedTuple):
    """The depth of each sample and the position of each line, in metres, evenly spaced."""

    depths: NDArray[np.float64]
    lines: NDArray[np.float64]


class Cyst(NamedTuple):
    """A disc, and a disc of plain speckle of the same depth and radius. In metres."""

    x: float
    z: float
    radius: float
    background_x: float


class Point(NamedTuple):
    x: float
    z: float


class Pair(NamedTuple):
    """Two equal points at depths `z ± spacing/2`."""

    x: float
    z: float
    spacing: float
