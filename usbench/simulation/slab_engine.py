"""What the fast engine's two kinds of table share: a frame is the sum of its slabs' echoes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from usbench.plumbing.progress import say
from usbench.randomness import stream
from usbench.simulation.exact import is_audible, simulate_exact
from usbench.simulation.field import field_of
from usbench.simulation.scan import Scan
from usbench.simulation.scatterers import Scatterers
from usbench.simulation.threads import threaded_map

MAX_TABLE_BYTES = 2**30
_CHECK_BANDS = 8
_CHECK_SCATTERERS = 4000


class Slab(NamedTuple):
    """The scatterers from `top` to just above `bottom`.

    `echoes` takes their positions, amplitudes and a slice of lines, and gives samples × lines
    from `first_sample`.
    """

    top: float
    bottom: float
    first_sample: int
    echoes: Callable[[NDArray, NDArray, slice], NDArray]


class SlabEngine:
    """`slabs` fill the scan's field. Their echoes are in units of `scale`."""

    def __init__(self, scan: Scan, slabs: Sequence[Slab], scale: float = 1) -> None:
        self._scan, self._slabs, self._scale, self._field = scan, slabs, scale, field_of(scan)

    def simulate(self, scatterers: Scatterers, lines: slice = slice(None)) -> NDArray[np.float64]:
        """RF as samples × lines, from time 0 and before any depth gain.

        Scatterers outside the tabulated field are passed to the exact engine.
        """
        scan, field = self._scan, self._field
        rf = np.zeros((scan.samples, len(scan.line_positions[lines])))
        largest = np.abs(scatterers.amplitudes).max(initial=0) or 1.0
        _, y, z = scatterers.positions.T
        tabulated = (z >= field.top) & (z <= field.bottom) & (np.abs(y) <= field.half_thickness)
        depths = np.where(tabulated, np.minimum(z, np.nextafter(field.bottom, 0)), 0)

        def slab_echoes(slab: Slab) -> NDArray:
            members = np.flatnonzero((depths >= slab.top) & (depths < slab.bottom))
            amplitudes = scatterers.amplitudes[members] / largest
            return slab.echoes(scatterers.positions.take(members, axis=0), amplitudes, lines)

        for slab, echoes in zip(self._slabs, threaded_map(slab_echoes, self._slabs), strict=True):
            start = slab.first_sample
            target = rf[max(start, 0) : max(start + len(echoes), 0)]
            target += echoes[max(-start, 0) :][: len(target)]
        rf *= self._scale * largest
        outside = ~tabulated & is_audible(scan, scatterers)
        if (count := np.count_nonzero(outside)) > 1000:
            say(
                f"{count:,} scatterers lie outside the tabulated field (z from {field.top:.3g} to "
                f"{field.bottom:.3g} m, y within ±{field.half_thickness:.3g} m), so they go "
                "through the far slower exact engine. To enlarge it, set depths and "
                "half_thickness under [fast]."
            )
        if count:
            rf += simulate_exact(scan, scatterers.where(outside), lines)
        return rf

    def error_db(self) -> float:
        """Against the exact engine, in the worst depth band of speckle on four lines."""
        scan, field, last = self._scan, self._field, self._scan.lines.count - 1
        depths = scan.sample_depths
        rows = np.flatnonzero((depths >= field.top) & (depths <= field.bottom))
        worst = 1e-30
        for line in sorted({0, last // 8, last // 2, last}):
            speckle, lines = self._speckle_about(scan.line_positions[line]), slice(line, line + 1)
            exact = simulate_exact(scan, speckle, lines)
            error = self.simulate(speckle, lines) - exact
            for band in np.array_split(rows, _CHECK_BANDS):
                if exact[band].any():
                    worst = max(worst, np.sum(error[band] ** 2) / np.sum(exact[band] ** 2))
        return float(10 * np.log10(worst))

    def _speckle_about(self, line: float) -> Scatterers:
        """Dense near the line and strong far from it, so that a few stand for even speckle."""
        field, beam = self._field, 3 * self._scan.wavelength
        random, widest = stream("fast engine check"), np.arcsinh(field.bottom / beam)
        low, high = (-widest, 0, field.top), (widest, field.half_thickness, field.bottom)
        sideways, y, z = random.uniform(low, high, (_CHECK_SCATTERERS, 3)).T
        amplitudes = np.sqrt(np.cosh(sideways)) * random.choice((-1, 1), len(z))
        return Scatterers(np.column_stack([line + beam * np.sinh(sideways), y, z]), amplitudes)
