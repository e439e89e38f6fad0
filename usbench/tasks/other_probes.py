"""What another probe would have made of a wide-band frame, for training. Frequencies are in fc."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from usbench.metrics.spectrum import ramp

_OWN_CENTRE, _OWN_WIDTH = 0.83, 0.74
"""The −6 dB band of the simulated echoes, whose spectrum is close to a Gaussian."""
_MOST_GAIN = 10
_DEPTHS = 5
"""At which the band is set. Between them it is blended."""
_PADDING = 64
"""Samples, which keep the end of a line from wrapping round to its start."""


@dataclass(frozen=True)
class Probe:
    """The defaults are those of the simulated probe."""

    centre: float = _OWN_CENTRE
    """Of the band, at half depth."""
    width: float = _OWN_WIDTH
    """Of the band, at −6 dB."""
    steepness: float = 2
    """2 is a Gaussian band. More gives a flat top and steep sides."""
    fall: float = 0
    """How far the centre falls from the first sample to the last."""
    spacing: float = 1
    """Of the lines, over the frame's own."""
    snr: tuple[float, float] = (200, 200)
    """In dB, at the first sample and at the last: the frame's RMS over the scanner's own noise."""

    @classmethod
    def draw(cls, random: np.random.RandomState) -> "Probe":
        """At random, from ranges that cover the scanners whose frames we tuned on."""
        snr = random.uniform(25, 50)
        return cls(
            centre=random.uniform(0.78, 0.92),
            width=random.uniform(0.3, 0.75),
            steepness=random.uniform(1.6, 4),
            fall=random.uniform(0, 0.25),
            spacing=2 ** random.uniform(-1.5, 1),
            snr=(snr, snr - random.uniform(0, 20)),
        )

    def image(self, frame: NDArray, lines: int, random: np.random.RandomState) -> NDArray:
        """That many `lines` from a random part of `frame`, samples × lines, with the same RMS.

        Where `frame` is too narrow for the probe's spacing, they span it.
        """
        strip = _respaced(frame, lines, self.spacing, random)
        samples, level = len(strip), strip.std()
        length = fft.next_fast_len(samples + _PADDING, real=True)
        frequencies = 4 * fft.rfftfreq(length)[:, None]
        spectrum = fft.rfft(strip, length, axis=0)
        depths = np.linspace(0, 1, samples)[:, None]
        echoes = np.zeros_like(strip)
        for depth in np.linspace(0, 1, _DEPTHS):
            gains = self._gains(frequencies, self.centre - self.fall * (depth - 0.5))
            weights = (1 - np.abs(depths - depth) * (_DEPTHS - 1)).clip(0)
            echoes += weights * fft.irfft(spectrum * gains, length, axis=0)[:samples]
        echoes *= level / (echoes.std() or 1)

        # A measured target keeps its scanner's noise, but only about the band.
        kept = ramp((0.7 - np.abs(frequencies / self.centre - 1)) / 0.15)
        white = fft.rfft(random.standard_normal((length, lines)), axis=0)
        noise = fft.irfft(white * kept, length, axis=0)[:samples]
        noise *= level / noise.std() * 10 ** (-np.interp(depths, (0, 1), self.snr) / 20)
        return (echoes + noise).astype(np.float32)

    def _gains(self, frequencies: NDArray, centre: float) -> NDArray:
        wanted = np.abs(2 * (frequencies - centre) / self.width) ** self.steepness
        own = (2 * (frequencies - _OWN_CENTRE) / _OWN_WIDTH) ** 2
        return np.exp2(own - wanted).clip(max=_MOST_GAIN)


def _respaced(frame: NDArray, lines: int, spacing: float, random: np.random.RandomState) -> NDArray:
    """By the frame's cosine series. Wide spacings alias, as a scanner's do."""
    count = frame.shape[1]
    span = min(spacing * (lines - 1), count - 1)
    places = random.uniform(0, count - 1 - span) + np.linspace(0, span, lines)
    cosines = np.cos(np.pi * np.arange(count)[:, None] * (places + 0.5) / count) / count
    cosines[0] /= 2
    return fft.dct(frame.astype(np.float64), axis=1) @ cosines
