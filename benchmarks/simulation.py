"""Time both simulation engines beside eSDIva, and measure the fast engine's error.

    pip install esdiva
    python benchmarks/simulation.py

It takes about two minutes, most of them eSDIva's.
"""

import contextlib
import io
import multiprocessing
import os
import statistics
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version

import numpy as np

from measure import describe_machine, peak_memory, seconds
from usbench.randomness import stream
from usbench.simulation import (
    Scatterers,
    benchmark_scan,
    resolution_phantom,
    simulate_exact,
    simulate_fast,
    uniform_phantom,
)

SCAN = benchmark_scan()
PEER_LINES = (20, 64, 107)
PEER_REACH = 6e-3
# A whole line at once exhausts 23 GB. Batches of like depth need 3 GB, and beat unsorted ones.
PEER_BATCH = 10_000


def speckle(count: int) -> Scatterers:
    return uniform_phantom(stream("simulation benchmark", count), count).scatterers


def near(scatterers: Scatterers, line: int) -> Scatterers:
    distances = np.abs(scatterers.positions[:, 0] - SCAN.line_positions[line])
    return scatterers.where(distances <= PEER_REACH)


def first_frame() -> tuple[float, float]:
    """The time of this process's first frame, and the process's peak memory in gigabytes."""
    with peak_memory() as peak:
        return seconds(simulate_fast, SCAN, speckle(300_000)), peak[0]


def report_set_up() -> None:
    for label in ("compiling and tabulating, once", "in a later process, from the cache"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            elapsed, memory = pool.submit(first_frame).result()
        print(f"First frame, {label}: {elapsed:.1f} s, peak memory {memory:.2f} GB")


def esdiva_line() -> Callable[[Scatterers, int], None]:
    """eSDIva set to the same probe, pulse, internal rate and 64-element aperture."""
    from esdiva.reception import Reception
    from esdiva.transducers import LinearArrayTransducer

    probe, rate, focus = SCAN.probe, SCAN.internal_rate, SCAN.transmit.foci[0]
    with contextlib.redirect_stdout(io.StringIO()):
        arrays = [
            LinearArrayTransducer(
                n_elements=probe.elements,
                element_width_mm=(probe.pitch - probe.kerf) * 1e3,
                element_height_mm=probe.height * 1e3,
                kerf_mm=probe.kerf * 1e3,
                no_sub_x=probe.rectangles[0],
                no_sub_y=probe.rectangles[1],
                elevation_focus_mm=probe.lens_focus * 1e3,
                frequency_Hz=SCAN.excitation.frequency,
            )
            for _ in ("transmit", "receive")
        ]
    for array in arrays:
        array.set_impulse_response(probe.impulse_response.sampled(rate).samples)
    excitation = SCAN.excitation.sampled(rate).samples / rate
    peer = Reception(
        *arrays, c=SCAN.sound_speed, fs=rate, excitation=excitation, method="sdi", verbose=False
    )

    def simulate(scatterers: Scatterers, line: int) -> None:
        by_depth = scatterers.where(np.argsort(scatterers.positions[:, 2]))
        for start in range(0, len(by_depth), PEER_BATCH):
            batch = by_depth.where(slice(start, start + PEER_BATCH))
            with contextlib.redirect_stdout(io.StringIO()):
                rf, _ = peer.scan_focusline(
                    [SCAN.line_positions[line] * 1e3, 0, focus * 1e3],
                    batch.positions * 1e3,
                    batch.amplitudes,
                    FoverD=focus / (SCAN.transmit.elements * probe.pitch),
                    apodization_type="hanning",
                    output="rf",
                )
            assert rf.any(), "eSDIva returned an empty line"

    return simulate


def exact_line(scatterers: Scatterers, line: int) -> None:
    simulate_exact(SCAN, scatterers, slice(line, line + 1))


def extrapolated_frame(simulate: Callable[[Scatterers, int], None], frame: Scatterers) -> float:
    simulate(speckle(100), PEER_LINES[0])  # Compiles.
    times = [seconds(simulate, near(frame, line), line) for line in PEER_LINES]
    return statistics.mean(times) * SCAN.lines.count


def report_speed() -> None:
    frame, tenfold = speckle(300_000), speckle(3_000_000)
    simulate_fast(SCAN, frame)
    fast = seconds(simulate_fast, SCAN, frame, repeats=9)
    fast_tenfold = seconds(simulate_fast, SCAN, tenfold, repeats=3)
    exact = extrapolated_frame(exact_line, frame)
    few, many = (seconds(exact_line, near(speckle(n), 64), 64) for n in (150_000, 1_500_000))
    peer = extrapolated_frame(esdiva_line(), frame)
    print(
        f"A frame of {len(frame):,} scatterers (eSDIva and exact: from {len(PEER_LINES)} lines, "
        f"given the scatterers within {PEER_REACH * 1e3:g} mm of each):\n"
        f"  eSDIva {version('esdiva')}  {peer:9.0f} s\n"
        f"  exact engine  {exact:9.0f} s  {peer / exact:8.1f}× eSDIva\n"
        f"  fast engine   {fast:9.3f} s  {peer / fast:8,.0f}× eSDIva\n"
        f"Ten times the scatterers: fast {fast_tenfold / fast:.1f}× the time "
        f"({fast_tenfold:.2f} s), exact {many / few:.1f}×"
    )


def report_error() -> None:
    print("Fast engine's error in dB, by 5 mm band from 5 to 55 mm:")
    points = resolution_phantom(stream("simulation benchmark")).scatterers
    cases = {
        "speckle, lines 0, 42, 84, 126": (speckle(50_000), slice(0, None, 42)),
        "points, all lines": (points, slice(None)),
    }
    bands = np.clip(SCAN.sample_depths // 5e-3 - 1, 0, 9).astype(int)
    for label, (scatterers, lines) in cases.items():
        exact = simulate_exact(SCAN, scatterers, lines)
        error = simulate_fast(SCAN, scatterers, lines) - exact
        wrong, total = (np.bincount(bands, (rf**2).sum(axis=1)) for rf in (error, exact))
        print(f"  {label:30}", *(f"{value:6.1f}" for value in 10 * np.log10(wrong / total)))


def main() -> None:
    describe_machine()
    with tempfile.TemporaryDirectory() as folder:
        # Empty caches, so that the set-up is what a new user waits for.
        os.environ["USBENCH_HOME"] = os.environ["NUMBA_CACHE_DIR"] = folder
        report_set_up()
        report_speed()
        report_error()


if __name__ == "__main__":
    main()
