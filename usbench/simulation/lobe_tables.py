"""Tabulating what lies beside the beam: grating lobes, and the waves from an aperture's edges.

These echoes are 20 to 40 dB down, but come from as far aside as the frame is deep. Seen from the
line's origin they change slowly with range, so they are tabulated by angle, in rings.
"""

import math
from itertools import pairwise

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy import fft

from usbench.simulation.echoes import Beam, echo_pulse, echo_span
from usbench.simulation.field import field_of
from usbench.simulation.line_spectra import beam_window, distinct_lines, typical_lines
from usbench.simulation.lobe_rings import LobeRing, angles_of
from usbench.simulation.scan import Scan
from usbench.simulation.spreading import (
    MARGIN,
    USABLE_BAND,
    blur_spectrum,
    depth_sampling,
    slab_edges,
    table_nodes,
    weight_table,
)
from usbench.simulation.truncation import (
    energy,
    needed,
    needed_band,
    needed_span,
    skeleton,
    smallest_kept,
)

_RANGE_RATIO = 1.25
_NODES, _NEAR_NODES = (5, 16), (9, 28)
"""In range and in elevation. Within half an aperture of the probe, echoes change faster."""
_TRIAL_ANGLES = 48
_LOOSEST_SHARE = 0.05
_SAMPLES_A_CYCLE = 16
"""An internal rate that is quick, and good enough for echoes this weak."""


def lobe_ranges(scan: Scan) -> list[tuple[float, float]]:
    """The inner and outer radius of each ring."""
    top, bottom, _ = field_of(scan)
    # The near end of an aperture hears a point before its centre does.
    farthest = scan.deepest_heard + scan.aperture_size / 8
    return list(pairwise(slab_edges(top, max(bottom, farthest), _RANGE_RATIO)))


