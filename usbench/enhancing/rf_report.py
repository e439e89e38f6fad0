"""What widening did to a frame of RF, in words and in a picture."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from numpy.typing import NDArray

from usbench.metrics.spectrum import Band, band_of, echo_spectrum, speckle_length
from usbench.ultrasound.envelope import BMODE_RANGE_DB, envelope, log_compress

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLES = ("before", "after")
_SOUND_SPEED = 1540
"""Of soft tissue, in metres a second."""


@dataclass(frozen=True)
class _Scale:
    """From samples, or cycles a sample, to the unit that is shown."""

    factor: float
    unit: str


@dataclass(frozen=True)
class RfReport:
    """A frame, samples × lines, `before` and `after`. Its echoes lie in `band` before."""

    before: NDArray
    after: NDArray
    band: Band
    fs: float | None = None
    """In Hz, where it is known."""

    def __str__(self) -> str:
        frames = self.before, self.after
        bands = (self._band_text(self._spectrum(frame)[2]) for frame in frames)
        old, new = (self._depth.factor * speckle_length(f, self.band.centre) for f in frames)
        return (
            f"−6 dB band {' → '.join(bands)} {self._frequency.unit}; "
            f"axial speckle {old:.3g} → {new:.3g} {self._depth.unit} ({old / new:.2f}× finer)"
        )

    def draw(self, file: BinaryIO) -> None:
        """Save both B-modes and both spectra as a PNG."""
        # Matplotlib is slow to import, and most runs draw nothing.
        from matplotlib.figure import Figure

        figure = Figure((14, 6.4), layout="constrained")
        figure.suptitle(str(self))
        figure.supxlabel("For research, not for diagnosis")
        left, right, spectra = figure.subplots(1, 3)
        amplitudes = [self._envelope(frame) for frame in (self.before, self.after)]
        samples, lines = self.before.shape
        # Nothing says how far apart the lines are.
        extent = (0.5, lines + 0.5, samples * self._depth.factor, 0)
        for axes, title, amplitude in zip((left, right), _TITLES, amplitudes, strict=True):
            picture = log_compress(amplitude / amplitudes[1].max())
            axes.imshow(picture, "gray", vmin=0, vmax=1, aspect="auto", extent=extent)
            axes.set(title=title, xlabel="line", ylabel=f"depth ({self._depth.unit})")
        self._draw_spectra(spectra)
        figure.savefig(file, format="png", dpi=140)

    def _draw_spectra(self, axes: Axes) -> None:
        scale = self._frequency
        for title, frame in zip(_TITLES, (self.before, self.after), strict=True):
            frequencies, power, band = self._spectrum(frame)
            peak = power[(frequencies >= band.low) & (frequencies <= band.high)].max()
            level = 10 * np.log10(power / peak + 1e-12)
            (curve,) = axes.plot(scale.factor * frequencies, level, label=title)
            axes.plot(scale.factor * np.array(band), (-6, -6), "o", color=curve.get_color())
        highest = scale.factor * min(0.5, 3 * self.band.centre)
        axes.set(title="mean spectrum", xlim=(0, highest), ylim=(-BMODE_RANGE_DB, 10))
        axes.set(xlabel=f"frequency ({scale.unit})", ylabel="power (dB)")
        axes.grid(alpha=0.3)
        axes.legend()

    def _spectrum(self, frame: NDArray) -> tuple[NDArray, NDArray, Band]:
        frequencies, power = echo_spectrum(frame, self.band.centre)
        return frequencies, power, band_of(frequencies, power, self.band.centre)

    def _band_text(self, band: Band) -> str:
        return "–".join(f"{edge * self._frequency.factor:#.3g}" for edge in band)

    def _envelope(self, frame: NDArray) -> NDArray:
        """Padded, or the loud start of each line would show at its end."""
        echoes = (frame - frame.mean(0, dtype=np.float64)) / np.ptp(self.after)
        return envelope(np.pad(echoes, ((0, len(frame)), (0, 0))))[: len(frame)]

    @property
    def _frequency(self) -> _Scale:
        return _Scale(self.fs / 1e6, "MHz") if self.fs else _Scale(1, "of fs")

    @property
    def _depth(self) -> _Scale:
        return _Scale(1e3 * _SOUND_SPEED / 2 / self.fs, "mm") if self.fs else _Scale(1, "samples")
