"""Choosing how to sample the beam, from where the energy of the point response lies."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from usbench.simulation.echoes import echo_pulse
from usbench.simulation.field import field_of
from usbench.simulation.line_spectra import Columns, LineSpectra, typical_lines
from usbench.simulation.pulses import highest_frequency
from usbench.simulation.scan import Scan
from usbench.simulation.spreading import USABLE_BAND, slab_edges, table_nodes
from usbench.simulation.truncation import balance, energy, needed, needed_band, needed_span

_FREQUENCIES = 32
_DEPTH_RATIO = 1.25
_TRIAL_NODES = 64


class Plan(NamedTuple):
    """How one slab is sampled. An echo lies from `lead` samples before 2z/c to `tail` after."""

    top: float
    bottom: float
    columns: Columns
    highest_frequency: float
    lead: int
    tail: int
    depth_nodes: int
    elevation_nodes: int


def beam_half_width(scan: Scan) -> float:
    """Twice the distance from a line that holds nine tenths of the energy, at the worst depth."""
    field, widest = field_of(scan), 2
    columns = Columns(2, max(scan.transmit.elements, scan.receive.elements))
    distances = np.ceil(np.abs(columns.pitches)).astype(int)
    for depth in np.geomspace(field.top, field.bottom, 5):
        frequencies = spread_frequencies(_pulse_limit(scan, depth))
        responses = _sample(scan, np.zeros(1), np.array([depth]), columns, frequencies)
        widest = max(widest, 2 * needed(np.bincount(distances, energy(responses, axis=3)), 0.1))
    return widest * scan.probe.pitch


def beam_depths(scan: Scan) -> list[tuple[float, float]]:
    """The top and bottom of each slab. The response is smooth within them."""
    top, bottom, _ = field_of(scan)
    # Under a uniform window, it jumps wherever an F-number lets in another pair of elements.
    jumps = [
        aperture.f_number * width * scan.probe.pitch
        for aperture in (scan.transmit, scan.receive)
        if aperture.f_number and aperture.apodisation == "uniform"
        for width in range(aperture.elements - 1, 0, -2)
    ]
    stretches = pairwise(sorted({top, bottom, *(z for z in jumps if top < z < bottom)}))
    return [pair for ends in stretches for pair in pairwise(slab_edges(*ends, _DEPTH_RATIO))]


def plan_slab(scan: Scan, depths: tuple[float, float], half_width: float, share: float) -> Plan:
    """Each choice leaves out no more than `share` of the energy."""
    pitch, half_thickness = scan.probe.pitch, field_of(scan).half_thickness
    limit = _pulse_limit(scan, depths[0])
    finest = math.ceil(4 * pitch * limit / scan.sound_speed)
    fine = Columns(finest, math.ceil(2 * half_width / pitch) + 1, half_width)
    y, z = table_nodes(depths, half_thickness, 2, 3)
    responses = _sample(scan, y, z, fine, spread_frequencies(limit))
    highest = limit * needed(energy(responses, axis=0), share / 4) / _FREQUENCIES
    per_pitch = math.ceil(needed_band(responses, 3, share) * finest / USABLE_BAND)
    columns = fine._replace(per_pitch=per_pitch)

    def nodes_needed(in_z: int, in_y: int) -> int:
        """From the decay of the Chebyshev series."""
        y, z = table_nodes(depths, half_thickness, in_z, in_y)
        spectra = LineSpectra(scan, typical_lines(scan)[:1], y, z, columns)
        responses = np.array([spectra.at(f) for f in spread_frequencies(highest)[1::2]])
        return needed(energy(fft.dct(responses, axis=1, norm="ortho"), axis=1), share / 10) + 1

    lead, tail = _duration(scan, y, z, columns._replace(per_pitch=1), highest, share / 4)
    nodes = nodes_needed(_TRIAL_NODES, 1), nodes_needed(1, _TRIAL_NODES)
    return Plan(*depths, columns, highest, lead, tail, *nodes)


def spread_frequencies(highest: float) -> NDArray[np.float64]:
    return (np.arange(_FREQUENCIES) + 0.5) * highest / _FREQUENCIES


def point_balance(energies: NDArray) -> NDArray[np.float32]:
    """Raises weak points, such as those off the plane, so that a lone one is right too."""
    return balance(energies / (energies.max() or 1) + 1e-2)


def _pulse_limit(scan: Scan, depth: float) -> float:
    decay = 2 * depth * scan.attenuation * scan.internal_rate
    return scan.internal_rate * highest_frequency(echo_pulse(scan), decay, share=1e-6)


def _sample(scan: Scan, y: NDArray, z: NDArray, columns: Columns, frequencies: NDArray) -> NDArray:
    """Frequencies × points × typical lines × columns, with like energy in each point and line."""
    spectra = LineSpectra(scan, typical_lines(scan), y, z, columns)
    responses = np.array([spectra.at(frequency) for frequency in frequencies])
    responses *= balance(energy(responses, axis=2))[:, None]
    responses *= point_balance(energy(responses, axis=1))[:, None, None]
    return responses


def _duration(
    scan: Scan, y: NDArray, z: NDArray, columns: Columns, highest: float, share: float
) -> tuple[int, int]:
    pulse = len(echo_pulse(scan).samples) // scan.oversampling
    farthest = math.hypot(z[0], columns.reach * scan.probe.pitch + scan.aperture_size / 2)
    before = pulse + math.ceil(scan.aperture_size / 4 / scan.sample_spacing)
    period = before + pulse + math.ceil((farthest - z[0]) / scan.sample_spacing)
    responses = _sample(scan, y, z, columns, np.arange(0, highest, scan.sampling_rate / period))
    length = max(period, len(responses))
    by_time = energy(fft.ifft(responses, length, axis=0), axis=0)
    start, stop = needed_span(np.roll(by_time, before * length // period), share)
    return before - start * period // length, math.ceil(stop * period / length) - before
