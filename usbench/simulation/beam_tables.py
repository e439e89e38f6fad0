"""Tabulating the beam of every line in a slab, as a sparse product of three small bases.

The echo of a point at (x, y, z) on a line, at one frequency, is a sum of terms
value · column(x) · mixtureⱼ(weights(y, z)) · shareₘ(line). The weights are real and the same at
every frequency, so scatterers are spread only once. All but the largest terms are dropped.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from usbench.simulation.beam_plans import Plan, plan_slab, point_balance, spread_frequencies
from usbench.simulation.beam_slabs import BeamSlab
from usbench.simulation.field import field_of
from usbench.simulation.line_spectra import LineSpectra, distinct_lines, typical_lines
from usbench.simulation.scan import Scan
from usbench.simulation.spreading import depth_sampling, table_nodes, weight_table
from usbench.simulation.truncation import balance, energy, leading, skeleton, smallest_kept


class _PointBasis(NamedTuple):
    """The response at every node is `weights @ from_chosen @` the responses at `y` and `z`."""

    y: NDArray
    z: NDArray
    from_chosen: NDArray[np.float32]
    weights: NDArray


class _Terms(NamedTuple):
    """One frequency. `places` is 3 × terms: each one's share, mixture and column."""

    mixtures: NDArray
    shares: NDArray
    places: NDArray
    values: NDArray


def tabulate_slab(
    scan: Scan, depths: tuple[float, float], half_width: float, share: float
) -> BeamSlab:
    """`share` is the part of the beam's energy that each approximation may lose."""
    plan = plan_slab(scan, depths, half_width, share)
    basis = _point_basis(scan, plan, share)
    top = plan.top / scan.sample_spacing
    first_sample = math.floor(top) - plan.lead
    period = math.ceil(plan.bottom / scan.sample_spacing) + plan.tail - first_sample
    frequencies = np.arange(0, plan.highest_frequency, scan.sampling_rate / period)
    map_period, gains = depth_sampling(len(frequencies), period, top - first_sample)

    spectra = LineSpectra(scan, distinct_lines(scan)[0], basis.y, basis.z, plan.columns)
    trials = spread_frequencies(plan.highest_frequency)[1::3]
    energies = np.mean(
        [energy(np.tensordot(basis.from_chosen, spectra.at(f), 1), 1) for f in trials], axis=0
    )
    # Each kind of line has the same energy, and together they have 1 at an average frequency.
    line_factors = balance(energies * len(energies))
    terms = (
        _factorise(spectra.at(f), basis.from_chosen, line_factors, share / 2) for f in frequencies
    )
    return BeamSlab.of(
        depths=depths,
        columns=plan.columns,
        timing=(first_sample, period, map_period),
        scale=spectra.scale / scan.oversampling,
        weights=weight_table(basis.weights.reshape(plan.depth_nodes, plan.elevation_nodes, -1)),
        terms=[
            each._replace(mixtures=each.mixtures * gain)
            for each, gain in zip(terms, gains, strict=True)
        ],
    )


def _point_basis(scan: Scan, plan: Plan, share: float) -> _PointBasis:
    """Found from a few frequencies and lines, so that the rest need only a few of the nodes."""
    counts = plan.depth_nodes, plan.elevation_nodes
    y, z = table_nodes((plan.top, plan.bottom), field_of(scan).half_thickness, *counts)
    spectra = LineSpectra(scan, typical_lines(scan), y, z, plan.columns)
    gram = np.zeros((len(z), len(z)))
    for frequency in spread_frequencies(plan.highest_frequency):
        parts = spectra.at(frequency).reshape(len(z), -1).view(np.float32)
        largest = float(np.abs(parts).max()) or 1.0
        parts /= largest
        gram += (parts @ parts.T).astype(np.float64) * largest**2
    factors = point_balance(np.diag(gram))
    chosen, from_chosen, weights = skeleton(gram * np.outer(factors, factors), share)
    from_chosen = (from_chosen * factors[chosen]).astype(np.float32)
    return _PointBasis(y[chosen], z[chosen], from_chosen, weights / factors[:, None])


def _factorise(
    responses: NDArray, from_chosen: NDArray, line_factors: NDArray, loss: float
) -> _Terms:
    """`responses` is chosen nodes × lines × columns. Each step loses the energy `loss`."""
    nodes, lines, columns = responses.shape
    some = np.unique(np.linspace(0, lines - 1, 8).round().astype(int))
    sample = responses.take(some, axis=1) * line_factors[some, None]
    sample = (from_chosen @ sample.reshape(nodes, -1).view(np.float32)).view(np.complex64)
    mixtures = leading(sample @ sample.conj().T * (lines / len(some)), loss / 2)
    core = (mixtures.conj().T @ from_chosen) @ responses.reshape(nodes, -1)
    core = core.reshape(-1, lines, columns).transpose(1, 0, 2) * line_factors[:, None, None]
    by_line = core.reshape(lines, -1)
    shares = leading(by_line @ by_line.conj().T, loss)
    core = np.tensordot(shares.conj().T, core, 1)
    energies = np.square(np.abs(core))
    kept = energies >= smallest_kept(energies, loss)
    places = np.array(np.nonzero(kept), np.uint16)
    return _Terms(mixtures.T, (shares / line_factors[:, None]).T, places, core[kept])
