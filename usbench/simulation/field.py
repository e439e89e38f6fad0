"""The volume that a scan images: what the fast engine tabulates, and what phantoms fill."""

from typing import NamedTuple

from usbench.simulation.scan import Scan, is_benchmark


class Field(NamedTuple):
    """In metres. It runs from `top` to `bottom` in z, and ±`half_thickness` in y."""

    top: float
    bottom: float
    half_thickness: float


BENCHMARK_FIELD = Field(5e-3, 55e-3, 2e-3)


def field_of(scan: Scan) -> Field:
    if is_benchmark(scan):
        return BENCHMARK_FIELD
    # Nearer than its own height, an element's response changes too quickly to tabulate.
    top = min(scan.probe.height, scan.deepest_heard / 4)
    top, bottom = scan.fast.depths or (top, scan.deepest_heard)
    return Field(top, bottom, scan.fast.half_thickness or scan.probe.height / 2)