def tabulate_ring(
    scan: Scan, ranges: tuple[float, float], half_width: float, share: float
) -> LobeRing | None:
    """Each approximation loses `share` of a line's energy. None if the lobes have little more."""
    echoes = _Echoes(scan, ranges, half_width)
    fine = angles_of(math.ceil(np.pi * scan.aperture_size / scan.wavelength * 3))
    whole = np.array([echoes.typical(line, fine, windowed=False) for line in typical_lines(scan)])
    trial = whole * echoes.window(*echoes.typical_point, fine)[:, None]
    lobe_share = (energy(trial, axis=0) / (energy(whole, axis=0) + 1e-300)).max()
    if lobe_share < 2 * share:
        return None
    share = min(share / lobe_share, _LOOSEST_SHARE)

    echoes.crop(*needed_span(energy(trial, axis=2), share / 8))
    first_sample = math.floor(ranges[0] / scan.sample_spacing) + echoes.first
    thickness = math.ceil((ranges[1] - ranges[0]) / scan.sample_spacing) + 1
    period = fft.next_fast_len(thickness + echoes.length, real=True)
    bins = needed(energy(fft.rfft(trial, period + trial.shape[2]), axis=2), share / 8)
    bins = min(math.ceil(bins * period / (period + trial.shape[2])), period // 2 + 1)
    map_period, gains = depth_sampling(bins, period, ranges[0] / scan.sample_spacing - first_sample)
    gains *= np.exp(-2j * np.pi * np.arange(bins) * echoes.first / period)
    band = needed_band(trial, 1, share / 2) * (len(fine) - 2 * MARGIN - 2)
    angles = angles_of(math.ceil(band / USABLE_BAND))

    some, factors = _telling_angles(fine, energy(trial, axis=1))
    nodes = _NEAR_NODES if ranges[0] < scan.aperture_size / 2 else _NODES
    y, radii = table_nodes(ranges, field_of(scan).half_thickness, *nodes)
    at_nodes = np.hstack(
        [
            (echoes(line, y, radii, some) * factors).reshape(len(y), -1)
            for line in typical_lines(scan)[:2]
        ]
    )
    chosen, from_chosen, weights = skeleton(at_nodes @ at_nodes.T, share)
    lines, kinds = distinct_lines(scan)
    samples = np.array([(echoes.typical(line, some) * factors).ravel() for line in lines])
    tabulated, alike = _representatives(samples, share)

    def table(line: float) -> tuple[NDArray, NDArray]:
        kernels = np.tensordot(from_chosen, echoes(line, y[chosen], radii[chosen], angles), 1)
        return _largest_cells(fft.rfft(kernels, period)[:, :, :bins].T, gains, share / 2)

    cells, values = zip(*map(table, lines[tabulated]), strict=True)
    return LobeRing(
        *ranges,
        half_width=half_width,
        angle_steps=len(angles) - 2 * MARGIN - 2,
        first_sample=first_sample,
        period=period,
        map_period=map_period,
        scale=echoes.scale,
        weights=weight_table(weights.reshape(*nodes, -1)),
        tables=alike[kinds],
        table_starts=np.cumsum([0, *map(len, cells)]),
        cells=np.concatenate(cells),
        values=np.concatenate(values),
    )


class _Echoes:
    """The exact engine's echoes of points in a ring, timed from their range, less the beam."""

    def __init__(self, scan: Scan, ranges: tuple[float, float], half_width: float) -> None:
        enough = math.ceil(_SAMPLES_A_CYCLE * scan.excitation.frequency / scan.sampling_rate)
        self._scan = replace(scan, oversampling=min(scan.oversampling, enough))
        self._field, self._half_width = field_of(scan), half_width
        self.scale = float(np.abs(echo_pulse(self._scan).samples).sum())
        self.first, self.length = -echo_span(scan), 2 * echo_span(scan)
        self.typical_point = np.array([self._field.half_thickness / 8]), np.array([np.mean(ranges)])

    def crop(self, start: int, stop: int) -> None:
        self.first, self.length = self.first + start, stop - start

    def typical(self, line: float, angles: NDArray, windowed: bool = True) -> NDArray:
        return self(line, *self.typical_point, angles, windowed)[0]

    def window(self, y: NDArray, radii: NDArray, angles: NDArray) -> NDArray:
        """For each point and angle in turn. It also fades out above the field, which is empty."""
        x, _, z = self._positions(y, radii, angles).T
        below_top = np.sin(np.pi / 2 * np.clip(z / self._field.top, 0, 1)) ** 2
        return (1 - beam_window(x, self._half_width)) * below_top

    def __call__(
        self, line: float, y: NDArray, radii: NDArray, angles: NDArray, windowed: bool = True
    ) -> NDArray:
        """Pairs of `y` and `radii` × `angles` × samples."""
        scan, positions = self._scan, self._positions(y, radii, angles)
        window = self.window(y, radii, angles) if windowed else (positions[:, 2] > 0) * 1.0
        heard, ranges = window > 0, radii.repeat(len(angles))
        out = np.zeros((len(positions), self.length))
        out[heard] = Beam(scan, line).point_responses(
            positions[heard] + (line, 0, 0), self.first, self.length, ranges[heard]
        )
        return (out * (window / self.scale)[:, None]).reshape(len(y), len(angles), -1)

    def _positions(self, y: NDArray, radii: NDArray, angles: NDArray) -> NDArray:
        in_plane = np.sqrt(np.maximum(radii**2 - y**2, 0))[:, None]
        parts = in_plane * np.sin(angles), y[:, None], in_plane * np.cos(angles)
        return np.stack(np.broadcast_arrays(*parts), axis=-1).reshape(-1, 3)


def _telling_angles(angles: NDArray, energies: NDArray) -> tuple[NDArray, NDArray]:
    """A few, chosen by their energy, and the factors with which their echoes stand for all."""
    quantiles = (np.arange(_TRIAL_ANGLES) + 0.5) / _TRIAL_ANGLES
    picks = np.searchsorted(np.cumsum(energies), quantiles * energies.sum())
    return angles[picks], energies[picks, None] ** -0.5


def _representatives(samples: NDArray, share: float) -> tuple[list[int], NDArray]:
    """A few rows that all are near to, and which of those few is nearest to each."""
    gram = samples @ samples.T
    own = np.diag(gram)
    distances = own + own[:, None] - 2 * gram
    near, left, chosen = distances <= share * own, np.ones(len(gram), bool), []
    while left.any():
        chosen.append(int(np.argmax((near & left).sum(axis=1))))
        left &= ~near[chosen[-1]]
    return chosen, distances[chosen].argmin(axis=0)


def _largest_cells(spectra: NDArray, gains: NDArray, share: float) -> tuple[NDArray, NDArray]:
    """The indices and values of the cells of `spectra` (bins × angles × rank) that matter."""
    # Counted before the blur is undone, which magnifies some cells but not their echoes.
    loss = share * energy(spectra, axis=0).sum()
    spectra = _undo_angular_blur(spectra)
    energies = np.square(np.abs(spectra)).sum(axis=2)
    kept = energies >= smallest_kept(energies, loss)
    spectra *= (gains / blur_spectrum(np.zeros(1)))[:, None, None]
    return np.flatnonzero(kept).astype(np.uint32), spectra[kept].astype(np.complex64)


def _undo_angular_blur(spectra: NDArray) -> NDArray:
    count = spectra.shape[1]
    length = fft.next_fast_len(count)
    blur = blur_spectrum(fft.fftfreq(length))
    return fft.ifft(fft.fft(spectra, length, axis=1) * (blur[0] / blur)[:, None], axis=1)[:, :count]
