"""The echoes from within the beam, for all lines at once, from the tables of `beam_tables`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import fft

from usbench.simulation.field import field_of
from usbench.simulation.line_spectra import Columns, anchors, distinct_lines
from usbench.simulation.scan import Scan
from usbench.simulation.spreading import MARGIN, blur_spectrum, spread_maps

_COLUMNS_AT_ONCE = 16
"""Their spectra stay in the processor's cache."""
_RINGING = 16
"""Columns, which is how far a point spreads once its blur is undone."""


class BeamSlab(NamedTuple):
    """Echoes last `period` samples from `first_sample`, which is `map_period` rows of the maps.

    Each of `mixtures` combines the maps at its frequency bin. Each of `shares` says how much of a
    sum of terms goes to each kind of line, at its bin; its terms stop at its `term_ends`. A term
    is one of `values` times one mixture, at one column from the line's anchor.
    """

    top: float
    bottom: float
    per_pitch: int
    reach: int
    first_sample: int
    period: int
    map_period: int
    scale: float
    weights: NDArray[np.float32]
    mixtures: NDArray[np.complex64]
    mixture_bins: NDArray[np.int64]
    shares: NDArray[np.complex64]
    share_bins: NDArray[np.int64]
    term_ends: NDArray[np.int64]
    term_mixtures: NDArray[np.uint32]
    term_columns: NDArray[np.uint16]
    values: NDArray[np.complex64]

    @classmethod
    def of(
        cls,
        depths: tuple[float, float],
        columns: Columns,
        timing: tuple[int, int, int],
        scale: float,
        weights: NDArray[np.float32],
        terms: Sequence[tuple[NDArray, NDArray, NDArray, NDArray]],
    ) -> BeamSlab:
        """`terms` has, for each bin, mixtures, shares, and the places and values of its terms."""
        parts, mixtures_before, terms_before = [], 0, 0
        for index, (mixtures, shares, (share, mixture, column), values) in enumerate(terms):
            used_shares, counts = np.unique(share, return_counts=True)
            used_mixtures, renumbered = np.unique(mixture, return_inverse=True)
            parts.append(
                (
                    mixtures[used_mixtures].astype(np.complex64),
                    np.full(len(used_mixtures), index),
                    shares[used_shares].astype(np.complex64),
                    np.full(len(used_shares), index),
                    terms_before + np.cumsum(counts),
                    (mixtures_before + renumbered).astype(np.uint32),
                    column,
                    values,
                )
            )
            mixtures_before += len(used_mixtures)
            terms_before += len(values)
        arrays = map(np.concatenate, zip(*parts, strict=True))
        return cls(*depths, *columns[:2], *timing, scale, weights, *arrays)


