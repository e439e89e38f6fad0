"""The exact engine: every scatterer's spatial impulse response, on every line."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from usbench.plumbing.progress import progress
from usbench.simulation.echoes import Beam
from usbench.simulation.scan import Scan
from usbench.simulation.scatterers import Scatterers
from usbench.simulation.threads import threaded_map

# Small enough that one line fills every thread and that Ctrl-C is answered at once.
BATCH = 8192


def is_audible(scan: Scan, scatterers: Scatterers) -> NDArray[np.bool_]:
    return (scatterers.amplitudes != 0) & (scatterers.positions[:, 2] <= scan.deepest_heard)


def simulate_exact(
    scan: Scan, scatterers: Scatterers, lines: slice = slice(None)
) -> NDArray[np.float64]:
    """RF as samples × lines, from time 0 and before any depth gain."""
    audible = scatterers.where(is_audible(scan, scatterers))
    beams = [Beam(scan, position) for position in scan.line_positions[lines]]
    starts = range(0, len(audible), BATCH)

    def batch_line(job: tuple[Beam, int]) -> NDArray[np.float64]:
        beam, start = job
        batch = audible.where(slice(start, start + BATCH))
        return beam.line(batch.positions, batch.amplitudes, scan.samples)

    rf = np.zeros((scan.samples, len(beams)))
    parts = threaded_map(batch_line, product(beams, starts))
    total = len(beams) * len(starts)
    for job, part in enumerate(progress(parts, "Simulating", total, "batch")):
        rf[:, job // len(starts)] += part
    return rf
