"""The physics that both engines share: Tupholme and Stepanishen's spatial impulse response.

The compiled functions measure every length in the distance that sound travels in one internal
sample, so that a path length is also an arrival time.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from usbench.simulation.attenuation import attenuated, attenuated_terms
from usbench.simulation.pulses import Waveform, two_way_pulse
from usbench.simulation.scan import Aperture, Scan

Floats = NDArray[np.float64]

# A trapezoid's slope is infinite when a side is seen head on; this much blur is far below the
# error of sampling.
SHORTEST_SIDE = 0.01

# No "reassoc": the slopes of a trapezoid are large and must cancel.
_compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})


class Surface(NamedTuple):
    """The rectangles of one element, about its centre. `tilt` is the lens's slope in y."""

    x: Floats
    y: Floats
    z: Floats
    tilt_sin: Floats
    tilt_cos: Floats
    width: float
    height: float
    lens_curvature: float
    curvature_correction: bool


class Focusing(NamedTuple):
    """One aperture on one line. No `foci` means dynamic focus, and an `f_number` of 0 none."""

    line: float
    elements: Floats
    centre: float
    window_width: float
    hann: bool
    f_number: float
    foci: Floats
    zone_starts: Floats


class Beam:
    """The pulse-echo response of one line."""

    def __init__(self, scan: Scan, line_position: float) -> None:
        self._unit = internal_length(scan)
        self._line = line_position
        self._oversampling = scan.oversampling
        self._surface = element_surface(scan)
        self._transmit = aperture_focusing(scan, scan.transmit, line_position)
        self._receive = aperture_focusing(scan, scan.receive, line_position)
        self._pulse = echo_pulse(scan)
        self._decay = 2 * scan.attenuation * scan.internal_rate
        # Paths, delays and changes of zone can each spread arrivals by an aperture's size.
        self._longest_response = int(4 * scan.aperture_size / self._unit) + 16

    def line(self, positions: Floats, amplitudes: Floats, samples: int) -> Floats:
        """The RF line of scatterers at `positions` (N × 3), from time 0."""
        rf = np.zeros(samples)
        for members, shares, pulses in attenuated_terms(self._pulse, self._decays(positions)):
            weights = amplitudes[members, None] * shares
            traces = self._traces(positions[members], weights, pulses[0], 0, samples, np.zeros(0))
            for trace, pulse in zip(traces, pulses, strict=True):
                rf += self._filtered(trace[None], pulse, samples)[0]
        return rf

    def point_responses(
        self, positions: Floats, first: int, samples: int, ranges: Floats | None = None
    ) -> Floats:
        """N × `samples`: each point's echo, from `first` samples after time 2r/c.

        r is its entry in `ranges`, or else its depth.
        """
        origins = (positions[:, 2] if ranges is None else ranges) / self._unit
        traces = self._traces(
            positions, np.ones((len(origins), 1)), self._pulse, first, samples, origins
        )
        echoes = self._filtered(traces[: len(origins)], self._pulse, samples)
        return attenuated(echoes, self._decays(positions) / self._oversampling)

    def _decays(self, positions: Floats) -> Floats:
        """Each echo's path is taken from the line's origin on the probe, and back."""
        return self._decay * np.linalg.norm(positions - (self._line, 0, 0), axis=1)

    def _traces(
        self,
        positions: Floats,
        weights: Floats,
        pulse: Waveform,
        first: int,
        samples: int,
        origins: Floats,
    ) -> Floats:
        taps, count = len(pulse.samples), len(origins) or weights.shape[1]
        traces = np.zeros((count, (samples - 1) * self._oversampling + taps))
        _add_echoes(
            traces,
            first * self._oversampling - (pulse.start + taps - 1),
            np.ascontiguousarray(positions / self._unit),
            np.ascontiguousarray(weights, np.float64),
            origins,
            self._surface,
            self._transmit,
            self._receive,
            self._longest_response,
        )
        return traces

    def _filtered(self, traces: Floats, pulse: Waveform, samples: int) -> Floats:
        return _filter_and_decimate(traces, pulse.samples[::-1].copy(), self._oversampling, samples)


