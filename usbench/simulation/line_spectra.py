"""The exact point response in the frequency domain, for many lines at once.

All elements are alike, so one element's spectrum is computed once, on columns that divide the
pitch. An aperture is a sum of shifted copies of it, and one that the probe's end cuts off is a
partial sum.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from usbench.simulation.echoes import (
    aperture_focusing,
    echo_pulse,
    element_surface,
    element_trapezoids,
    firing,
    internal_length,
)
from usbench.simulation.scan import Aperture, Scan

_PHASES_A_PITCH = 10_000
"""Lines that lie as far from an element, to within one of these, share a response."""


class Columns(NamedTuple):
    """Lateral positions, `per_pitch` to a pitch, out to `reach` pitches from a line's anchor.

    With a `half_width`, they hold only the beam: the response times `beam_window`.
    """

    per_pitch: int
    reach: int
    half_width: float = np.inf

    @property
    def pitches(self) -> NDArray[np.float64]:
        last = self.per_pitch * self.reach
        return np.arange(-last, last + 1) / self.per_pitch


def beam_window(offsets: NDArray, half_width: float) -> NDArray:
    """1 within `half_width` of a line, fading to 0 at twice that."""
    return np.cos(np.pi / 2 * np.clip(np.abs(offsets) / half_width - 1, 0, 1)) ** 2


def typical_lines(scan: Scan) -> NDArray[np.float64]:
    """The positions of a few lines that the probe's ends cut off by different amounts."""
    return scan.line_positions[np.array([0, 4, 1, 8]) * (scan.lines.count - 1) // 8]


def anchors(scan: Scan, lines: NDArray) -> NDArray[np.int64]:
    """The element at or just before each of the positions `lines`."""
    return np.floor(_in_elements(scan, lines) + 0.5 / _PHASES_A_PITCH).astype(np.int64)


def distinct_lines(scan: Scan) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The positions of the lines whose responses differ, and which of them each line is like."""
    lines = scan.line_positions
    cuts = (_cuts(scan, aperture, lines) for aperture in (scan.transmit, scan.receive))
    keys = np.column_stack([_phases(scan, lines), *cuts])
    _, first, kinds = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return lines[first], kinds.ravel()


class _Apertures(NamedTuple):
    """One aperture of lines that have the same phase. `cuts` is lines × (first, end) element."""

    first_column: int
    weights: NDArray[np.float32]
    delays: NDArray[np.float32]
    cuts: NDArray[np.int64]


class LineSpectra:
    """The echoes on `lines` of points at each pair of `y` and `z`, and on each of `columns`.

    Times count from 2z/c. Values are in units of `scale`, as the true ones underflow float32.
    """

    def __init__(
        self, scan: Scan, lines: NDArray, y: NDArray, z: NDArray, columns: Columns
    ) -> None:
        self._scan, self._columns, self._pulse = scan, columns, echo_pulse(scan)
        self.scale = float(np.abs(self._pulse.samples).sum())
        self._shape = (len(z), len(lines), len(columns.pitches))
        unit, pitch = internal_length(scan), scan.probe.pitch
        self._beyond = max(scan.transmit.elements, scan.receive.elements) // 2 + 2
        # An element's response is even in x.
        x = np.arange((columns.reach + self._beyond) * columns.per_pitch + 1) / columns.per_pitch
        self._trapezoids = element_trapezoids(
            element_surface(scan), x * pitch / unit, y / unit, z / unit
        )
        self._groups = []
        phases = _phases(scan, lines)
        for phase in np.unique(phases):
            members = np.flatnonzero(phases == phase)
            offsets = (columns.pitches - phase / _PHASES_A_PITCH) * pitch
            paths = 2 * np.hypot(np.hypot(y, z)[:, None], offsets).astype(np.float32)
            pair = [self._apertures(a, lines[members], z) for a in (scan.transmit, scan.receive)]
            window = beam_window(offsets, columns.half_width).astype(np.float32)
            self._groups.append((members, paths, window, pair))

    def at(self, frequency: float) -> NDArray[np.complex64]:
        """Points × lines × columns: the transform of each echo's internal samples."""
        cycles = float(frequency / self._scan.internal_rate)
        samples, start = self._pulse
        pulse = samples @ np.exp(-2j * np.pi * cycles * (start + np.arange(len(samples))))
        # Both responses are sampled by their means over a period.
        gain = np.complex64(pulse * np.sinc(cycles) ** 2 / self.scale)
        element = self._element_spectra(cycles)
        out = np.empty(self._shape, np.complex64)
        for members, paths, window, pair in self._groups:
            gains = gain * window * np.exp(paths * np.float32(-self._scan.attenuation * frequency))
            transmit, receive = (
                (a.first_column, a.weights * _phasors(a.delays, cycles), a.cuts) for a in pair
            )
            _two_way(out, members, element, self._columns.per_pitch, gains, transmit, receive)
        return out

    def _apertures(self, aperture: Aperture, lines: NDArray, z: NDArray) -> _Apertures:
        scan, unit = self._scan, internal_length(self._scan)
        first = scan.first_element(aperture, lines[0])
        indices = first + np.arange(aperture.elements)
        elements = (indices - (scan.probe.elements - 1) / 2) * scan.probe.pitch / unit
        weights, delays = firing(aperture_focusing(scan, aperture, lines[0]), elements, z / unit)
        first_column = (self._beyond + anchors(scan, lines)[0] - first) * self._columns.per_pitch
        return _Apertures(
            int(first_column),
            weights.astype(np.float32),
            delays.astype(np.float32),
            _cuts(scan, aperture, lines),
        )

    def _element_spectra(self, cycles: float) -> NDArray[np.complex64]:
        arrivals, across, along, areas = self._trapezoids
        half = np.empty(arrivals.shape[::2], np.complex64)
        # A few points at a time stay in the processor's cache.
        step = 1 + 2**15 // arrivals[0].size
        for part in (slice(start, start + step) for start in range(0, len(half), step)):
            heights = areas[part] * _sinc(across[part], cycles) * _sinc(along[part], cycles)
            angles = arrivals[part] * np.float32(-2 * np.pi * cycles)
            half.real[part] = np.einsum("prx,prx->px", heights, np.cos(angles))
            half.imag[part] = np.einsum("prx,prx->px", heights, np.sin(angles))
        return np.concatenate([half[:, :0:-1], half], axis=1)


def _sinc(lengths: NDArray[np.float32], cycles: float) -> NDArray[np.float32]:
    """`np.sinc(lengths * cycles)` for positive lengths, in a third of the time."""
    angles = lengths * np.float32(max(np.pi * cycles, 1e-12))
    return np.sin(angles) / angles


def _phasors(delays: NDArray[np.float32], cycles: float) -> NDArray[np.complex64]:
    angles = delays * np.float32(-2 * np.pi * cycles)
    return np.cos(angles) + np.complex64(1j) * np.sin(angles)


def _in_elements(scan: Scan, lines: NDArray) -> NDArray:
    return lines / scan.probe.pitch + (scan.probe.elements - 1) / 2


def _phases(scan: Scan, lines: NDArray) -> NDArray[np.int64]:
    past_anchor = _in_elements(scan, lines) - anchors(scan, lines)
    return np.rint(past_anchor * _PHASES_A_PITCH).astype(np.int64)


def _cuts(scan: Scan, aperture: Aperture, lines: NDArray) -> NDArray[np.int64]:
    """For each line, the slice of its aperture that lies on the probe."""
    first = np.array([scan.first_element(aperture, line) for line in lines])
    return np.clip(np.column_stack([-first, scan.probe.elements - first]), 0, aperture.elements)


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _running_sums(out: NDArray, element: NDArray, first: int, step: int, weights: NDArray) -> None:
    """Row n of `out` (elements + 1 × real and imaginary × columns) sums the first n elements."""
    for n in range(len(weights)):
        a, b, at = weights[n].real, weights[n].imag, np.uint64(first - n * step)
        before, after = out[n], out[n + 1]
        for i in range(np.uint64(out.shape[2])):
            real, imaginary = element[0, at + i], element[1, at + i]
            after[0, i] = before[0, i] + a * real - b * imaginary
            after[1, i] = before[1, i] + a * imaginary + b * real


@njit(cache=True, nogil=True, fastmath=True)
def _two_way(
    out: NDArray,
    members: NDArray,
    element: NDArray,
    per_pitch: int,
    gains: NDArray,
    transmit: tuple[int, NDArray, NDArray],
    receive: tuple[int, NDArray, NDArray],
) -> None:
    columns = out.shape[2]
    sent = np.zeros((transmit[1].shape[1] + 1, 2, columns), np.float32)
    heard = np.zeros((receive[1].shape[1] + 1, 2, columns), np.float32)
    parts = np.empty((2, element.shape[1]), np.float32)
    for point in range(len(out)):
        for i in range(element.shape[1]):
            parts[0, i], parts[1, i] = element[point, i].real, element[point, i].imag
        _running_sums(sent, parts, transmit[0], per_pitch, transmit[1][point])
        _running_sums(heard, parts, receive[0], per_pitch, receive[1][point])
        for n in range(len(members)):
            a, b = sent[transmit[2][n, 0]], sent[transmit[2][n, 1]]
            c, d = heard[receive[2][n, 0]], heard[receive[2][n, 1]]
            target, gain = out[point, members[n]], gains[point]
            for i in range(columns):
                outward = complex(b[0, i] - a[0, i], b[1, i] - a[1, i])
                back = complex(d[0, i] - c[0, i], d[1, i] - c[1, i])
                target[i] = gain[i] * outward * back
