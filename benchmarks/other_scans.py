"""The fast engine on scans other than the benchmark's: set-up, speed, error and speckle.

    python benchmarks/other_scans.py [linear-128] [attenuated] [deep]

Each scan runs in a process of its own, from an empty cache, and takes a minute or two.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from scipy.signal import hilbert

from measure import describe_machine, peak_memory
from usbench.randomness import stream
from usbench.simulation import (
    Scan,
    Scatterers,
    load_scan,
    simulate_exact,
    simulate_fast,
    uniform_phantom,
    with_depth_gain,
)
from usbench.simulation.fast import fast_engine
from usbench.simulation.field import field_of

SCANS = {
    "linear-128": load_scan("linear-128"),
    "attenuated": replace(load_scan("linear-128"), attenuation_db_cm_mhz=0.5),
    "deep": load_scan(Path(__file__).with_name("deep_scan.toml")),
}
BANDS = 9
EXACT_SCATTERERS = 30_000


@contextmanager
def timed() -> Iterator[list[float]]:
    """Seconds on the clock and of processor time."""
    times, start = [], (time.perf_counter(), time.process_time())
    yield times
    times += [time.perf_counter() - start[0], time.process_time() - start[1]]


def bands(scan: Scan, rf: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rf[scan.sample_depths >= field_of(scan).top], BANDS)


def report_error(scan: Scan, some: Scatterers) -> float:
    """Gives the exact engine's processor time for one scatterer on one line."""
    spent = []
    for line in (0, scan.lines.count // 2, scan.lines.count - 1):
        with timed() as times:
            exact = simulate_exact(scan, some, slice(line, line + 1))
        spent.append(times[1] / len(some))
        error = simulate_fast(scan, some, slice(line, line + 1)) - exact
        wrong, total = (np.array([np.sum(b**2) for b in bands(scan, rf)]) for rf in (error, exact))
        print(f"  error in dB, line {line:3}:", *(10 * np.log10(wrong / total)).round(1))
    # The outer lines have fewer elements, so this flatters the exact engine.
    return float(np.mean(spent))


def report_attenuation(scan: Scan) -> None:
    """Each engine's spectrum of a point, over the exact one without attenuation."""
    line = slice(scan.lines.count // 2, scan.lines.count // 2 + 1)
    megahertz = np.fft.rfftfreq(scan.samples, 1e6 / scan.sampling_rate)
    runs = [(simulate_exact, replace(scan, attenuation_db_cm_mhz=0.0))]
    runs += [(simulate_exact, scan), (simulate_fast, scan)]
    for depth in (10e-3, 25e-3, 40e-3):
        point = Scatterers(np.array([[scan.line_positions[line][0], 0, depth]]), np.ones(1))
        lossless, *lossy = (
            20 * np.log10(np.abs(np.fft.rfft(run(each, point, line)[:, 0]))) for run, each in runs
        )
        expected = lossless - scan.attenuation_db_cm_mhz * megahertz * 2 * depth * 100
        exact, fast = np.abs(lossy - expected)[:, expected >= expected.max() - 20].max(axis=1)
        print(f"  off the closed form at {depth:g} m: exact {exact:.3f} dB, fast {fast:.3f} dB")


def report(name: str) -> None:
    scan = SCANS[name]
    with peak_memory() as peak:
        with timed() as set_up:
            fast_engine(scan)
        speckle = uniform_phantom(stream("other scans"), scan=scan).scatterers
        with timed() as frame:
            rf = simulate_fast(scan, speckle)
    print(
        f"{name}: set-up {set_up[0]:.0f} s ({set_up[1]:.0f} s of processor time), peak memory "
        f"{peak[0]:.2f} GB; {len(speckle):,} scatterers in {frame[0]:.1f} s ({frame[1]:.1f} s)"
    )
    exact = report_error(scan, speckle.where(slice(EXACT_SCATTERERS)))
    exact *= len(speckle) * scan.lines.count
    print(
        f"  exact engine, extrapolated: {exact:,.0f} s of processor time, {exact / frame[1]:.0f}×"
    )
    inner = slice(scan.lines.count // 6, -(scan.lines.count // 6))
    amplitude = np.abs(hilbert(with_depth_gain(scan, rf), axis=0))[:, inner]
    print("  speckle SNR:", *(f"{b.mean() / b.std():.2f}" for b in bands(scan, amplitude)))
    print("  RMS after gain:", *(f"{np.mean(b**2 / 2) ** 0.5:.2f}" for b in bands(scan, amplitude)))
    if scan.attenuation:
        report_attenuation(scan)


def main() -> None:
    describe_machine()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["USBENCH_HOME"] = folder
        for name in sys.argv[1:] or SCANS:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                pool.submit(report, name).result()


if __name__ == "__main__":
    main()
