"""Widening the RF frames of one file, one by one, and saying what that did."""

from pathlib import Path

from numpy.typing import NDArray

from usbench.enhancing.rf_report import RfReport
from usbench.enhancing.widening import widen
from usbench.formats.arrays import ArrayError
from usbench.methods import Model
from usbench.metrics.spectrum import Band, echo_band
from usbench.plumbing.progress import say

DEFAULT_WIDEN, MOST_WIDEN = 1.5, 3


class Widener:
    """Call it on each frame of a file, samples × lines, and then ask for its `report`."""

    def __init__(self, model: Model, factor: float = DEFAULT_WIDEN) -> None:
        self._model, self._factor = model, factor
        self._first: tuple[NDArray, NDArray, Band] | None = None
        self._without_echoes = 0

    def __call__(self, frame: NDArray) -> NDArray:
        try:
            band = echo_band(frame)
        except ArrayError:
            self._without_echoes += 1
            return frame
        wide = widen(frame, band, self._factor, self._model)
        self._first = self._first or (frame, wide, band)
        return wide

    def report(self, source: Path, fs: float | None, fc: float | None) -> RfReport:
        """Say, and return, what became of the first frame. `fs` and `fc` are in Hz, if known.

        Raises an `ArrayError` if no frame had echoes.
        """
        if self._first is None:
            raise ArrayError("its lines do not oscillate, as RF does along depth")
        report = RfReport(*self._first, fs)
        say(f"{source}: {report}")
        if fs and fc and not report.band.low < fc / fs < report.band.high:
            say(f"{source}: fc is {fc:g} Hz, outside the measured band, which was used instead")
        if self._without_echoes:
            say(f"{source}: frames with no echoes, left as they were: {self._without_echoes}")
        return report
