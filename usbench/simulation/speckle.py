"""How dense any scan's speckle must be, and the depth gain that levels it."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import cumulative_trapezoid, trapezoid
from scipy.interpolate import PchipInterpolator
from scipy.signal import hilbert

from usbench.simulation.echoes import Beam, echo_span
from usbench.simulation.field import field_of
from usbench.simulation.scan import Scan
from usbench.simulation.threads import threaded_map

SCATTERERS_A_CELL = 14
"""Of equal strength, in the resolution cell of each depth. Fewer give speckle a lower SNR."""
_DEPTHS, _OFFSETS, _ELEVATIONS = 24, 40, 12


class Speckle(NamedTuple):
    """At each of `depths`, before gain.

    `density` is in scatterers a cubic metre, and `rms` is that of the speckle that they give.
    `point_peak` is the envelope's peak for a scatterer of amplitude 1 on a line.
    """

    depths: NDArray[np.float64]
    density: NDArray[np.float64]
    rms: NDArray[np.float64]
    point_peak: NDArray[np.float64]

    @property
    def per_area(self) -> float:
        """How many scatterers lie under a square metre."""
        return float(trapezoid(self.density, self.depths))

    def scatter(self, fractions: NDArray) -> tuple[NDArray, NDArray]:
        """Depths with this density, from uniform `fractions`; and strengths that even it out."""
        above = cumulative_trapezoid(self.density, self.depths, initial=0)
        layers = np.searchsorted(above[1:-1], fractions * above[-1])
        densities = np.diff(above) / np.diff(self.depths)
        depths = np.interp(fractions * above[-1], above, self.depths)
        return depths, np.sqrt(self.density.max() / densities[layers])

    def gain(self, depths: NDArray) -> NDArray[np.float64]:
        """The factor that gives plain speckle an RMS of 1."""
        return 1 / self._at(depths, self.rms)

    def point_level(self, depths: NDArray) -> NDArray[np.float64]:
        """`point_peak` after gain."""
        return self._at(depths, self.point_peak / self.rms)

    def _at(self, depths: NDArray, values: NDArray) -> NDArray[np.float64]:
        inside = np.clip(depths, self.depths[0], self.depths[-1])
        return np.exp(PchipInterpolator(self.depths, np.log(values))(inside))


@lru_cache(maxsize=8)
def speckle_of(scan: Scan) -> Speckle:
    """From integrals of the exact point response of the scan's middle line."""
    field, line = field_of(scan), scan.line_positions[scan.lines.count // 2]
    beam, span = Beam(scan, line), echo_span(scan)
    # Steps are fine on the beam, and grow away from it.
    step = np.arcsinh(scan.aperture_size / scan.wavelength / 2) / (_OFFSETS // 2)
    sideways = step * np.arange(-(_OFFSETS // 2), _OFFSETS // 2 + 1)
    y = field.half_thickness * (np.arange(_ELEVATIONS) + 0.5) / _ELEVATIONS
    x, y = (grid.ravel() for grid in np.meshgrid(line + scan.wavelength * np.sinh(sideways), y))
    widths = np.tile(scan.wavelength * np.cosh(sideways) * step, _ELEVATIONS)
    volumes = widths * (2 * field.half_thickness / _ELEVATIONS) * scan.sample_spacing

    def integrals(depth: float) -> tuple[float, float, float]:
        positions = np.vstack([np.column_stack([x, y, np.full(len(x), depth)]), (line, 0, depth)])
        power = np.abs(hilbert(beam.point_responses(positions, -span, 2 * span))) ** 2
        total = volumes @ power[:-1].sum(axis=1)
        return total, 1 / (volumes @ np.square(power[:-1] / total).sum(axis=1)), power[-1].max()

    depths = np.geomspace(field.top, field.bottom, _DEPTHS)
    totals, cells, peaks = np.array(list(threaded_map(integrals, depths))).T
    density = SCATTERERS_A_CELL / cells
    return Speckle(depths, density, np.sqrt(density.max() * totals / 2), np.sqrt(peaks))
