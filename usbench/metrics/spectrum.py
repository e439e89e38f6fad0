"""Where the echoes of an RF frame lie in frequency.

A frame is samples × lines, and frequencies are in cycles a sample, so no sampling rate is needed.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import uniform_filter1d

from usbench.formats.arrays import ArrayError

_LEAST_HUMP = 3
"""In dB."""
_LEAST_CYCLES = 4
"""In a line. Anything slower is drift."""
_SURVEYED_SAMPLES = 500_000
_LEAST_BINS = 2
"""Of smoothing, without which noise could not be told from echoes."""
_STEPS_PER_OCTAVE = 24
_SMOOTHING = 0.025
"""Of a spectrum, as a share of the echoes' frequency."""


class Band(NamedTuple):
    """The frequencies at which the echoes' power is 6 dB below its peak."""

    low: float
    high: float

    @property
    def centre(self) -> float:
        return (self.low + self.high) / 2

    @property
    def width(self) -> float:
        return self.high - self.low


def echo_band(frame: NDArray) -> Band:
    """The −6 dB band of a frame's echoes, whatever drift, ringing and noise lie around them.

    Raises an `ArrayError` if the lines do not oscillate.
    """
    near = echo_frequency(frame)
    return band_of(*echo_spectrum(frame, near), near)


def echo_frequency(frame: NDArray) -> float:
    """Roughly where the echoes are: the hump of the spectrum with the most energy an octave."""
    lines = surveyed(frame)
    frequencies, power = _periodogram(lines)
    octaves = np.log2(0.5 * len(lines) / _LEAST_CYCLES)
    edges = 0.5 * 2 ** np.linspace(-octaves, 0, max(3, round(octaves * _STEPS_PER_OCTAVE)))
    energy = np.diff(np.interp(edges, frequencies, power.cumsum()))
    energy = smoothed(energy, _STEPS_PER_OCTAVE / 8)
    level = 10 * np.log10(energy / np.diff(edges) + (1e-9 * power.max() * len(lines) or 1))
    risen = level - np.minimum.accumulate(level) >= _LEAST_HUMP
    if not risen.any():
        raise ArrayError("its lines do not oscillate, as RF does along depth")
    humps = risen & (level - np.minimum.accumulate(level[::-1])[::-1] >= _LEAST_HUMP)
    # A band that reaches half the sampling rate never falls again.
    return float(edges[np.argmax(energy * (humps if humps.any() else risen))])


def echo_spectrum(frame: NDArray, near: float) -> tuple[NDArray, NDArray]:
    """Frequencies, and the smoothed mean power at each, of echoes that lie about `near`."""
    frequencies, power = _periodogram(surveyed(frame))
    return frequencies, smoothed(power, _SMOOTHING * near / frequencies[1])


def band_of(frequencies: NDArray, power: NDArray, near: float) -> Band:
    """The band of a smooth spectrum's peak about `near`. It ends early at a valley that parts
    it from drift, and at the highest frequency."""
    first, last = np.searchsorted(frequencies, [near / 1.4, near * 1.4])
    peak = first + int(power[first : last + 1].argmax())
    level = np.log(power / power[peak] + 1e-30)
    sides = slice(peak, None, -1), slice(peak, None)
    return Band(*(_crossing(frequencies[side], level[side], -math.log(4)) for side in sides))


def speckle_length(frame: NDArray, near: float) -> float:
    """In samples: the width at half height of the envelope of the axial autocorrelation.

    Drift far below the echoes, which lie about `near`, and noise far above them are left out.
    """
    frequencies, power = _periodogram(surveyed(frame))
    power *= ramp(4 * frequencies / near - 1) * ramp(5 - 2 * frequencies / near)
    length = 16 * len(power)
    correlation = np.abs(fft.ifft(power, length))[: length // 2]
    lags = np.arange(length // 2) / (length * frequencies[1])
    return 2 * _crossing(lags, correlation / correlation[0], 0.5)


def _crossing(places: NDArray, falling: NDArray, level: float) -> float:
    """Where `falling` first passes below `level`, or else where it is lowest."""
    after = int(np.argmax(falling < level))
    if not after:
        return float(places[falling.argmin()])
    return float(np.interp(level, falling[[after, after - 1]], places[[after, after - 1]]))


def surveyed(frame: NDArray) -> NDArray[np.float64]:
    """Enough of the lines to measure, each about zero, and evened out so that neither the
    probe's own ringing nor one bright echo decides their spectrum."""
    lines = frame[:, :: -(-frame.size // _SURVEYED_SAMPLES)].astype(np.float64)
    lines = lines - lines.mean(0)
    lines /= np.abs(lines).max() or 1
    energy = smoothed(np.square(lines).mean(1), len(lines) / 50)
    # Between a few isolated echoes there may be nothing but rounding errors, not to be raised.
    usual = max(np.median(energy), energy.mean() / 10) or 1
    return lines / np.sqrt(energy + usual)[:, None]


def _periodogram(lines: NDArray) -> tuple[NDArray, NDArray]:
    faded = lines * fade(len(lines), len(lines) / 10)[:, None]
    length = fft.next_fast_len(max(len(lines), 512), real=True)
    return fft.rfftfreq(length), np.square(np.abs(fft.rfft(faded, length, axis=0))).mean(1)


class PowerPlane(NamedTuple):
    """A frame's smoothed power at each axial and lateral frequency."""

    power: NDArray[np.float64]
    noise: float
    """The part of it that is white noise."""
    scatter: float
    """Its standard deviation at one place, over its mean."""


def power_plane(spectrum: NDArray, axial: float, lateral: float) -> PowerPlane:
    """Of a frame's 2-D `spectrum`, smoothed over about `axial` and `lateral` bins each way.

    White noise fills the plane and echoes only a part, so the noise is read where it is emptiest.
    """
    axial, lateral = max(axial, _LEAST_BINS), max(lateral, _LEAST_BINS)
    power = smoothed(smoothed(np.square(np.abs(spectrum)), axial), lateral, axis=1)
    scatter = 1 / math.sqrt(1.8 * _box(axial) * min(1.8 * _box(lateral), spectrum.shape[1]))
    quiet = power[power <= np.quantile(power, 0.05) * (1 + 4 * scatter)]
    return PowerPlane(power, float(np.median(quiet)) + 1e-14 * power.max(), scatter)


def smoothed(power: NDArray, sigma: float, axis: int = 0) -> NDArray[np.float64]:
    """Nearly a Gaussian blur of `sigma` steps, in a time that does not grow with `sigma`."""
    blurred = power.astype(np.float64)
    for _ in range(3):
        blurred = uniform_filter1d(blurred, _box(sigma), axis)
    return blurred.clip(0)


def _box(sigma: float) -> int:
    return 2 * int(sigma) + 1


def ramp(share: NDArray) -> NDArray:
    """Rises smoothly from 0 to 1 as `share` does, and is flat outside that."""
    return np.sin(np.pi / 2 * np.clip(share, 0, 1)) ** 2


def fade(samples: int, length: float) -> NDArray:
    """Weights for a line of `samples`, which fall to zero over `length` samples at both ends."""
    places = np.arange(samples) + 0.5
    return ramp(np.minimum(places, places[::-1]) / length)
