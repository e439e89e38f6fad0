"""Contrast between a cyst and the speckle beside it, on the linear envelope."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from usbench.ultrasound.envelope import envelope
from usbench.ultrasound.geometry import Grid

RATIO_CAP = 100.0
"""What `cnr` and `speckle_snr` give for regions that do not vary."""

# The beam blurs a cyst's rim, so only its core is measured.
CORE = 0.7
_BINS = 256


def cnr(inside: NDArray, background: NDArray) -> float:
    """|μ₁ − μ₂| / √(σ₁² + σ₂²)."""
    return _ratio(abs(inside.mean() - background.mean()), np.hypot(inside.std(), background.std()))


def gcnr(inside: NDArray, background: NDArray) -> float:
    """One minus the overlap of the two histograms, on 256 bins that span both regions."""
    low, high = min(inside.min(), background.min()), max(inside.max(), background.max())
    if low == high:
        return 0.0
    shares = [
        np.histogram((values - low) / (high - low), _BINS, (0, 1))[0] / values.size
        for values in (inside, background)
    ]
    return max(0.0, 1 - float(np.minimum(*shares).sum()))


def speckle_snr(background: NDArray) -> float:
    """μ/σ, which is 1.91 for fully developed speckle."""
    return _ratio(background.mean(), background.std())


def cyst_metrics(frame: NDArray, cysts: Iterable[Sequence[float]], grid: Grid) -> dict[str, float]:
    """Means over `cysts`, each of them the four numbers of a `Cyst`."""
    amplitude = envelope(frame)
    scores = []
    for x, z, radius, background_x in cysts:
        inside = _disc(amplitude, grid, x, z, CORE * radius)
        background = _disc(amplitude, grid, background_x, z, radius)
        scores.append((cnr(inside, background), gcnr(inside, background), speckle_snr(background)))
    return dict(zip(("cnr", "gcnr", "speckle_snr"), np.mean(scores, axis=0).tolist(), strict=True))


def _disc(amplitude: NDArray, grid: Grid, x: float, z: float, radius: float) -> NDArray:
    rows = np.abs(grid.depths - z) <= radius
    within = (grid.depths[rows, None] - z) ** 2 + (grid.lines - x) ** 2 <= radius**2
    return amplitude[rows][within].astype(np.float64)


def _ratio(signal: float, spread: float) -> float:
    if not signal:
        return 0.0
    return float(signal / max(spread, signal / RATIO_CAP))
