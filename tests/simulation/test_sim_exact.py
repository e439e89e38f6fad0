"""The exact engine against real Field II output and against the Rayleigh integral."""

import numpy as np
import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from scipy.io import loadmat

from usbench.cli.simulate import simulate
from usbench.simulation.exact import simulate_exact
from usbench.simulation.scan import Aperture, Lines, load_scan
from usbench.simulation.scatterers import Scatterers

WIDE = load_scan("wide")


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def one_point(*position):
    return Scatterers(np.array([position]), np.ones(1))


@pytest.mark.parametrize("line", [1, 7, 26, 44])
def test_simulate_matches_field_ii(line, real_data, tmp_path):
    folder, out = real_data / "field-ii-cyst", tmp_path / "rf.npz"
    arguments = ["--scan", "field-ii-cyst", "--engine", "exact", "--lines", f"{line - 1}:{line}"]
    files = ["--scatterers", str(folder / "pht_data.mat"), "--out", str(out)]
    CliRunner().invoke(simulate, arguments + files, catch_exceptions=False)

    field_ii = loadmat(folder / "rf_data" / f"rf_ln{line}.mat", squeeze_me=True)
    with np.load(out) as ours:
        rf, start = ours["rf"][:, 0], round(field_ii["tstart"] * ours["fs"])
    expected = np.zeros(len(rf))
    expected[start : start + len(field_ii["rf_data"])] = field_ii["rf_data"]
    correlation, error = np.corrcoef(rf, expected)[0, 1], relative_error(rf, expected)
    print(f"line {line}: correlation {correlation:.5f}, error {error:.2%}")
    assert correlation >= 0.999
    assert error <= 0.03


def rayleigh_echo(x, y, z):
    """The `wide` scan's echo on the line at x = 0, summed over 5 × 200 points an element.

    It works in the frequency domain from the scan's description, and shares no code with usbench.
    """
    c, fs, fc, pitch, width, radius = 1540, 20.832e6, 5.208e6, 0.23e-3, 0.21e-3, 25e-3
    # The echo is far shorter than this period, so it is computed about its own depth.
    period = 256
    f = np.fft.rfftfreq(period, 1 / fs)
    elements = (np.arange(64) - 31.5) * pitch
    arc = 2 * np.arcsin(2.5e-3 / radius)
    angles = ((np.arange(200) + 0.5) / 200 - 0.5) * arc
    across = ((np.arange(5) + 0.5) / 5 - 0.5) * width
    area = width * radius * arc / 1000
    fields = []
    for element in elements:
        r = np.sqrt(
            (x - element - across[:, None]) ** 2
            + (y - radius * np.sin(angles)) ** 2
            + (z - radius * (1 - np.cos(angles))) ** 2
        ).ravel()
        fields.append(np.exp(-2j * np.pi * np.outer(f, r) / c) @ (area / (2 * np.pi * r)))

    def beam(focus, window):
        weights = np.where(abs(elements) < window / 2, np.cos(np.pi * elements / window) ** 2, 0)
        delays = (focus - np.hypot(elements, focus)) / c
        return weights @ (np.array(fields) * np.exp(-2j * np.pi * np.outer(delays, f)))

    length = 1.71 / fc
    t = np.linspace(-length / 2, length / 2, 2001)
    burst = np.sin(2 * np.pi * fc * t) * np.cos(np.pi * t / length) ** 2
    transducer = np.exp(-2j * np.pi * np.outer(f, t)) @ burst * (t[1] - t[0])
    excitation = 2 ** -(((f - fc) / (0.6 * fc)) ** 2)
    spectrum = beam(30e-3, 65 * pitch) * beam(z, min(z / 1.75, 65 * pitch))
    periodic = np.fft.irfft(spectrum * transducer**2 * excitation) * fs
    samples = np.arange(1536)
    return np.where(abs(samples - 2 * z / c * fs) < period / 2, periodic[samples % period], 0)


@pytest.mark.parametrize(
    "millimetres",
    [
        (0, 0, 5.1),
        (0.4, 1.7, 6),
        (-1, 0.9, 12),
        (0, 0, 25),
        (0.3, -1.2, 30),
        (2, 0.5, 41),
        (-0.5, 2, 54),
    ],
    ids=str,
)
def test_lens_and_dynamic_focus_match_direct_integration(millimetres):
    position = np.array(millimetres) * 1e-3
    rf = simulate_exact(WIDE, one_point(*position), slice(64, 65))[:, 0]
    error = relative_error(rf, rayleigh_echo(*position))
    print(f"{millimetres} mm: error {error:.2%}")
    assert error <= 0.03


def test_doubling_the_internal_rate_changes_little():
    random = np.random.RandomState(1)
    positions = random.uniform([-19e-3, -2e-3, 5e-3], [19e-3, 2e-3, 55e-3], (1500, 3))
    scatterers = Scatterers(positions, random.rayleigh(size=len(positions)))
    doubled = replace(WIDE, oversampling=2 * WIDE.oversampling)
    frames = (simulate_exact(scan, scatterers, slice(0, None, 16)) for scan in (WIDE, doubled))
    change = 20 * np.log10(relative_error(*frames))
    print(f"change {change:.1f} dB")
    assert change <= -45


def test_an_echo_cut_by_either_end_of_the_frame_is_the_same_echo():
    scatterers = Scatterers(np.array([[0, 0, 2e-4], [3e-3, 0, 11e-3], [0, 0, 0.9]]), np.ones(3))
    whole = simulate_exact(WIDE, scatterers, slice(64, 65))
    short = simulate_exact(replace(WIDE, samples=300), scatterers, slice(64, 65))
    assert np.isfinite(whole).all()
    assert relative_error(short[250:], whole[250:300]) < 1e-9


def test_elements_off_the_end_of_the_probe_are_silent():
    """Half of a uniform 64-element aperture is the 32 elements that remain."""
    focused = Aperture(elements=64, focus=30e-3, apodisation="uniform")
    at_the_end = Lines(count=1, first=96 * 0.23e-3, spacing=0.23e-3)
    overhanging = replace(WIDE, transmit=focused, receive=focused, lines=at_the_end)
    whole = replace(overhanging, lines=replace(at_the_end, first=0.0))
    half_echo = simulate_exact(overhanging, one_point(at_the_end.first, 0, 20e-3))
    # On the axis the two halves are mirror images, on transmit and on receive.
    assert relative_error(4 * half_echo, simulate_exact(whole, one_point(0, 0, 20e-3))) < 1e-6
