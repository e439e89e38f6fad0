"""Finding a frame's band, and making the frame into a target."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from speckle import speckle
from usbench.formats.arrays import ArrayError
from usbench.metrics.spectrum import echo_band
from usbench.tasks.measured_target import measured_target


@given(centre=st.floats(0.02, 0.33), share=st.floats(0.25, 0.8), seed=st.integers(0, 99))
def test_the_band_is_found_beside_offsets_drift_ringing_and_noise(centre, share, seed):
    random = np.random.default_rng(seed)
    frame = speckle(round(150 / centre), 48, centre, share, seed, snr=25)
    cycles = np.arange(len(frame))[:, None] * centre
    frame += 50 * random.standard_normal(48) + 3 * np.sin(cycles / 6 + random.uniform(0, 6, 48))
    frame += 30 * np.exp(-cycles / 2) * np.sin(cycles)
    band = echo_band(frame)
    assert band.centre == pytest.approx(centre, rel=0.03)
    assert band.width == pytest.approx(centre * share, rel=0.12)


@pytest.mark.parametrize("centre", [0.03, 0.11, 0.3])
def test_a_target_has_the_simulated_frames_band_and_an_even_level(centre):
    samples = round(400 / centre)
    frame = speckle(samples, 40, centre, 0.6, snr=20) * np.geomspace(900, 90, samples)[:, None]
    target = measured_target(frame + np.arange(40), (samples // 4, samples))
    assert target.dtype == np.float32
    assert target.shape == (pytest.approx(300 * 4 / 0.85, rel=0.03), 40)
    assert np.square(target).mean() == pytest.approx(1)
    assert target[100:400].std() == pytest.approx(target[-400:-100].std(), rel=0.1)
    assert np.abs(target[[0, -1]]).max() < 0.01

    frequencies, power = signal.welch(target, 4, nperseg=128, detrend=False, axis=0)
    power = power.mean(1) / power.mean(1).max()
    assert frequencies[power > 0.25].mean() == pytest.approx(0.85, abs=0.03)
    assert power[(frequencies < 0.2) | (frequencies > 1.5)].max() < 1e-4


def test_a_target_keeps_each_echo_at_its_depth():
    time = np.arange(3000)[:, None] - np.linspace(900, 2100, 16)
    frame = signal.gausspulse(time, fc=0.1, bw=0.6)
    target = measured_target(frame, (500, 2500), centre=0.1)
    found = np.abs(signal.hilbert(target, axis=0)).argmax(0)
    assert found == pytest.approx(np.linspace(400, 1600, 16) * 0.1 / 0.2125, abs=1.5)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (np.zeros((512, 32)), "do not oscillate"),
        (np.abs(signal.hilbert(speckle(512, 32, 0.2, 0.5), axis=0)), "do not oscillate"),
        (np.full((512, 32), np.nan), "NaN"),
        (speckle(512, 8, 0.2, 0.5), "16 lines or more"),
        (speckle(512, 32, 0.04, 0.5), "27 cycles"),
    ],
)
def test_what_cannot_be_a_target_is_refused(frame, cause):
    with pytest.raises(ArrayError, match=cause):
        measured_target(frame)