def internal_length(scan: Scan) -> float:
    """The unit of length of the compiled functions, in metres."""
    return scan.sound_speed / scan.internal_rate


def echo_pulse(scan: Scan) -> Waveform:
    """What h_transmit ∗ h_receive is convolved with, at the internal rate."""
    pulse = two_way_pulse(scan.excitation, scan.probe.impulse_response, scan.internal_rate)
    # Each of the two responses is an area over a distance, in internal units.
    return Waveform(pulse.samples * internal_length(scan) ** 2, pulse.start)


def echo_span(scan: Scan) -> int:
    """An echo lies within this many samples of the time that its range gives."""
    pulse = len(echo_pulse(scan).samples) // scan.oversampling
    return pulse + math.ceil(scan.aperture_size / 2 / scan.sample_spacing)


def element_surface(scan: Scan) -> Surface:
    probe, unit = scan.probe, internal_length(scan)
    across, along = probe.rectangles
    width, height = (probe.pitch - probe.kerf) / unit, probe.height / unit
    x, y = (
        fractions.ravel()
        for fractions in np.meshgrid(*((np.arange(n) + 0.5) / n - 0.5 for n in (across, along)))
    )
    if probe.lens_focus is None:
        curvature, tilt, y, z = 0.0, 0 * y, y * height, 0 * y
    else:
        radius = probe.lens_focus / unit
        arc = 2 * math.asin(height / (2 * radius))
        curvature, tilt, height = 1 / radius, y * arc, radius * arc
        y, z = radius * np.sin(tilt), radius * (1 - np.cos(tilt))
    return Surface(
        x * width,
        y,
        z,
        np.sin(tilt),
        np.cos(tilt),
        width / across,
        height / along,
        curvature,
        probe.curvature_correction,
    )


def aperture_focusing(scan: Scan, aperture: Aperture, line_position: float) -> Focusing:
    probe, unit = scan.probe, internal_length(scan)
    indices = scan.first_element(aperture, line_position) + np.arange(aperture.elements)
    positions = (indices - (probe.elements - 1) / 2) * probe.pitch / unit
    return Focusing(
        line=float(line_position / unit),
        elements=positions[(indices >= 0) & (indices < probe.elements)],
        centre=float(positions.mean()),
        # MATLAB's `hanning` falls to zero one element past each end.
        window_width=(aperture.elements + 1) * probe.pitch / unit,
        hann=aperture.apodisation == "hann",
        f_number=float(aperture.f_number or 0),
        foci=np.array(aperture.foci, np.float64) / unit,
        zone_starts=np.array(aperture.zone_starts, np.float64) / unit,
    )


@_compiled
def _apodisation(focusing: Focusing, element: float, z: float) -> float:
    width = focusing.window_width
    if focusing.f_number:
        width = min(width, z / focusing.f_number)
    window_position = (element - focusing.centre) / width
    if abs(window_position) >= 0.5:
        return 0.0
    return math.cos(math.pi * window_position) ** 2 if focusing.hann else 1.0


@_compiled
def _delay(offset_squared: float, focus: float) -> float:
    """Of an element this far aside from the line. An infinite focus is a plane wave."""
    return 0.0 if focus == math.inf else focus - math.sqrt(offset_squared + focus**2)


@_compiled
def firing(focusing: Focusing, elements: Floats, depths: Floats) -> tuple[Floats, Floats]:
    """The weights and the first zone's delays, as `depths` × `elements`."""
    weights = np.empty((len(depths), len(elements)))
    delays = np.empty_like(weights)
    for i, z in enumerate(depths):
        focus = focusing.foci[0] if len(focusing.foci) else z
        for j, element in enumerate(elements):
            weights[i, j] = _apodisation(focusing, element, z)
            delays[i, j] = _delay((element - focusing.line) ** 2, focus)
    return weights, delays


