"""The committed depth gain, and the levels that are measured after it."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.typing import NDArray

from usbench.plumbing.settings import Settings, read_settings

CALIBRATION_FILE = Path(__file__).with_name("calibration.toml")
GAIN_DEPTHS = (7e-3, 53e-3)


class Calibration(Settings, frozen=True):
    """Curves are Chebyshev series over `GAIN_DEPTHS`, of the natural logarithm."""

    gain: tuple[float, ...]
    point_peak: tuple[float, ...]
    narrow_speckle_rms: float


@cache
def _calibration() -> Calibration:
    return read_settings(CALIBRATION_FILE, Calibration)


def curve(series: tuple[float, ...], depths: NDArray) -> NDArray[np.float64]:
    return np.exp(Chebyshev(series, GAIN_DEPTHS)(np.clip(depths, *GAIN_DEPTHS)))


def depth_gain(depths: NDArray) -> NDArray[np.float64]:
    """The factor that gives uniform wide-band speckle an RMS of 1."""
    return curve(_calibration().gain, depths)


def point_peak(depths: NDArray) -> NDArray[np.float64]:
    """The envelope's peak, after gain, for a scatterer of amplitude 1 on a line."""
    return curve(_calibration().point_peak, depths)


def narrow_speckle_rms() -> float:
    """The RMS of uniform narrow-band speckle after gain, from 7 to 53 mm."""
    return _calibration().narrow_speckle_rms
