"""Where a phantom lies for a scan, and how large its shapes are."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from usbench.plumbing.errors import UsbenchError
from usbench.simulation.calibration import point_peak
from usbench.simulation.field import field_of
from usbench.simulation.scan import Scan, benchmark_scan, is_benchmark
from usbench.simulation.scatterers import MAX_SCATTERERS
from usbench.simulation.speckle import speckle_of

Corner = tuple[float, float, float]


class Stage(NamedTuple):
    """Speckle fills `volume` with that many `scatterers`.

    Recorded shapes stay in the imaged part. The benchmark's shapes are enlarged by `size`, and its
    pairs' spacings by `wavelengths`.
    """

    volume: tuple[Corner, Corner]
    scatterers: int
    imaged_sides: tuple[float, float]
    imaged_depths: tuple[float, float]
    size: float
    wavelengths: float
    point_level: Callable[[NDArray], NDArray]


BENCHMARK_STAGE = Stage(
    volume=((-19e-3, -2e-3, 5e-3), (19e-3, 2e-3, 55e-3)),
    scatterers=300_000,
    imaged_sides=(-14e-3, 14e-3),
    imaged_depths=(7e-3, 53e-3),
    size=1,
    wavelengths=1,
    point_level=point_peak,
)


def stage_of(scan: Scan | None) -> Stage:
    if scan is None or is_benchmark(scan):
        return BENCHMARK_STAGE
    field, speckle = field_of(scan), speckle_of(scan)
    left, right = scan.line_positions[[0, -1]].tolist()
    beyond = scan.aperture_size / 5
    volume = (
        (left - beyond, -field.half_thickness, field.top),
        (right + beyond, field.half_thickness, field.bottom),
    )
    count = round(speckle.per_area * np.ptp(volume, axis=0)[:2].prod())
    if count > MAX_SCATTERERS:
        raise UsbenchError(
            f"Speckle would need {count:,} scatterers in this scan's field, over the limit of "
            f"{MAX_SCATTERERS:,}. Use fewer lines or samples, or a smaller [fast] half_thickness."
        )
    deepest = min(field.bottom, scan.samples * scan.sample_spacing)
    if deepest <= field.top:
        raise UsbenchError(
            f"The scan's samples end above its field, which begins at {field.top:g} m."
        )
    sides = _inset(left - scan.lines.spacing / 2, right + scan.lines.spacing / 2, 0.025)
    depths = _inset(field.top, deepest, 0.04)
    size = min(
        np.ptp(sides) / np.ptp(BENCHMARK_STAGE.imaged_sides),
        np.ptp(depths) / np.ptp(BENCHMARK_STAGE.imaged_depths),
    )
    wavelengths = scan.wavelength / benchmark_scan().wavelength
    return Stage(volume, count, sides, depths, size, wavelengths, speckle.point_level)


def _inset(low: float, high: float, share: float) -> tuple[float, float]:
    return low + share * (high - low), high - share * (high - low)