def element_trapezoids(surface: Surface, x: Floats, y: Floats, z: Floats) -> NDArray[np.float32]:
    """The arrival less z, two side lengths and area of each rectangle of an element at x = 0.

    The shape is 4 × (y, z) pairs × rectangles × `x`.
    """
    alone = Focusing(0.0, np.zeros(1), 0.0, 1.0, False, 0.0, np.zeros(0), np.zeros(0))
    return _each_points_trapezoids(x, y, z, surface, alone)


@_compiled
def _each_points_trapezoids(
    x: Floats, y: Floats, z: Floats, surface: Surface, focusing: Focusing
) -> NDArray[np.float32]:
    out = np.empty((4, len(z), len(surface.x), len(x)), np.float32)
    one = np.empty((4, len(surface.x)))
    for i in range(len(z)):
        for j in range(len(x)):
            for rectangle in range(_trapezoids(one, x[j], y[i], z[i], surface, focusing)):
                one[0, rectangle] -= z[i]
                for quantity in range(4):
                    out[quantity, i, rectangle, j] = one[quantity, rectangle]
    return out


@_compiled
def _trapezoids(
    out: Floats, x: float, y: float, z: float, surface: Surface, focusing: Focusing
) -> int:
    """Fill the rows of `out` with each active rectangle's arrival, two side lengths and area."""
    arrivals, across, along, areas = out[0], out[1], out[2], out[3]
    focus = focusing.foci[0] if len(focusing.foci) else z
    nearest = max(surface.width, surface.height) / 2
    correction = 1 / 24 if surface.curvature_correction else 0.0
    count = 0
    for element in focusing.elements:
        weight = _apodisation(focusing, element, z)
        if not weight:
            continue
        area = weight * surface.width * surface.height / (2 * math.pi)
        offset_squared = (element - focusing.line) ** 2
        first_delay = _delay(offset_squared, focus)
        for i in range(len(surface.x)):
            dx, dy, dz = x - element - surface.x[i], y - surface.y[i], z - surface.z[i]
            distance = max(math.sqrt(dx * dx + dy * dy + dz * dz), nearest)
            inverse = 1 / distance
            sideways = dx * inverse
            upwards = (dy * surface.tilt_cos[i] + dz * surface.tilt_sin[i]) * inverse
            facing = (dz * surface.tilt_cos[i] - dy * surface.tilt_sin[i]) * inverse
            # The mean path over a rectangle is longer than the path to its centre.
            extra_path = correction * (
                surface.width**2 * (1 - sideways**2) * inverse
                + surface.height**2 * ((1 - upwards**2) * inverse - facing * surface.lens_curvature)
            )
            delay = first_delay
            zone = 0
            while zone < len(focusing.zone_starts) and distance >= focusing.zone_starts[zone]:
                zone += 1
            if zone:
                delay = _delay(offset_squared, focusing.foci[zone])
            arrivals[count] = distance + extra_path + delay
            across[count] = max(surface.width * abs(sideways), SHORTEST_SIDE)
            along[count] = max(surface.height * abs(upwards), SHORTEST_SIDE)
            areas[count] = area * inverse
            count += 1
    return count


@_compiled
def _add_corner(second_difference: Floats, time: float, slope: float) -> None:
    """A ramp's mean over each sample period has a quadratic B-spline as second difference."""
    index = np.uint64(np.int64(time + 0.5))
    late = time + 0.5 - np.int64(index)
    before, after = 0.5 * slope * (1 - late) ** 2, 0.5 * slope * late**2
    second_difference[index] += before
    second_difference[index + np.uint64(1)] += slope - before - after
    second_difference[index + np.uint64(2)] += after


