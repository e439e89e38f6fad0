"""Write `usbench/simulation/calibration.toml` from simulated uniform speckle, in about a minute.

Changing that file changes the protocol of every simulated task.
"""

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.signal import hilbert

from usbench.plumbing.progress import progress
from usbench.randomness import stream
from usbench.simulation.calibration import CALIBRATION_FILE, GAIN_DEPTHS, curve
from usbench.simulation.echoes import Beam
from usbench.simulation.fast import simulate_fast
from usbench.simulation.phantoms import uniform_phantom
from usbench.simulation.scan import load_scan

FRAMES = 200
DEGREE = 12


def fit(depths: np.ndarray, values: np.ndarray) -> tuple[float, ...]:
    series = Chebyshev.fit(depths, np.log(values), DEGREE, GAIN_DEPTHS).coef
    rounded = tuple(np.round(series, 6).tolist())
    print(f"largest misfit {np.abs(curve(rounded, depths) / values - 1).max():.1%}")
    return rounded


def main() -> None:
    wide, narrow = load_scan("wide"), load_scan("narrow")
    rows = (wide.sample_depths >= GAIN_DEPTHS[0]) & (wide.sample_depths <= GAIN_DEPTHS[1])
    depths = wide.sample_depths[rows]
    power = np.zeros((2, len(depths)))
    for index in progress(range(FRAMES), "Simulating speckle", unit="frame"):
        scatterers = uniform_phantom(stream("calibration", index)).scatterers
        power += [np.mean(simulate_fast(s, scatterers)[rows] ** 2, axis=1) for s in (wide, narrow)]
    power /= FRAMES
    gain = fit(depths, power[0] ** -0.5)
    narrow_rms = np.sqrt(np.mean(power[1] * curve(gain, depths) ** 2))

    on_axis = np.column_stack([0 * depths, 0 * depths, depths])
    peaks = np.abs(hilbert(Beam(wide, 0.0).point_responses(on_axis, -128, 256))).max(axis=1)
    point_peak = fit(depths, peaks * curve(gain, depths))

    CALIBRATION_FILE.write_text(
        "# Written by scripts/calibrate_gain.py.\n"
        f"gain = {list(gain)}\n"
        f"point_peak = {list(point_peak)}\n"
        f"narrow_speckle_rms = {narrow_rms:.4f}\n",
        encoding="utf-8",
    )


if __name__ == "__main__":
    main()
