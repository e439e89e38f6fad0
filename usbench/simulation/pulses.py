"""Excitations and impulse responses, and the two-way pulse that they make."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from usbench.plumbing.settings import Settings
from usbench.simulation.units import check_frequency, check_range


class Waveform(NamedTuple):
    """Sample k is at time `(start + k) / rate`."""

    samples: NDArray[np.float64]
    start: int


def excitation_spectrum(frequencies: NDArray, centre: float, bandwidth: float) -> NDArray:
    """The zero-phase spectrum that is 1 at `centre` and 1/2 at `centre ± bandwidth/2`, in Hz."""
    return 2.0 ** -(((np.abs(frequencies) - centre) / (bandwidth / 2)) ** 2)


class Gaussian(Settings, frozen=True, tag="gaussian", tag_field="shape"):
    """The pulse whose spectrum is `excitation_spectrum`, centred on time 0."""

    frequency: float
    bandwidth: float

    def __post_init__(self) -> None:
        check_frequency("frequency", self.frequency)
        check_frequency("bandwidth", self.bandwidth)

    @property
    def duration(self) -> float:
        return 8 / self.bandwidth

    def sampled(self, rate: float) -> Waveform:
        half = round(self.duration * rate / 2)
        count = 2 * half + 1
        frequencies = np.fft.rfftfreq(count, 1 / rate)
        spectrum = excitation_spectrum(frequencies, self.frequency, self.bandwidth)
        return Waveform(np.roll(np.fft.irfft(spectrum, count), half) * rate, -half)


class Sine(Settings, frozen=True, tag="sine", tag_field="shape"):
    """A burst that is centred on time 0, or starts there as in Field II's examples."""

    frequency: float
    cycles: float
    hann: bool = False
    centred: bool = True

    def __post_init__(self) -> None:
        check_frequency("frequency", self.frequency)
        check_range("cycles", self.cycles, 0.5, 100)

    @property
    def duration(self) -> float:
        return self.cycles / self.frequency

    def sampled(self, rate: float) -> Waveform:
        length = self.duration * rate
        if self.centred:
            steps = np.arange(-int(length / 2), int(length / 2) + 1)
            window = np.cos(np.pi * steps / length) ** 2
        else:
            steps = np.arange(int(length + 1e-9) + 1)
            # MATLAB's `hanning`, which has no zero end points.
            window = np.hanning(len(steps) + 2)[1:-1]
        sine = np.sin(2 * np.pi * self.frequency * steps / rate)
        return Waveform(sine * window if self.hann else sine, int(steps[0]))


Pulse = Gaussian | Sine


def two_way_pulse(excitation: Pulse, impulse_response: Pulse, rate: float) -> Waveform:
    """The excitation after the transducer has filtered it on transmit and on receive."""
    drive, response = excitation.sampled(rate), impulse_response.sampled(rate)
    samples = np.convolve(np.convolve(response.samples, response.samples), drive.samples)
    return Waveform(samples / rate**2, drive.start + 2 * response.start)


def highest_frequency(pulse: Waveform, decay: float, share: float) -> float:
    """The frequency, in cycles a sample, that has only `share` of the pulse's energy above it.

    The spectrum is first multiplied by exp(−`decay` · frequency).
    """
    length = 16 * len(pulse.samples)
    frequencies = np.fft.rfftfreq(length)
    power = np.abs(np.fft.rfft(pulse.samples, length) * np.exp(-decay * frequencies)) ** 2
    return float(frequencies[np.searchsorted(np.cumsum(power), (1 - share) * power.sum())])
