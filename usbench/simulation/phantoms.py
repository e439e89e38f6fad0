"""The benchmark's phantoms. Each is a function of its random stream alone."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray
from PIL import Image

from usbench.simulation.calibration import point_peak
from usbench.simulation.scatterers import Scatterers
from usbench.ultrasound.geometry import Cyst, Pair, Point

OUTLINE_FOLDER = Path(__file__).with_name("outlines")
PHOTOGRAPHS = {
    "training": ("camera", "coffee", "grass", "cell", "retina", "brick"),
    "evaluation": ("chelsea", "gravel", "microaneurysms"),
}

SPECKLE_SCATTERERS = 300_000
VOLUME = ((-19e-3, -2e-3, 5e-3), (19e-3, 2e-3, 55e-3))

# Recorded cysts and their backgrounds stay inside these limits, where the gain follows depth.
_IMAGED_X = 14e-3
_IMAGED_Z = (7e-3, 53e-3)
# A background is plain speckle this far past its rim, since the beam is about 1 mm wide.
CLEARANCE = 1.5e-3

_ROW_DEPTHS = np.linspace(8e-3, 52e-3, 12)
# Far enough apart that the skirt of a bright point does not hide a faint neighbour.
_COLUMNS = np.linspace(-11.4e-3, 11.4e-3, 4)
_PAIR_SPACINGS = np.geomspace(0.42e-3, 0.21e-3, len(_COLUMNS))


@dataclass(frozen=True, eq=False)
class Phantom:
    """Scatterers, and where the metrics should look."""

    scatterers: Scatterers
    cysts: tuple[Cyst, ...] = ()
    points: tuple[Point, ...] = ()
    pairs: tuple[Pair, ...] = ()


def uniform_phantom(stream: RandomState, count: int = SPECKLE_SCATTERERS) -> Phantom:
    """Plain speckle: uniform positions and Rayleigh amplitudes."""
    low, high = np.array(VOLUME)
    positions = low + (high - low) * stream.random_sample((count, 3))
    return Phantom(Scatterers(positions, stream.rayleigh(size=count)))


def speckle_phantom(stream: RandomState, photographs: Literal["training", "evaluation"]) -> Phantom:
    """Regions outlined by a photograph, one or two recorded dark cysts, and a few other discs."""
    speckle = uniform_phantom(stream).scatterers
    x, _, z = np.ascontiguousarray(speckle.positions.T)
    names = PHOTOGRAPHS[photographs]
    regions = _place_outlines(stream, _outlines(names[stream.randint(len(names))]), x, z)
    region_factors = np.array([_contrast(stream) for _ in range(256)])
    region_factors[0] = 1

    cysts = _place_cysts(stream, x, z, is_plain=region_factors[regions] == 1)
    # Whole regions give way to a background, because a round hole would show where it is.
    for cyst in cysts:
        region_factors[regions[_in_background(x, z, cyst)]] = 1
    factors = region_factors[regions]

    for _ in range(stream.randint(4)):
        disc = stream.uniform((-_IMAGED_X, _IMAGED_Z[0], 1e-3), (_IMAGED_X, _IMAGED_Z[1], 4e-3))
        if not any(_touches(cyst, *disc) for cyst in cysts):
            factors[_in_disc(x, z, *disc)] = _contrast(stream)
    for cyst in cysts:
        factors[_in_disc(x, z, cyst.x, cyst.z, cyst.radius)] = _contrast(stream, dark=True)
    return Phantom(Scatterers(speckle.positions, speckle.amplitudes * factors), cysts=cysts)


def resolution_phantom(stream: RandomState) -> Phantom:
    """Alternate rows of points and of axial pairs, with peaks 0 to 30 dB above speckle's RMS."""
    points, pairs = [], []
    for row, depth in enumerate(_ROW_DEPTHS, start=stream.randint(2)):
        x = (_COLUMNS + stream.uniform(-0.3e-3, 0.3e-3, len(_COLUMNS))).tolist()
        z = (depth + stream.uniform(-0.4e-3, 0.4e-3, len(_COLUMNS))).tolist()
        if row % 2:
            spacings = _PAIR_SPACINGS * stream.uniform(0.88, 1.12, len(_COLUMNS))
            pairs += list(map(Pair, x, z, spacings[:: stream.choice((1, -1))].tolist()))
        else:
            points += list(map(Point, x, z))
    positions = np.array(
        [(x, 0, z) for x, z in points]
        + [(x, 0, z + side * spacing / 2) for x, z, spacing in pairs for side in (-1, 1)]
    )
    decibels = np.concatenate([_levels(stream, len(points)), _levels(stream, len(pairs)).repeat(2)])
    amplitudes = 10 ** (decibels / 20) / point_peak(positions[:, 2])
    return Phantom(Scatterers(positions, amplitudes), points=tuple(points), pairs=tuple(pairs))


