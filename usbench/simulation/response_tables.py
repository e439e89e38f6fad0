"""The fast engine's set-up: a low-rank table of the exact point response in each depth slab.

In a slab, the echo of a point at (x, y, z) on the line at x₀ is
Σₖ weightₖ(|y|, z) · kernelₖ(t − 2z/c, x₀ − x).
"""

import hashlib
import math
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from usbench.plumbing.files import atomic_write, cache_folder
from usbench.plumbing.progress import progress, say
from usbench.simulation.echoes import Beam
from usbench.simulation.scan import Scan
from usbench.simulation.threads import threaded_map

# Raise it whenever the same scan would give other tables.
TABLE_VERSION = 1
WEIGHT_GRID = 65


class Tables(NamedTuple):
    """`kernels` is slabs × time × offset × rank, and `weights` is slabs × z × |y| × rank.

    Both are float32; `scale` restores the physical size, which is too small for that type.
    """

    kernels: NDArray[np.float32]
    weights: NDArray[np.float32]
    scale: float


@dataclass(frozen=True)
class Layout:
    """The sizes of the tables, in samples and lines."""

    lead: int
    taps: int
    reach: int
    slab_edges: NDArray[np.float64]

    @classmethod
    def of(cls, scan: Scan) -> "Layout":
        settings = scan.fast
        lead = _whole_steps(settings.lead, scan.sample_spacing)
        # The response changes fastest near the probe, so slabs are thinnest there.
        edges = np.geomspace(*settings.depths, settings.slabs + 1)
        return cls(
            lead=lead,
            taps=lead + 1 + _whole_steps(settings.tail, scan.sample_spacing),
            reach=_whole_steps(settings.reach, scan.lines.spacing),
            slab_edges=edges,
        )


def _whole_steps(length: float, step: float) -> int:
    return math.ceil(length / step - 1e-6)


def cache_path(scan: Scan) -> Path:
    key = hashlib.sha256(msgspec.json.encode([TABLE_VERSION, scan])).hexdigest()
    return cache_folder() / f"point-responses-{key[:24]}.npz"


def cached_tables(scan: Scan) -> Tables:
    path = cache_path(scan)
    # A damaged archive fails its checksums, or fails in one of many ways before that.
    damage = (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile)
    with suppress(*damage), zipfile.ZipFile(path) as archive:
        if archive.testzip() is None:
            with np.load(path) as stored:
                return Tables(stored["kernels"], stored["weights"], float(stored["scale"]))
    tables = make_tables(scan)
    try:
        with atomic_write(path) as file:
            np.savez(file, **tables._asdict())
    except OSError as error:
        say(f"Could not save {path} ({error.strerror}), so the next run will repeat this set-up.")
    return tables


def make_tables(scan: Scan) -> Tables:
    layout = Layout.of(scan)
    slabs = threaded_map(partial(_slab_table, scan, layout), pairwise(layout.slab_edges))
    label = "Tabulating the point response (once)"
    kernels, weights = zip(*progress(slabs, label, scan.fast.slabs, "slab"), strict=True)
    scale = float(np.abs(kernels).max()) or 1.0
    scaled = np.array(kernels) / scale
    return Tables(scaled.astype(np.float32), np.array(weights, np.float32), scale)


def _slab_table(scan: Scan, layout: Layout, depths: tuple[float, float]) -> tuple[NDArray, NDArray]:
    settings = scan.fast
    # Depth, and the square of elevation since the response is even in it, are mapped to ±1.
    z_nodes = chebyshev.chebpts1(settings.depth_nodes)
    y_nodes = chebyshev.chebpts1(settings.elevation_nodes)
    responses = _responses(
        scan,
        layout,
        z=np.interp(z_nodes, (-1, 1), depths),
        y=settings.half_thickness * np.sqrt((y_nodes + 1) / 2),
    )
    nodes = responses.reshape(len(z_nodes) * len(y_nodes), -1)
    # The rank is fixed and the arithmetic is double, so every machine keeps the same subspace.
    _, vectors = np.linalg.eigh(nodes @ nodes.T)
    basis = vectors[:, -settings.rank :]
    kernels = (nodes.T @ basis).reshape(-1, layout.taps, settings.rank).transpose(1, 0, 2)
    grid = np.linspace(0, 1, WEIGHT_GRID)
    to_grid = np.kron(_interpolator(z_nodes, 2 * grid - 1), _interpolator(y_nodes, 2 * grid**2 - 1))
    return kernels, (to_grid @ basis).reshape(WEIGHT_GRID, WEIGHT_GRID, settings.rank)


def _responses(scan: Scan, layout: Layout, z: NDArray, y: NDArray) -> NDArray:
    """Exact echoes as z × y × offset × time, where offset is the line's x less the point's."""
    line = scan.lines.first
    columns = layout.reach * scan.fast.columns_per_line
    mirrored = _is_symmetric(scan)
    steps = np.arange(0 if mirrored else -columns, columns + 1)
    x = line - steps * scan.lines.spacing / scan.fast.columns_per_line
    points = np.stack(np.meshgrid(z, y, x, indexing="ij")[::-1], axis=-1)
    beam = Beam(scan, line)
    echoes = np.array(
        [
            beam.point_responses(row, -layout.lead, layout.taps)
            for row in points.reshape(-1, len(x), 3)
        ]
    ).reshape(len(z), len(y), len(x), layout.taps)
    return np.concatenate([echoes[:, :, :0:-1], echoes], axis=2) if mirrored else echoes


def _is_symmetric(scan: Scan) -> bool:
    """Whether both apertures are centred on the line."""
    probe, line = scan.probe, scan.lines.first
    centres = (
        scan.first_element(aperture, line) + (aperture.elements - probe.elements) / 2
        for aperture in (scan.transmit, scan.receive)
    )
    return all(abs(centre - line / probe.pitch) < 1e-6 for centre in centres)


def _interpolator(nodes: NDArray, points: NDArray) -> NDArray:
    """The matrix from a polynomial's values at `nodes` to its values at `points`."""
    degree = len(nodes) - 1
    return chebyshev.chebvander(points, degree) @ np.linalg.inv(chebyshev.chebvander(nodes, degree))