class BeamEchoes:
    """Applies slabs to scatterers."""

    def __init__(self, scan: Scan) -> None:
        self._scan, self._half_thickness = scan, field_of(scan).half_thickness
        self._kinds = distinct_lines(scan)[1]
        elements = anchors(scan, scan.line_positions)
        self._anchors = elements - elements[0]
        self._first_anchor = (elements[0] - (scan.probe.elements - 1) / 2) * scan.probe.pitch

    def __call__(
        self, slab: BeamSlab, positions: NDArray, amplitudes: NDArray, lines: slice
    ) -> NDArray:
        """Samples × `lines`, from the slab's first sample."""
        scan, border = self._scan, slab.reach + MARGIN
        pitches = self._anchors[-1] + 2 * border + 1
        columns = (
            (positions[:, 0] - self._first_anchor) / scan.probe.pitch + border
        ) * slab.per_pitch
        in_reach = (columns >= MARGIN) & (columns < pitches * slab.per_pitch - MARGIN - 1)
        if not in_reach.any():
            return np.zeros((0, 1))
        (_, y, z), columns = positions[in_reach].T, columns[in_reach]
        left = int(columns.min()) - _RINGING
        width = fft.next_fast_len(int(columns.max()) + _RINGING - left, real=True)
        row_depth = scan.sample_spacing * slab.period / slab.map_period
        maps = spread_maps(
            (int((slab.bottom - slab.top) / row_depth) + 2 * MARGIN + 2, width),
            slab.weights,
            rows=(z - slab.top) / row_depth + MARGIN,
            columns=columns - left,
            down=(z - slab.top) / (slab.bottom - slab.top),
            across=np.abs(y) / self._half_thickness,
            amplitudes=amplitudes[in_reach],
        )
        # Undone here, not in the tables, where it would magnify the terms that they drop.
        sharpening = (1 / blur_spectrum(fft.rfftfreq(width))).astype(np.float32)
        maps = fft.irfft(fft.rfft(maps, axis=1) * sharpening[:, None], width, axis=1)
        maps, left = maps[:, max(-left, 0) : pitches * slab.per_pitch - left], max(left, 0)
        mixed = np.zeros((len(slab.mixtures), 2, slab.per_pitch, pitches), np.float32)
        # As floats, a complex dot product is two real ones.
        pairs = np.stack([slab.mixtures.conj(), 1j * slab.mixtures.conj()], axis=1).view(np.float32)
        for start in range(0, maps.shape[1], _COLUMNS_AT_ONCE):
            spectra = fft.rfft(maps[:, start : start + _COLUMNS_AT_ONCE], slab.map_period, axis=0)
            _mix(mixed, spectra.view(np.float32), pairs, slab.mixture_bins, left + start)
        total = np.zeros((slab.period, scan.lines.count), np.complex64)
        _add_terms(total, mixed, slab, self._anchors, self._kinds)
        return fft.ifft(total[:, lines], axis=0).real * np.float64(slab.scale)


@njit(cache=True, nogil=True, fastmath=True)
def _mix(mixed: NDArray, spectra: NDArray, pairs: NDArray, bins: NDArray, first: int) -> None:
    """Columns a whole pitch apart end up side by side, as the lines' anchors are."""
    per_pitch = mixed.shape[2]
    for mixture in range(len(bins)):
        for column in range(spectra.shape[1]):
            real = imaginary = np.float32(0)
            for k in range(spectra.shape[2]):
                value = spectra[bins[mixture], column, k]
                real += pairs[mixture, 0, k] * value
                imaginary += pairs[mixture, 1, k] * value
            pitch, part = divmod(first + column, per_pitch)
            mixed[mixture, 0, part, pitch], mixed[mixture, 1, part, pitch] = real, imaginary


@njit(cache=True, nogil=True, fastmath=True)
def _add_terms(
    total: NDArray, mixed: NDArray, slab: BeamSlab, anchors: NDArray, kinds: NDArray
) -> None:
    count = anchors[-1] + 1
    real, imaginary = np.empty(count, np.float32), np.empty(count, np.float32)
    flat, plane, pitches = mixed.ravel(), mixed[0, 0].size if len(mixed) else 0, mixed.shape[3]
    start = 0
    for share, end in enumerate(slab.term_ends):
        real[:], imaginary[:] = 0, 0
        for term in range(start, end):
            pitch, part = divmod(np.int64(slab.term_columns[term]), slab.per_pitch)
            at = np.uint64(
                2 * plane * np.int64(slab.term_mixtures[term]) + part * pitches + pitch + MARGIN
            )
            a, b = slab.values[term].real, slab.values[term].imag
            for i in range(np.uint64(count)):
                c, d = flat[at + i], flat[at + np.uint64(plane) + i]
                real[i] += a * c - b * d
                imaginary[i] += a * d + b * c
        start = end
        # Frequencies above the sampling rate fold back, as they do in the exact engine.
        row = total[slab.share_bins[share] % len(total)]
        for line, anchor in enumerate(anchors):
            row[line] += slab.shares[share, kinds[line]] * complex(real[anchor], imaginary[anchor])