def _levels(stream: RandomState, count: int) -> NDArray:
    """Every phantom has the same levels in its own order, so scores vary less between them."""
    return stream.permutation(np.linspace(0, 30, count))


def _contrast(stream: RandomState, dark: bool = False) -> float:
    """What a region's amplitudes are multiplied by: anechoic, hypoechoic or hyperechoic."""
    low, high = ((0, 0), (0.07, 0.5), (2, 8))[stream.randint(2 if dark else 3)]
    return stream.uniform(low, high)


@cache
def _outlines(name: str) -> NDArray[np.uint8]:
    with Image.open(OUTLINE_FOLDER / f"{name}.png") as picture:
        return np.asarray(picture)


def _place_outlines(stream: RandomState, outlines: NDArray, x: NDArray, z: NDArray) -> NDArray:
    """The region at each (x, z) when the picture, mirrored at its edges, is laid on at random."""
    side = len(outlines)
    pixels_per_metre = side / stream.uniform(50e-3, 110e-3)
    angle = stream.uniform(0, 2 * np.pi)
    cos, sin = pixels_per_metre * np.cos(angle), pixels_per_metre * np.sin(angle)
    mirrored = np.concatenate([np.arange(side), np.arange(side)[::-1]])
    rows, columns = (
        mirrored.take(np.floor(along + stream.uniform(0, 2 * side)).astype(np.intp), mode="wrap")
        for along in (cos * z - sin * x, sin * z + cos * x)
    )
    return outlines[rows, columns]


def _place_cysts(
    stream: RandomState, x: NDArray, z: NDArray, is_plain: NDArray
) -> tuple[Cyst, ...]:
    """One cyst anywhere, or one in each half of the depth, where they disturb the regions least."""
    edges = np.linspace(*_IMAGED_Z, stream.randint(2, 4))
    # A few thousand scatterers are enough to compare places.
    x, z = (values[:5000][~is_plain[:5000]] for values in (x, z))
    cysts = []
    for top, bottom in pairwise(edges):
        radius = stream.uniform(2.5e-3, 4.5e-3)
        candidates = [_random_cyst(stream, radius, top, bottom) for _ in range(24)]
        cysts.append(min(candidates, key=lambda cyst: _in_background(x, z, cyst).sum()))
    return tuple(cysts)


def _random_cyst(stream: RandomState, radius: float, top: float, bottom: float) -> Cyst:
    z = stream.uniform(top + radius + CLEARANCE / 2, bottom - radius - CLEARANCE / 2)
    limit, gap = _IMAGED_X - radius, 2 * radius + CLEARANCE
    left, right = sorted(stream.uniform(-limit, limit - gap, 2).tolist())
    x, background_x = (left, right + gap)[:: stream.choice((1, -1))]
    return Cyst(x, z, radius, background_x)


def _in_disc(x: NDArray, z: NDArray, centre_x: float, centre_z: float, radius: float) -> NDArray:
    return (x - centre_x) ** 2 + (z - centre_z) ** 2 <= radius**2


def _in_background(x: NDArray, z: NDArray, cyst: Cyst) -> NDArray:
    return _in_disc(x, z, cyst.background_x, cyst.z, cyst.radius + CLEARANCE)


def _touches(cyst: Cyst, x: float, z: float, radius: float) -> bool:
    nearest = min(np.hypot(x - centre, z - cyst.z) for centre in (cyst.x, cyst.background_x))
    return nearest < radius + cyst.radius + CLEARANCE
