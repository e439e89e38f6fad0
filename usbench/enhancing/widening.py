"""Widening the band of one RF frame, from any probe, with a model of the benchmark's probe.

At each depth the frame's band is shifted and stretched onto the benchmark's narrow one. Of what
the model adds there, only as much is kept as makes the frame's own spectrum wider by the factor
that was asked for. So no model can move the band, boost clutter or take anything away.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from usbench.methods import Model
from usbench.metrics.spectrum import Band, band_of, fade, power_plane, ramp, smoothed
from usbench.randomness import stream

_SHOWN = Band(0.67 / 4, 1.33 / 4)
"""Where the model sees the frame's band, in cycles a sample. It is centred on the narrow
excitation, so that both sides gain alike, and wide enough that undoing that offers plenty."""
_SHOWN_RMS = 0.77
_SNRS = (20, 30, 40)
_BLOCK = 64
"""The stretch of depth that shares one spectrum, in pulse lengths (one over the bandwidth)."""
_ENOUGH_LINES = 16
"""With fewer, a block is made longer, or its spectrum would be mostly chance."""
_FADE = 3
"""At the ends of a line, in pulse lengths."""
_SMOOTHING = 0.06
"""Of a block's spectrum, as a share of the bandwidth."""
_MOST_GAIN = 100
"""In power."""
_MOST_SHARE = 4
"""How many times its share of what is added one line may get."""
_DRIFT = 0.25
"""Below this share of the band's centre nothing is added, and up to twice it less."""
_SILENCE = 1e-6
"""Of the frame's peak."""


def widen(frame: NDArray, band: Band, factor: float, model: Model) -> NDArray:
    """`frame`, samples × lines, with its `band` wider by `factor`, or as far as noise allows."""
    samples, lines = frame.shape
    echoes = frame - frame.mean(0, dtype=np.float64)
    scale = np.abs(echoes).max() or 1
    # A line that stops in mid-echo ends in a broadband step, which a model would amplify.
    echoes *= fade(samples, _FADE / band.width)[:, None] / scale
    length = _BLOCK / band.width * math.sqrt(max(1, _ENOUGH_LINES / lines))
    hop = fft.next_fast_len(math.ceil(min(length / 2, samples)), real=True)
    padded = np.pad(echoes.astype(np.float32), ((hop, hop + -samples % hop), (0, 0)))
    window = np.sqrt(fade(2 * hop, hop), dtype=np.float32)[:, None]
    added = np.zeros_like(padded)
    for top in range(0, len(padded) - hop, hop):
        block = slice(top, top + 2 * hop)
        shaded = padded[block] * window
        if np.abs(shaded).max() > _SILENCE:
            addition = _addition(fft.rfft(shaded, axis=0), band, factor, model)
            added[block] += window * fft.irfft(addition, axis=0)
    return frame + scale * added[hop : hop + samples]


def _addition(spectrum: NDArray, usual: Band, factor: float, model: Model) -> NDArray:
    """What to add to the `spectrum` of one block of a frame whose band is `usual`."""
    frequencies = np.linspace(0, 0.5, len(spectrum))

    def power_of(values: NDArray) -> NDArray:
        mean = np.square(np.abs(values)).mean(1)
        return smoothed(mean, _SMOOTHING * usual.width / frequencies[1]) + 1e-30

    power = power_of(spectrum)
    near = np.abs(frequencies - usual.centre) < 2 * usual.width
    across = fft.dct(spectrum[near], axis=1, norm="ortho")
    noise = power_plane(across, near.sum() / 50, spectrum.shape[1] / 20).noise
    echo = (power - noise).clip(1e-3 * power)
    band = band_of(frequencies, echo, usual.centre)
    if echo[np.searchsorted(frequencies, band.centre)] < 2 * noise or band.width < usual.width / 4:
        return np.zeros_like(spectrum)

    wanted = _widened(frequencies, echo, band, factor)
    wanted = np.minimum(wanted * echo / (echo + noise), _MOST_GAIN * power)
    restored = _through_model(spectrum, band, noise, model)
    have, may, offered = np.sqrt([power, wanted, power_of(restored)])
    share = np.divide(may - have, offered - have, np.zeros_like(have), where=offered > have)
    share = share.clip(0, 1) * ramp(frequencies / (_DRIFT * usual.centre) - 1)
    return _kept_to_live_lines(share[:, None].astype(np.float32) * (restored - spectrum), spectrum)


def _widened(frequencies: NDArray, echo: NDArray, band: Band, factor: float) -> NDArray:
    """The power of `echo`, stretched by `factor` about the centre of its `band`."""
    offsets = (frequencies - band.centre) / factor
    stretched = np.interp(band.centre + offsets, frequencies, echo)
    peak = echo[(frequencies >= band.low) & (frequencies <= band.high)].max()
    bell = peak * np.exp2(-2 * (2 * offsets / band.width) ** 2)
    # Tails that stand above a bell are clutter or harmonics, which are not to be spread.
    return np.minimum(stretched, 2 * bell)


def _through_model(spectrum: NDArray, band: Band, noise: float, model: Model) -> NDArray:
    """What `model` makes of a block's `spectrum`, when it is shown with the band that it knows."""
    samples = 2 * (len(spectrum) - 1)
    length = 2 * fft.next_fast_len(round(samples * band.width / _SHOWN.width / 2), real=True)
    shift = round(_SHOWN.centre * length - band.centre * samples)
    own = slice(max(0, -shift), min(len(spectrum), length // 2 + 1 - shift))
    moved = slice(own.start + shift, own.stop + shift)
    # Models expect noise at every frequency, even at those that the frame does not reach.
    unreached = length // 2 + 1 - (own.stop - own.start)
    parts = stream("widening").normal(0, math.sqrt(noise / 2), (unreached, 2 * spectrum.shape[1]))
    below, above = np.split(parts.astype(np.float32).view(np.complex64), [moved.start])
    shown = np.concatenate([below, spectrum[own], above])
    snr = 10 * math.log10(np.square(np.abs(shown)).mean() / noise)
    lines = fft.irfft(shown, length, axis=0)
    gain = _SHOWN_RMS / lines.std()
    nearest = min(_SNRS, key=lambda level: abs(level - snr))
    output = model(gain * lines, shape=lines.shape, condition=f"snr{nearest}")
    restored = spectrum.copy()
    restored[own] = fft.rfft(output / gain, axis=0)[moved]
    return restored


def _kept_to_live_lines(addition: NDArray, spectrum: NDArray) -> NDArray:
    """A model fills a dead line from its neighbours, with echoes that nobody recorded."""
    added, own = (np.square(np.abs(values)).sum(0) for values in (addition, spectrum))
    allowed = _MOST_SHARE * own * (added.sum() / own.sum())
    return addition * np.sqrt(np.divide(allowed, added, np.ones_like(own), where=added > allowed))
