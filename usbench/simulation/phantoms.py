"""Phantoms. Each is a function of its random stream and its scan, by default the benchmark's."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray
from PIL import Image

from usbench.simulation.scan import Scan
from usbench.simulation.scatterers import Scatterers
from usbench.simulation.speckle import speckle_of
from usbench.simulation.stages import BENCHMARK_STAGE, Stage, stage_of
from usbench.ultrasound.geometry import Cyst, Pair, Point

OUTLINE_FOLDER = Path(__file__).with_name("outlines")
PHOTOGRAPHS = {
    "training": ("camera", "coffee", "grass", "cell", "retina", "brick"),
    "evaluation": ("chelsea", "gravel", "microaneurysms"),
}

# A background is plain speckle this far past its rim, since the beam is about 1 mm wide.
CLEARANCE = 1.5e-3

_ROWS = 12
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


def uniform_phantom(
    stream: RandomState, count: int | None = None, scan: Scan | None = None
) -> Phantom:
    """Plain speckle in the field of `scan`: `count` scatterers, or enough to develop it."""
    stage = stage_of(scan)
    count = stage.scatterers if count is None else count
    low, high = np.array(stage.volume)
    fractions = stream.random_sample((count, 3))
    positions = low + (high - low) * fractions
    if scan is None or stage is BENCHMARK_STAGE:
        return Phantom(Scatterers(positions, stream.rayleigh(size=count)))
    positions[:, 2], strengths = speckle_of(scan).scatter(fractions[:, 2])
    # Equal strengths develop speckle with half as many, and a mean of 0 gives edges no echo.
    return Phantom(Scatterers(positions, strengths * stream.choice((-1, 1), count)))


def speckle_phantom(
    stream: RandomState, photographs: Literal["training", "evaluation"], scan: Scan | None = None
) -> Phantom:
    """Regions outlined by a photograph, one or two recorded dark cysts, and a few other discs.

    `photographs` names the set that the outlines come from. The phantom fills the field of `scan`.
    """
    speckle, stage = uniform_phantom(stream, scan=scan).scatterers, stage_of(scan)
    clearance = CLEARANCE * stage.size
    x, _, z = np.ascontiguousarray(speckle.positions.T)
    names = PHOTOGRAPHS[photographs]
    outlines = _outlines(names[stream.randint(len(names))])
    regions = _place_outlines(stream, outlines, x / stage.size, z / stage.size)
    region_factors = np.array([_contrast(stream) for _ in range(256)])
    region_factors[0] = 1

    cysts = _place_cysts(stream, stage, x, z, is_plain=region_factors[regions] == 1)
    # Whole regions give way to a background, because a round hole would show where it is.
    for cyst in cysts:
        region_factors[regions[_in_background(x, z, cyst, clearance)]] = 1
    factors = region_factors[regions]

    (left, right), (top, bottom) = stage.imaged_sides, stage.imaged_depths
    for _ in range(stream.randint(4)):
        disc = stream.uniform((left, top, 1e-3 * stage.size), (right, bottom, 4e-3 * stage.size))
        if not any(_touches(cyst, clearance, *disc) for cyst in cysts):
            factors[_in_disc(x, z, *disc)] = _contrast(stream)
    for cyst in cysts:
        factors[_in_disc(x, z, cyst.x, cyst.z, cyst.radius)] = _contrast(stream, dark=True)
    return Phantom(Scatterers(speckle.positions, speckle.amplitudes * factors), cysts=cysts)


def resolution_phantom(stream: RandomState, scan: Scan | None = None) -> Phantom:
    """Alternate rows of points and of axial pairs, with peaks 0 to 30 dB above speckle's RMS.

    They fill the field of `scan`.
    """
    stage, points, pairs = stage_of(scan), [], []
    (top, bottom), size = stage.imaged_depths, stage.size
    stretch = np.ptp(stage.imaged_sides) / np.ptp(BENCHMARK_STAGE.imaged_sides)
    columns = np.mean(stage.imaged_sides) + stretch * _COLUMNS
    rows = np.linspace(top + 1e-3 * size, bottom - 1e-3 * size, _ROWS)
    for row, depth in enumerate(rows, start=stream.randint(2)):
        x = (columns + size * stream.uniform(-0.3e-3, 0.3e-3, len(columns))).tolist()
        z = (depth + size * stream.uniform(-0.4e-3, 0.4e-3, len(columns))).tolist()
        if row % 2:
            spacings = (
                stage.wavelengths * _PAIR_SPACINGS * stream.uniform(0.88, 1.12, len(_COLUMNS))
            )
            pairs += list(
                map(Pair, x, z, spacings[:: stream.choice((1, -1))].tolist(), strict=True)
            )
        else:
            points += list(map(Point, x, z, strict=True))
    positions = np.array(
        [(x, 0, z) for x, z in points]
        + [(x, 0, z + side * spacing / 2) for x, z, spacing in pairs for side in (-1, 1)]
    )
    decibels = np.concatenate([_levels(stream, len(points)), _levels(stream, len(pairs)).repeat(2)])
    amplitudes = 10 ** (decibels / 20) / stage.point_level(positions[:, 2])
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
    stream: RandomState, stage: Stage, x: NDArray, z: NDArray, is_plain: NDArray
) -> tuple[Cyst, ...]:
    """One cyst anywhere, or one in each half of the depth, where they disturb the regions least."""
    edges = np.linspace(*stage.imaged_depths, stream.randint(2, 4))
    clearance = CLEARANCE * stage.size
    # A few thousand scatterers are enough to compare places.
    x, z = (values[:5000][~is_plain[:5000]] for values in (x, z))
    cysts = []
    for top, bottom in pairwise(edges):
        radius = stage.size * stream.uniform(2.5e-3, 4.5e-3)
        candidates = [_random_cyst(stream, stage, radius, top, bottom) for _ in range(24)]
        cysts.append(min(candidates, key=lambda cyst: _in_background(x, z, cyst, clearance).sum()))
    return tuple(cysts)


def _random_cyst(
    stream: RandomState, stage: Stage, radius: float, top: float, bottom: float
) -> Cyst:
    clearance, (first, last) = CLEARANCE * stage.size, stage.imaged_sides
    z = stream.uniform(top + radius + clearance / 2, bottom - radius - clearance / 2)
    gap = 2 * radius + clearance
    left, right = sorted(stream.uniform(first + radius, last - radius - gap, 2).tolist())
    x, background_x = (left, right + gap)[:: stream.choice((1, -1))]
    return Cyst(x, z, radius, background_x)


def _in_disc(x: NDArray, z: NDArray, centre_x: float, centre_z: float, radius: float) -> NDArray:
    return (x - centre_x) ** 2 + (z - centre_z) ** 2 <= radius**2


def _in_background(x: NDArray, z: NDArray, cyst: Cyst, clearance: float) -> NDArray:
    return _in_disc(x, z, cyst.background_x, cyst.z, cyst.radius + clearance)


def _touches(cyst: Cyst, clearance: float, x: float, z: float, radius: float) -> bool:
    nearest = min(np.hypot(x - centre, z - cyst.z) for centre in (cyst.x, cyst.background_x))
    return nearest < radius + cyst.radius + clearance