@_compiled
def _sample_response(out: Floats, trapezoids: Floats, count: int, origin: float) -> tuple[int, int]:
    """Sum the trapezoids into `out`, timed from `origin`. Gives its first sample and length."""
    arrivals, across, along, areas = trapezoids[0], trapezoids[1], trapezoids[2], trapezoids[3]
    earliest, latest = np.inf, -np.inf
    for i in range(count):
        half = (across[i] + along[i]) / 2
        earliest, latest = min(earliest, arrivals[i] - half), max(latest, arrivals[i] + half)
    start = math.floor(earliest - origin)
    length = math.ceil(latest - origin) - start + 1
    out[: length + 3] = 0
    for i in range(count):
        rise = arrivals[i] - (across[i] + along[i]) / 2 - origin - start
        slope = areas[i] / (across[i] * along[i])
        _add_corner(out, rise, slope)
        _add_corner(out, rise + across[i], -slope)
        _add_corner(out, rise + along[i], -slope)
        _add_corner(out, rise + across[i] + along[i], slope)
    slope = value = 0.0
    for i in range(length):
        slope += out[i]
        value += slope
        out[i] = value
    out[length : length + 3] = 0
    return start, length


@_compiled
def _convolve(out: Floats, padded: Floats, length: int, taps: Floats, tap_count: int) -> None:
    """`padded` has three zeros at each end, so that four taps can be applied in one pass."""
    out[: length + tap_count + 6] = 0
    for tap in range(0, tap_count, 4):
        a, b, c, d = taps[tap], taps[tap + 1], taps[tap + 2], taps[tap + 3]
        target = out[tap:]
        for i in range(length + 3):
            target[i] += a * padded[i + 3] + b * padded[i + 2] + c * padded[i + 1] + d * padded[i]


@_compiled
def _add_echoes(
    traces: Floats,
    trace_start: int,
    positions: Floats,
    weights: Floats,
    origins: Floats,
    surface: Surface,
    transmit: Focusing,
    receive: Focusing,
    longest: int,
) -> None:
    """Add h_transmit ∗ h_receive of each scatterer, times its row of `weights`, to the traces.

    There is a trace for each column of `weights` or, with `origins` to time them from, for
    each scatterer.
    """
    rectangles = max(len(transmit.elements), len(receive.elements)) * len(surface.x)
    trapezoids = np.empty((4, rectangles))
    padded, back, echo = np.zeros(longest + 3), np.zeros(longest), np.zeros(2 * longest)
    outward, separate = padded[3:], len(origins) > 0
    for n in range(len(positions)):
        x, y, z = positions[n, 0], positions[n, 1], positions[n, 2]
        origin = origins[n] if separate else 0.0
        count = _trapezoids(trapezoids, x, y, z, surface, transmit)
        if count == 0:
            continue
        out_start, out_length = _sample_response(outward, trapezoids, count, origin)
        count = _trapezoids(trapezoids, x, y, z, surface, receive)
        if count == 0:
            continue
        back_start, back_length = _sample_response(back, trapezoids, count, origin)
        offset = out_start + back_start - trace_start
        low = max(0, -offset)
        high = min(out_length + back_length - 1, traces.shape[1] - offset)
        if low >= high:
            continue
        _convolve(echo, padded, min(out_length, high), back, min(back_length, high))
        source = echo[low:high]
        for term in range(weights.shape[1]):
            target, weight = traces[n if separate else term, offset + low :], weights[n, term]
            for i in range(len(source)):
                target[i] += weight * source[i]


@njit(cache=True, nogil=True, fastmath=True)
def _filter_and_decimate(traces: Floats, taps: Floats, step: int, samples: int) -> Floats:
    out = np.empty((len(traces), samples))
    for row in range(len(traces)):
        for sample in range(samples):
            window = traces[row, sample * step :]
            total = 0.0
            for i in range(len(taps)):
                total += taps[i] * window[i]
            out[row, sample] = total
    return out
