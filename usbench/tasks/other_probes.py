"""What another probe would have made of a wide-band frame, for training. Frequencies are in fc."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from usbench.metrics.spectrum import fade, ramp, smoothed

_OWN_CENTRE, _OWN_WIDTH = 0.83, 0.74
"""The −6 dB band of the simulated echoes, whose spectrum is close to a Gaussian."""
_MOST_GAIN = 10
_DEPTHS = 5
"""At which the band is set. Between them it is blended."""
_PADDING = 64
"""Samples, which keep the end of a line from wrapping round to its start."""
_RIPPLE_LENGTH = 0.1
_LINE_PITCH = 6
"""In samples."""
_FADE = 32


@dataclass(frozen=True)
class Probe:
    """A probe, and the tissue under it. The defaults leave a simulated frame as it is."""

    centre: float = _OWN_CENTRE
    """Of the band, at half depth."""
    width: float = _OWN_WIDTH
    """Of the band, at −6 dB."""
    steepness: float = 2
    """2 is a Gaussian band. More gives a flat top and steep sides."""
    ripple: float = 0
    """In dB: the standard deviation of smooth bumps on the band."""
    fall: float = 0
    """How far the centre falls from the first sample to the last."""
    spacing: float = 1
    """Of the lines, over the frame's own."""
    unevenness: float = 0
    """The standard deviation of each line's gain."""
    contrast: float = 1
    """The share that is kept of the regions' differences in dB."""
    mottle: tuple[float, float] = (0, 10)
    """The standard deviation in dB of a random brightness, and its grain in samples."""
    snr: tuple[float, float] = (200, 200)
    """In dB, at the first sample and at the last: the frame's RMS over the scanner's own noise."""
    drift: float = 0
    """In dB for each fc: how that noise grows towards low frequencies."""
    trimmed: bool = False
    """As in a measured target: the band's tails are cut, and lines fade out in mid-echo."""

    @classmethod
    def draw(cls, random: np.random.RandomState) -> Probe:
        """At random, from ranges that cover the scanners whose frames we tuned on."""
        snr = random.uniform(15, 50)
        return cls(
            centre=np.clip(random.laplace(0.85, 0.03), 0.7, 1.05),
            width=0.28 * 3 ** random.beta(1.5, 2),
            steepness=1.1 * 3.5 ** random.beta(2, 2),
            ripple=random.uniform(0, 2),
            fall=0.35 * random.uniform() ** 2,
            spacing=2 ** random.uniform(-1.5, 1),
            unevenness=0.7 * random.uniform() ** 5,
            contrast=random.uniform() ** 3,
            mottle=(9 * random.uniform() ** 2, 2 ** random.uniform(3, 6.5)),
            snr=(snr, snr - random.uniform(0, 12)),
            drift=random.uniform(-10, 25),
            trimmed=random.uniform() < 0.8,
        )

    def image(self, frame: NDArray, lines: int, random: np.random.RandomState) -> NDArray:
        """That many `lines` from a random part of `frame`, samples × lines, with the same RMS.

        Where `frame` is too narrow for the probe's spacing, they span it.
        """
        strip = _respaced(frame, lines, self.spacing, random)
        samples, level = len(strip), strip.std()
        if self.trimmed:
            # A simulated frame is blank at both ends, where a measured one has echoes.
            strip = np.roll(strip, random.randint(samples), axis=0)
        strip *= self._brightness(strip, random)
        length = fft.next_fast_len(samples + _PADDING, real=True)
        frequencies = 4 * fft.rfftfreq(length)[:, None]
        kept = ramp((0.7 - np.abs(frequencies / self.centre - 1)) / 0.15)
        bumps = _random_field(frequencies.shape, (_RIPPLE_LENGTH * length / 4, 1), random)
        shape = 10 ** (self.ripple * bumps / 20) * (kept if self.trimmed else 1)
        spectrum = fft.rfft(strip, length, axis=0)
        depths = np.linspace(0, 1, samples, dtype=np.float32)[:, None]
        echoes = np.zeros_like(strip)
        for depth in np.linspace(0, 1, _DEPTHS).tolist():
            gains = shape * self._gains(frequencies, self.centre - self.fall * (depth - 0.5))
            weights = (1 - np.abs(depths - depth) * (_DEPTHS - 1)).clip(0)
            echoes += weights * fft.irfft(spectrum * gains.astype("f"), length, axis=0)[:samples]
        echoes *= level / (echoes.std() or 1)

        # A measured target keeps its scanner's noise, but only about the band.
        white = random.standard_normal((len(frequencies), 2 * lines)).astype("f").view("F")
        colour = kept * 10 ** (-self.drift * frequencies / 20)
        noise = fft.irfft(white * colour.astype("f"), length, axis=0)[:samples]
        noise *= level / noise.std() * 10 ** (-np.interp(depths, (0, 1), self.snr) / 20)
        echoes += noise
        if self.trimmed:
            echoes *= fade(samples, _FADE)[:, None]
        return echoes

    def _brightness(self, strip: NDArray, random: np.random.RandomState) -> NDArray:
        depth, grain = self.mottle
        gains = 10 ** (
            depth * _random_field(strip.shape, (grain, grain / _LINE_PITCH), random) / 20
        )
        # Over blocks of depth, which is quicker and as smooth.
        energy = np.add.reduceat(np.square(strip), range(0, len(strip), 8))
        energy = smoothed(smoothed(energy, 3), 3, axis=1)
        evened = (energy / (energy.mean() or 1) + 1e-3) ** ((self.contrast - 1) / 2)
        gains *= smoothed(evened, 1).repeat(8, 0)[: len(strip)]
        return gains * (1 + self.unevenness * random.standard_normal(strip.shape[1]))

    def _gains(self, frequencies: NDArray, centre: float) -> NDArray:
        wanted = np.abs(2 * (frequencies - centre) / self.width) ** self.steepness
        own = (2 * (frequencies - _OWN_CENTRE) / _OWN_WIDTH) ** 2
        return np.exp2(own - wanted).clip(1e-12, _MOST_GAIN)


def _random_field(
    shape: tuple[int, ...], grains: tuple[float, float], random: np.random.RandomState
) -> NDArray:
    """Smooth, with a variance of 1, and correlated over about `grains` steps along each axis."""

    def blur(length: int, grain: float) -> NDArray:
        knots = np.arange(0, length + grain, grain, dtype=np.float32)
        offsets = (np.arange(length, dtype=np.float32)[:, None] - knots) / np.float32(grain)
        weights = np.square((1 - np.square(offsets) / 4).clip(0))
        return weights / np.linalg.norm(weights, axis=1, keepdims=True)

    down, along = map(blur, shape, grains, strict=True)
    return down @ (random.standard_normal((down.shape[1], along.shape[1])).astype("f") @ along.T)


def _respaced(frame: NDArray, lines: int, spacing: float, random: np.random.RandomState) -> NDArray:
    """By the frame's cosine series. Wide spacings alias, as a scanner's do."""
    count = frame.shape[1]
    span = min(spacing * (lines - 1), count - 1)
    places = random.uniform(0, count - 1 - span) + np.linspace(0, span, lines)
    cosines = np.cos(np.pi * np.arange(count)[:, None] * (places + 0.5) / count) / count
    cosines[0] /= 2
    return fft.dct(frame.astype(np.float32), axis=1) @ cosines.astype(np.float32)
