"""The fast engine: choosing tables for a scan, and refining them until they pass its check."""

import threading
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.progress import progress, say
from usbench.simulation.beam_plans import beam_depths, beam_half_width
from usbench.simulation.beam_slabs import BeamEchoes, BeamSlab
from usbench.simulation.beam_tables import tabulate_slab
from usbench.simulation.field import field_of
from usbench.simulation.line_spectra import distinct_lines
from usbench.simulation.lobe_rings import LobeRing, ring_echoes
from usbench.simulation.lobe_tables import lobe_ranges, tabulate_ring
from usbench.simulation.scan import FastSettings, Scan, is_benchmark
from usbench.simulation.scatterers import Scatterers
from usbench.simulation.slab_engine import MAX_TABLE_BYTES, Slab, SlabEngine
from usbench.simulation.sliding import can_slide, sliding_engine
from usbench.simulation.table_cache import Arrays, cached_arrays
from usbench.simulation.threads import threaded_map

PROMISED_ERROR_DB = -35
CHECKED_ERROR_DB = PROMISED_ERROR_DB - 1
"""Another phantom's error is not quite that of the check's."""
LOSSES_DB = (-47, -52, -57)
"""The share of a line's energy that each approximation may lose, at each attempt."""
_BEAM_SHARE = 0.25
"""The beam is cheap to tabulate, so it loses less and leaves more to the lobes."""
_SET_UP = threading.Lock()
_USE_EXACT = "Use the exact engine (--engine exact)."


def simulate_fast(
    scan: Scan, scatterers: Scatterers, lines: slice = slice(None)
) -> NDArray[np.float64]:
    """The frame that `simulate_exact` gives for the same arguments, to within −35 dB.

    The first call for a scan tabulates it, or raises `UsbenchError` if that cannot be done so well.
    """
    # Threads that start together would each set the engine up.
    with _SET_UP:
        engine = fast_engine(scan)
    return engine.simulate(scatterers, lines)


@lru_cache(maxsize=2)
def fast_engine(scan: Scan) -> SlabEngine:
    if is_benchmark(scan):
        return sliding_engine(scan)
    if scan.fast != FastSettings() and can_slide(scan):
        engine = sliding_engine(scan)
        if engine.error_db() <= CHECKED_ERROR_DB:
            return engine
    return _line_engine(scan, cached_arrays(scan, "lines", partial(_checked_tables, scan)))


def _line_engine(scan: Scan, arrays: Arrays) -> SlabEngine:
    tables: dict[str, Arrays] = defaultdict(dict)
    for key, value in arrays.items():
        table, name = key.split(".")
        tables[table][name] = value
    slabs, beam_echoes = [], BeamEchoes(scan)
    for table, parts in tables.items():
        if table.startswith(BeamSlab.__name__):
            beam = BeamSlab(**parts)
            slabs.append(Slab(beam.top, beam.bottom, beam.first_sample, partial(beam_echoes, beam)))
        else:
            ring = LobeRing(**parts)
            echoes = partial(ring_echoes, scan, ring)
            slabs.append(Slab(field_of(scan).top, ring.outer, ring.first_sample, echoes))
    return SlabEngine(scan, slabs)


def _checked_tables(scan: Scan) -> Arrays:
    _require_tabulable(scan)
    # The slabs already fill every core.
    with threadpool_limits(1, "blas"):
        errors = [np.inf]
        for loss in LOSSES_DB:
            if len(errors) > 1:
                say(f"The fast engine's error reaches {errors[-1]:.1f} dB. Refining its tables.")
            arrays = _tables(scan, 10 ** (loss / 10))
            errors.append(_line_engine(scan, arrays).error_db())
            if errors[-1] <= CHECKED_ERROR_DB:
                return arrays
            del arrays
            if errors[-1] > errors[-2] - 1:
                break
    raise UsbenchError(
        f"On this scan the fast engine's error stays at {min(errors):.0f} dB, where it promises "
        f"{PROMISED_ERROR_DB} dB. A higher oversampling may help. {_USE_EXACT}"
    )


def _require_tabulable(scan: Scan) -> None:
    if scan.transmit.zone_starts or scan.receive.zone_starts:
        raise UsbenchError(
            f"The fast engine cannot follow the jumps between focal zones. {_USE_EXACT}"
        )
    sizes = {
        "depth in wavelengths": (scan.deepest_heard / scan.wavelength, 1000),
        "aperture in wavelengths": (scan.aperture_size / scan.wavelength, 400),
        "number of lines whose responses differ": (len(distinct_lines(scan)[0]), 512),
    }
    for name, (size, limit) in sizes.items():
        if size > limit:
            raise UsbenchError(
                f"This scan's {name} is {size:,.0f}, over the fast engine's limit of {limit:,}. "
                f"{_USE_EXACT}"
            )


def _tables(scan: Scan, share: float) -> Arrays:
    width = beam_half_width(scan)
    jobs: list[Callable[[], BeamSlab | LobeRing | None]] = [
        *(partial(tabulate_ring, scan, ranges, width, share) for ranges in lobe_ranges(scan)[::-1]),
        *(
            partial(tabulate_slab, scan, depths, width, share * _BEAM_SHARE)
            for depths in beam_depths(scan)
        ),
    ]
    label = "Tabulating the point response (once)"
    arrays: Arrays = {}
    for index, table in enumerate(
        progress(threaded_map(lambda job: job(), jobs), label, len(jobs), "table")
    ):
        if table is not None:
            prefix = f"{type(table).__name__}{index}"
            arrays |= {f"{prefix}.{name}": value for name, value in table._asdict().items()}
        size = sum(np.asarray(value).nbytes for value in arrays.values())
        if size > MAX_TABLE_BYTES:
            raise UsbenchError(
                f"The fast engine's tables for this scan would pass its limit of "
                f"{MAX_TABLE_BYTES / 2**30:g} GiB. Image less depth. {_USE_EXACT}"
            )
    return arrays
