"""Pulses, phantoms, gain and pictures against the acquisition that they should describe."""

from itertools import combinations

import numpy as np
import pytest
from scipy.signal import hilbert

from usbench.metrics.cysts import cyst_metrics
from usbench.metrics.points import SER_WINDOW
from usbench.metrics.rf import ser
from usbench.randomness import stream
from usbench.simulation import (
    Phantom,
    Scatterers,
    benchmark_frame,
    benchmark_grid,
    bmode_picture,
    excitation_spectrum,
    load_scan,
    narrow_speckle_rms,
    resolution_phantom,
    speckle_phantom,
    uniform_phantom,
)
from usbench.simulation.calibration import depth_gain
from usbench.simulation.phantoms import OUTLINE_FOLDER, PHOTOGRAPHS

FC, FS = 5.208e6, 20.832e6
GRID = benchmark_grid()
GAINED = (GRID.depths >= 7e-3) & (GRID.depths <= 53e-3)
BANDS = np.array_split(np.flatnonzero(GAINED), 9)


@pytest.fixture(scope="module")
def uniform():
    phantoms = [uniform_phantom(stream("frames test", index)) for index in range(6)]
    return {
        name: np.array([benchmark_frame(phantom, load_scan(name)) for phantom in phantoms])
        for name in ("wide", "narrow")
    }


@pytest.mark.parametrize(
    ("pulse", "percent"),
    [
        (load_scan("wide").excitation, 120),
        (load_scan("narrow").excitation, 60),
        (load_scan("wide").probe.impulse_response, 120),
    ],
)
def test_bandwidths(pulse, percent):
    rate, length = 8 * FS, 2**16
    spectrum = np.abs(np.fft.rfft(pulse.sampled(rate).samples, length))
    band = np.fft.rfftfreq(length, 1 / rate)[spectrum >= spectrum.max() / 2]
    print(f"{100 * np.ptp(band) / FC:.1f}%")
    assert 100 * np.ptp(band) / FC == pytest.approx(percent, abs=2)
    assert band.mean() == pytest.approx(FC, rel=0.02)


def test_the_presets_differ_only_in_excitation():
    wide, narrow = load_scan("wide"), load_scan("narrow")
    differing = [f for f in wide.__struct_fields__ if getattr(wide, f) != getattr(narrow, f)]
    assert differing == ["excitation"]


def test_simulating_narrow_equals_filtering_wide(uniform):
    f = np.fft.rfftfreq(1536, 1 / FS)[:, None]
    ratio = excitation_spectrum(f, FC, 0.6 * FC) / excitation_spectrum(f, FC, 1.2 * FC)
    filtered = np.fft.irfft(np.fft.rfft(uniform["wide"], axis=1) * ratio, axis=1)
    print(f"{-ser(filtered, uniform['narrow']):.1f} dB")
    assert ser(filtered, uniform["narrow"]) >= 35


@pytest.mark.parametrize("name", ["wide", "narrow"])
def test_speckle_is_fully_developed_at_every_depth(uniform, name):
    amplitude = np.abs(hilbert(uniform[name], axis=1))
    ratios = np.array([amplitude[:, rows].mean() / amplitude[:, rows].std() for rows in BANDS])
    print(ratios.round(2))
    assert ratios.min() >= 1.78
    assert ratios.max() <= 1.96


def test_gain_gives_wide_speckle_an_rms_of_one(uniform):
    assert uniform["wide"].shape[1:] == (1536, 128)
    assert uniform["wide"].dtype == np.float32
    rms = [uniform["wide"][:, rows].std() for rows in BANDS]
    print(np.round(rms, 3))
    assert rms == pytest.approx([1] * len(BANDS), abs=0.04)


def test_gain_is_constant_outside_7_to_53_mm():
    assert np.ptp(depth_gain(np.array([0, 3e-3, 7e-3]))) == 0
    assert np.ptp(depth_gain(np.array([53e-3, 57e-3]))) == 0


def test_the_committed_narrow_rms_is_that_of_simulated_speckle(uniform):
    measured = uniform["narrow"][:, GAINED].std()
    assert 20 * np.log10(measured / narrow_speckle_rms()) == pytest.approx(0, abs=0.1)


