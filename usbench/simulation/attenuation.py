"""Attenuation in the exact engine: linear in frequency, with no dispersion."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from usbench.simulation.pulses import Waveform, highest_frequency

_TERMS = 6
_GROUP_NEPERS = 2.0
"""How much the attenuation of the pulse's highest frequency may vary within a group."""
_PADDING = 4
"""Attenuation lengthens a pulse by about decay/2π samples, so this is 25 times as much."""


def attenuated(echoes: NDArray, decays: NDArray) -> NDArray:
    """Each row filtered by exp(−its decay · frequency), with the frequency in cycles a sample."""
    if not decays.any():
        return echoes
    length = fft.next_fast_len(echoes.shape[1] + math.ceil(_PADDING * decays.max()), real=True)
    spectra = fft.rfft(echoes, length) * np.exp(-np.outer(decays, fft.rfftfreq(length)))
    return fft.irfft(spectra, length)[:, : echoes.shape[1]]


def attenuated_terms(
    pulse: Waveform, decays: NDArray
) -> Iterator[tuple[NDArray | slice, NDArray, list[Waveform]]]:
    """Groups of echoes, each one's shares (members × terms), and the pulse of each term.

    An echo's spectrum is the pulse's times exp(−decay · frequency), with the frequency in cycles a
    sample. Its pulse is the sum of the group's, weighted by its shares: a Taylor series in decay.
    """
    if not decays.any():
        yield slice(None), np.ones((1, 1)), [pulse]
        return
    step = _GROUP_NEPERS / highest_frequency(pulse, 0, share=1e-6)
    groups = np.rint(decays / step)
    for group in np.unique(groups):
        members, decay = np.flatnonzero(groups == group), group * step
        padding = math.ceil(_PADDING * (decay + step))
        padded = np.pad(pulse.samples, padding)
        length = fft.next_fast_len(2 * len(padded), real=True)
        frequencies = fft.rfftfreq(length)
        spectrum = fft.rfft(padded, length) * np.exp(-decay * frequencies)
        terms = (spectrum * (-frequencies) ** n / math.factorial(n) for n in range(_TERMS))
        pulses = [
            Waveform(fft.irfft(t, length)[: len(padded)], pulse.start - padding) for t in terms
        ]
        yield members, np.vander(decays[members] - decay, _TERMS, increasing=True), pulses
