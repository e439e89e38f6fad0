"""How a row's arrays look: their pictures, errors and spectra, and the units of the axes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from usbench.data.rows import Row
from usbench.signals import Signal
from usbench.tasks.task import Task
from usbench.ultrasound.envelope import BMODE_RANGE_DB
from usbench.ultrasound.geometry import Grid
from usbench.ultrasound.grey import WHITE

_SEGMENT = 128
_SAMPLES_A_LINE = 6
"""How far apart lines are drawn where nothing says: about as far as the simulated probe's."""
_BLANK_ENDS = 0.1
"""The share of an RF frame's depth, at each end, that may be empty or faded."""


class Extent(NamedTuple):
    left: float
    right: float
    bottom: float
    top: float


@dataclass(frozen=True)
class Scene:
    """An image. Its axes count pixels."""

    task: Task
    target: NDArray
    extent: Extent

    def picture(self, array: NDArray) -> NDArray[np.uint8]:
        return self.task.signal.picture(array, self.target)

    def error(self, array: NDArray) -> NDArray:
        return np.abs(array.clip(0, WHITE) - self.target)

    def tissue(self) -> NDArray[np.bool_]:
        """The pixels of a picture in which a crop may lie."""
        return self.task.mask(self.target) if self.task.mask else np.ones(self.target.shape, bool)


@dataclass(frozen=True)
class RfScene(Scene):
    """An RF frame as a B-mode. Its axes are in millimetres only if its scan is known."""

    grid: Grid
    axis_labels: tuple[str, str, str]
    """Across, down, and for frequency."""
    sampling_rate: float

    def picture(self, array: NDArray) -> NDArray[np.uint8]:
        from usbench.simulation import bmode_picture

        return bmode_picture(array, self.target, self.grid)

    def error(self, array: NDArray) -> NDArray:
        """In dB below the target's peak."""
        return (self.picture(array - self.target) / WHITE - 1) * BMODE_RANGE_DB

    def tissue(self) -> NDArray[np.bool_]:
        mask = np.zeros_like(self.picture(self.target), bool)
        ends = int(_BLANK_ENDS * len(mask))
        mask[ends : len(mask) - ends] = True
        return mask

    def spectrum(self, array: NDArray) -> tuple[NDArray, NDArray]:
        """Frequencies, and the mean power of the lines in dB from the peak of the target's."""
        from scipy.signal import welch

        frames = np.stack([array, self.target]).astype(np.float64)
        segment = min(_SEGMENT, len(array))
        frequencies, power = welch(
            frames, self.sampling_rate, "hann", segment, axis=1, detrend=False
        )
        return frequencies, decibels(*power.mean(axis=2))


def decibels(power: NDArray, reference: NDArray) -> NDArray:
    """From the peak of `reference`, down to a B-mode's black."""
    share = power / (reference.max() or 1)
    return 10 * np.log10(np.maximum(share, 10 ** (-BMODE_RANGE_DB / 10), dtype=np.float64))


def scene_of(task: Task, row: Row) -> Scene:
    target = row.target()
    height, width = target.shape
    counted = Extent(0, width, height, 0)
    if task.signal is not Signal.RF:
        return Scene(task, target, counted)
    if scan := task.targets.scan():
        from usbench.simulation.pictures import bmode_extent

        extent = Extent(*bmode_extent(target.shape, scan.grid))
        labels = "x (mm)", "depth (mm)", "frequency (MHz)"
        return RfScene(task, target, extent, scan.grid, labels, scan.sampling_rate / 1e6)
    grid = Grid(np.arange(height, dtype=float), _SAMPLES_A_LINE * np.arange(width, dtype=float))
    return RfScene(task, target, counted, grid, ("line", "sample", "frequency (cycles/sample)"), 1)
