"""For a sliding aperture: a low-rank table of the exact point response in each depth slab.

In a slab, the echo of a point at (x, y, z) on the line at x₀ is
Σₖ weightₖ(|y|, z) · kernelₖ(t − 2z/c, x₀ − x).
"""

import math
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from usbench.plumbing.progress import progress
from usbench.simulation.echoes import Beam
from usbench.simulation.field import field_of
from usbench.simulation.scan import Scan
from usbench.simulation.spreading import table_nodes, weight_table
from usbench.simulation.table_cache import Arrays
from usbench.simulation.threads import threaded_map


@dataclass(frozen=True)
class Layout:
    """The sizes of the tables, in samples and lines."""

    lead: int
    taps: int
    reach: int
    slab_edges: NDArray[np.float64]

    @classmethod
    def of(cls, scan: Scan) -> Layout:
        settings = scan.fast
        lead = _whole_steps(settings.lead, scan.sample_spacing)
        # The response changes fastest near the probe, so slabs are thinnest there.
        edges = np.geomspace(*field_of(scan)[:2], settings.slabs + 1)
        return cls(
            lead=lead,
            taps=lead + 1 + _whole_steps(settings.tail, scan.sample_spacing),
            reach=_whole_steps(settings.reach, scan.lines.spacing),
            slab_edges=edges,
        )


def _whole_steps(length: float, step: float) -> int:
    return math.ceil(length / step - 1e-6)


def make_tables(scan: Scan) -> Arrays:
    """`kernels` is slabs × time × offset × rank, and `weights` is slabs × z × |y| × rank.

    Both are float32; `scale` restores the physical size, which is too small for that type.
    """
    layout = Layout.of(scan)
    slabs = threaded_map(partial(_slab_table, scan, layout), pairwise(layout.slab_edges))
    label = "Tabulating the point response (once)"
    kernels, weights = zip(*progress(slabs, label, scan.fast.slabs, "slab"), strict=True)
    scale = float(np.abs(kernels).max()) or 1.0
    scaled = np.array(kernels) / scale
    return {"kernels": scaled.astype(np.float32), "weights": np.array(weights), "scale": scale}


def _slab_table(scan: Scan, layout: Layout, depths: tuple[float, float]) -> tuple[NDArray, NDArray]:
    settings = scan.fast
    counts = settings.depth_nodes, settings.elevation_nodes
    y, z = table_nodes(depths, field_of(scan).half_thickness, *counts)
    nodes = _responses(scan, layout, y, z).reshape(len(z), -1)
    # The rank is fixed and the arithmetic is double, so every machine keeps the same subspace.
    _, vectors = np.linalg.eigh(nodes @ nodes.T)
    basis = vectors[:, -settings.rank :]
    kernels = (nodes.T @ basis).reshape(-1, layout.taps, settings.rank).transpose(1, 0, 2)
    return kernels, weight_table(basis.reshape(*counts, -1))


def _responses(scan: Scan, layout: Layout, y: NDArray, z: NDArray) -> NDArray:
    """Exact echoes as (y, z) pairs × offset × time. An offset is the line's x less the point's."""
    line = scan.lines.first
    columns = layout.reach * scan.fast.columns_per_line
    mirrored = _is_symmetric(scan)
    steps = np.arange(0 if mirrored else -columns, columns + 1)
    x = line - steps * scan.lines.spacing / scan.fast.columns_per_line
    beam = Beam(scan, line)
    rows = np.stack(np.broadcast_arrays(x, y[:, None], z[:, None]), axis=-1)
    echoes = np.array([beam.point_responses(row, -layout.lead, layout.taps) for row in rows])
    return np.concatenate([echoes[:, :0:-1], echoes], axis=1) if mirrored else echoes


def _is_symmetric(scan: Scan) -> bool:
    """Whether both apertures are centred on the line."""
    probe, line = scan.probe, scan.lines.first
    centres = (
        scan.first_element(aperture, line) + (aperture.elements - probe.elements) / 2
        for aperture in (scan.transmit, scan.receive)
    )
    return all(abs(centre - line / probe.pitch) < 1e-6 for centre in centres)