def test_training_and_evaluation_share_no_photograph():
    names = PHOTOGRAPHS["training"] + PHOTOGRAPHS["evaluation"]
    assert len({(OUTLINE_FOLDER / f"{name}.png").read_bytes() for name in names}) == len(names)


@pytest.mark.parametrize("photographs", list(PHOTOGRAPHS))
@pytest.mark.parametrize("seed", range(20))
def test_recorded_cysts_are_dark_and_their_backgrounds_plain(photographs, seed):
    phantom = speckle_phantom(stream(photographs, seed), photographs)
    plain = uniform_phantom(stream(photographs, seed)).scatterers
    assert len(phantom.scatterers) == 300_000
    factors = phantom.scatterers.amplitudes / plain.amplitudes
    dark, bright = (factors >= 0.07) & (factors <= 0.5), (factors >= 2) & (factors <= 8)
    assert np.all((factors == 0) | (factors == 1) | dark | bright)
    x, _, z = plain.positions.T
    assert phantom.cysts
    for cyst in phantom.cysts:
        assert factors[np.hypot(x - cyst.x, z - cyst.z) < cyst.radius].max() <= 0.5
        assert np.all(
            factors[np.hypot(x - cyst.background_x, z - cyst.z) < cyst.radius + 1e-3] == 1
        )
        assert max(abs(cyst.x), abs(cyst.background_x)) + cyst.radius < GRID.lines[-1]


def test_cysts_show_in_their_frames():
    phantoms = [speckle_phantom(stream("cysts", seed), "evaluation") for seed in range(4)]
    scores = [cyst_metrics(benchmark_frame(p), p.cysts, GRID) for p in phantoms]
    assert min(score["cnr"] for score in scores) > 0.7
    assert 1.78 <= np.mean([score["speckle_snr"] for score in scores]) <= 1.96


def test_a_phantom_depends_only_on_its_stream():
    first, again, other = (speckle_phantom(stream(key), "training") for key in "aab")
    assert np.array_equal(first.scatterers.amplitudes, again.scatterers.amplitudes)
    assert first.cysts == again.cysts != other.cysts


@pytest.mark.parametrize("seed", range(10))
def test_the_windows_of_point_targets_do_not_overlap(seed):
    phantom = resolution_phantom(stream("windows", seed))
    assert len(phantom.scatterers) == len(phantom.points) + 2 * len(phantom.pairs)
    for first, second in combinations(phantom.points + phantom.pairs, 2):
        assert max(abs(first.x - second.x), abs(first.z - second.z)) > 2 * SER_WINDOW


def test_points_peak_where_recorded_from_0_to_30_db():
    phantom = resolution_phantom(stream("peaks"))
    amplitude, levels = np.abs(hilbert(benchmark_frame(phantom), axis=0)), []
    for x, z in phantom.points:
        near = amplitude * np.outer(abs(GRID.depths - z) < 1e-3, abs(GRID.lines - x) < 1e-3)
        row, line = np.unravel_index(near.argmax(), near.shape)
        assert GRID.depths[row] == pytest.approx(z, abs=0.06e-3)
        assert GRID.lines[line] == pytest.approx(x, abs=0.13e-3)
        levels.append(20 * np.log10(near.max()))
    assert sorted(levels) == pytest.approx(np.linspace(0, 30, len(levels)), abs=0.7)


def test_a_picture_has_square_pixels_from_5_mm_and_60_db_of_range():
    positions = np.array([[-8.05e-3, 0, 25.07e-3], [8.05e-3, 0, 25.07e-3]])
    picture = bmode_picture(benchmark_frame(Phantom(Scatterers(positions, np.array([1, 0.1])))))
    assert picture.shape == (435, 256)
    assert picture.dtype == np.uint8
    row, column = np.unravel_index(picture.argmax(), picture.shape)
    assert 5 + (row + 0.5) * 0.115 == pytest.approx(25.07, abs=0.06)
    assert -14.835 + (column + 0.5) * 0.115 == pytest.approx(-8.05, abs=0.06)
    assert picture[:, :128].max() == 255
    assert picture[:, 128:].max() == 255 * 40 / 60
    assert not bmode_picture(np.zeros((1536, 128), np.float32)).any()
