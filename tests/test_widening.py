"""`enhance` on RF, against speckle whose wider form is known in closed form, and on real frames."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import signal

import usbench
from speckle import best_ser, speckle
from support import cli
from usbench.enhancing.widener import Widener
from usbench.formats.arrays import ArrayError
from usbench.methods import get_method
from usbench.metrics.spectrum import echo_band

DEFAULT = get_method("swift-rf").load(None, "cpu")


def widened(frame, factor=1.5, model=DEFAULT):
    return Widener(model, factor)(frame)


def power_between(frame, low, high):
    frequencies, power = signal.welch(frame, nperseg=256, detrend=False, axis=0)
    return power[(frequencies >= low) & (frequencies <= high)].mean()


@settings(max_examples=12)
@given(
    centre=st.floats(0.02, 0.28),
    share=st.floats(0.25, 0.5),
    factor=st.floats(1.3, 1.7),
    amplitude=st.sampled_from([1e-30, 1, 3e4]),
)
def test_it_gives_what_a_wider_pulse_would_have(centre, share, factor, amplitude):
    samples = round(300 / centre)
    narrow = speckle(samples, 32, centre, share, snr=50)
    truth = speckle(samples, 32, centre, share * factor)
    wide = widened(amplitude * narrow, factor) / amplitude
    assert best_ser(wide, truth) > best_ser(narrow, truth) + 7
    assert echo_band(wide).width == pytest.approx(centre * share * factor, rel=0.1)
    assert echo_band(wide).centre == pytest.approx(centre, rel=0.03)


@pytest.mark.parametrize(
    ("fs", "fc", "shape", "gain"),
    [(100e6, 2e6, (2048, 32), 3), (40e6, 15e6, (1024, 32), 5), (100e6, 3.5e6, (6000, 1), 3)],
)
def test_extreme_rates_and_a_single_line(fs, fc, shape, gain):
    narrow, truth = speckle(*shape, fc / fs, 0.5, snr=35), speckle(*shape, fc / fs, 0.75)
    np.save("in.npy", narrow)
    wide = np.load(*usbench.enhance("in.npy", "out.npy", fs=fs, fc=fc))
    assert best_ser(wide, truth) > best_ser(narrow, truth) + gain


def test_each_depth_is_widened_about_its_own_centre_as_far_as_its_noise_allows():
    parts = [speckle(2000, 32, centre, 0.4) for centre in (0.2, 0.16)]
    noise = 0.01 * np.random.default_rng(1).standard_normal((6000, 32))
    frame = np.concatenate([*parts, 0 * parts[0]]) + noise
    wide = widened(frame)
    for depths, centre in ((slice(0, 1500), 0.2), (slice(2500, 3500), 0.16)):
        band = echo_band(wide[depths])
        assert (band.centre, band.width) == pytest.approx((centre, 0.6 * centre), rel=0.06)
    assert np.array_equal(wide[5200:], frame[5200:])
    noisy = speckle(2000, 32, 0.2, 0.4, snr=3)
    truth = speckle(2000, 32, 0.2, 0.6)
    assert best_ser(widened(noisy, 3), truth) > best_ser(noisy, truth) - 0.5


def test_a_lone_point_gets_shorter_and_the_report_says_so():
    time, widener = np.arange(-1000, 1000)[:, None] + np.zeros(16), Widener(DEFAULT)
    wide = widener(signal.gausspulse(time, fc=0.1, bw=0.5))
    assert best_ser(wide, signal.gausspulse(time, fc=0.1, bw=0.75)) > 20
    said = str(widener.report(Path("a.mat"), None, None))
    assert float(re.search(r"\((.+)× finer", said)[1]) == pytest.approx(1.5, rel=0.1)


def test_clutter_and_harmonics_are_not_boosted():
    frame = speckle(2048, 32, 0.15, 0.5, snr=40)
    frame += speckle(2048, 32, 0.02, 1, seed=1) + 0.2 * speckle(2048, 32, 0.3, 0.2, seed=2)
    wide = widened(frame)
    for low, high in ((0, 0.04), (0.28, 0.5)):
        assert power_between(wide, low, high) == pytest.approx(
            power_between(frame, low, high), rel=0.02
        )
    assert power_between(wide, 0.2, 0.22) > 3 * power_between(frame, 0.2, 0.22)


def test_offsets_that_differ_from_line_to_line_are_kept_and_change_nothing_else():
    frame, offsets = speckle(1024, 32, 0.2, 0.5, snr=30), np.random.default_rng(0).normal(0, 50, 32)
    assert widened(frame + offsets) - offsets == pytest.approx(widened(frame), abs=1e-3)


def test_a_dead_line_gains_no_echoes():
    frame, truth = speckle(1024, 32, 0.2, 0.5, snr=30), speckle(1024, 32, 0.2, 0.75)
    frame[:, 9], frame[:, 20] = 7, np.random.default_rng(5).normal(0, 0.003, 1024)
    wide = widened(frame)
    assert np.array_equal(wide[:, 9], frame[:, 9])
    assert wide[:, 20].std() < 0.006
    live = [8, 10, 19, 21]
    assert best_ser(wide[:, live], truth[:, live]) > best_ser(frame[:, live], truth[:, live]) + 5


@pytest.mark.parametrize(("factor", "gain"), [(1, 50), (1.5, 1), (1.5, 0)])
def test_nothing_changes_unless_it_is_asked_for_and_the_model_adds_it(factor, gain):
    frame = speckle(1024, 16, 0.2, 0.5, snr=30)
    wide = widened(frame, factor, lambda input, **_: gain * input)
    assert wide == pytest.approx(frame, abs=1e-3)


@pytest.mark.parametrize(("snr", "condition"), [(12, "snr20"), (30, "snr30"), (45, "snr40")])
def test_the_model_is_asked_for_the_nearest_condition(snr, condition):
    asked = []

    def model(input, *, shape, condition):
        asked.append(condition)
        return input

    widened(speckle(2048, 32, 0.25, 0.5, snr=snr), model=model)
    assert set(asked[1:-2]) == {condition}


def test_blank_frames_of_a_stack_are_left_and_counted(capsys):
    widener, frame = Widener(DEFAULT), speckle(512, 16, 0.2, 0.5)
    assert not widener(0 * frame).any()
    with pytest.raises(ArrayError, match="do not oscillate"):
        widener.report(Path("a.mat"), None, None)
    widener(frame)
    widener.report(Path("a.mat"), None, None)
    assert "left as they were: 1" in capsys.readouterr().err


def test_the_report_the_picture_and_a_wrong_fc():
    np.savez("in.npz", rf=speckle(4096, 48, 1 / 8, 0.5, snr=50), fs=40e6)
    said = cli("enhance", "in.npz", "--out", "out.npz", "--widen", 1.4, "--picture").stderr
    figures = re.search(r"band (.+)–(.+) → (.+)–(.+) MHz; axial speckle (.+) → (.+) mm", said)
    # A Gaussian band B wide at −6 dB has an autocorrelation 4√2·ln 2/(πB) long at half height.
    speckle_mm = 4 * 2**0.5 * np.log(2) / (np.pi * 2.5e6) * 770e3
    expected = (3.75, 6.25, 3.25, 6.75, speckle_mm, speckle_mm / 1.4)
    assert tuple(map(float, figures.groups())) == pytest.approx(expected, rel=0.03)
    assert np.asarray(Image.open("out.npz.compared.png").convert("L")).std() > 30
    for fc in (3.5e6, 6.5e6):
        options = ("--out", "off.npz", "--widen", 1.4, "--fc", fc, "--overwrite")
        assert "outside the measured band" in cli("enhance", "in.npz", *options).stderr
        assert np.array_equal(np.load("off.npz")["rf"], np.load("out.npz")["rf"])


@pytest.mark.parametrize("factor", [0.5, 4, "nan"])
def test_a_factor_out_of_range_is_refused(factor):
    np.save("in.npy", speckle(512, 16, 0.2, 0.5))
    message = cli("enhance", "in.npy", "--out", "x.npy", "--widen", factor, ok=False).stderr
    assert "from 1 to 3" in message
