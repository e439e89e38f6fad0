"""From IQ to the RF that it stands for, and back. Frames are samples × lines."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft


@dataclass(frozen=True)
class Carrier:
    cycles: float
    """The carrier's frequency over the IQ's sampling rate."""
    demodulated: bool = True
    """If not, the samples still turn with the carrier, as those of `hilbert(rf)` do."""

    @classmethod
    def of(cls, iq: NDArray, cycles: float) -> Carrier:
        """Demodulated, unless `iq` turns from sample to sample much as the carrier does."""
        centred = iq - iq.mean(0)
        turn = np.vdot(centred[:-1], centred[1:])
        from_carrier = np.angle(turn * np.exp(-2j * np.pi * cycles))
        return cls(cycles, bool(abs(np.angle(turn)) <= 2 * abs(from_carrier)))

    @property
    def factor(self) -> int:
        """RF samples for each IQ sample: four, unless the band needs more."""
        return max(4, math.ceil(2 * self.cycles + 1))

    def to_rf(self, iq: NDArray) -> NDArray:
        baseband = iq if self.demodulated else iq * self._wave(len(iq), 1).conj()
        fine = _resample(baseband, self.factor * len(iq))
        return (fine * self._wave(len(fine), self.factor)).real.astype(iq.real.dtype)

    def to_iq(self, rf: NDArray) -> NDArray:
        spectrum = fft.rfft(rf, axis=0)
        spectrum[1 : (len(rf) + 1) // 2] *= 2
        analytic = fft.ifft(spectrum, len(rf), axis=0)
        iq = _resample(analytic * self._wave(len(rf), self.factor).conj(), len(rf) // self.factor)
        return iq if self.demodulated else iq * self._wave(len(iq), 1)

    def _wave(self, samples: int, factor: int) -> NDArray:
        return np.exp(2j * np.pi * self.cycles / factor * np.arange(samples))[:, None]


def _resample(lines: NDArray, length: int) -> NDArray:
    # scipy.signal takes a second to import, and only IQ needs it.
    from scipy.signal import resample

    return resample(lines, length, axis=0)
