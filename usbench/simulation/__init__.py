"""Pulse-echo simulation by Field II's model, and the benchmark's phantoms and frames."""

from usbench.simulation.calibration import narrow_speckle_rms
from usbench.simulation.exact import simulate_exact
from usbench.simulation.fast import simulate_fast
from usbench.simulation.frames import (
    benchmark_frame,
    benchmark_grid,
    with_depth_gain,
    with_excitation,
)
from usbench.simulation.phantoms import (
    Phantom,
    resolution_phantom,
    speckle_phantom,
    uniform_phantom,
)
from usbench.simulation.pictures import bmode_picture, draw_bmode
from usbench.simulation.pulses import excitation_spectrum
from usbench.simulation.scan import Scan, benchmark_scan, load_scan
from usbench.simulation.scatterer_files import read_scatterers
from usbench.simulation.scatterers import Scatterers

__all__ = [
    "Phantom",
    "Scan",
    "Scatterers",
    "benchmark_frame",
    "benchmark_grid",
    "benchmark_scan",
    "bmode_picture",
    "draw_bmode",
    "excitation_spectrum",
    "load_scan",
    "narrow_speckle_rms",
    "read_scatterers",
    "resolution_phantom",
    "simulate_exact",
    "simulate_fast",
    "speckle_phantom",
    "uniform_phantom",
    "with_depth_gain",
    "with_excitation",
]
