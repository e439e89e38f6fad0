"""Training pairs under other probes."""

import numpy as np
import pytest
from scipy import signal

from speckle import speckle
from usbench.metrics.spectrum import echo_band
from usbench.randomness import stream
from usbench.tasks.other_probes import Probe
from usbench.tasks.rf import CLEAN, RfPatches

FRAME = speckle(4096, 96, 0.83 / 4, 0.74 / 0.83).astype(np.float32)


def imaged(frame=FRAME, lines=96, **probe):
    return Probe(**probe).image(frame, lines, stream(0))


def band(frame):
    found = echo_band(frame)
    return 4 * found.centre, 4 * found.width


def test_the_simulated_probe_changes_nothing():
    assert np.abs(imaged() - FRAME).max() < 1e-4


@pytest.mark.parametrize(("centre", "width", "steepness"), [(0.9, 0.35, 2), (0.8, 0.6, 4)])
def test_the_band_has_the_shape_that_was_asked_for(centre, width, steepness):
    frame = imaged(centre=centre, width=width, steepness=steepness)
    frequencies, power = signal.welch(frame, 4, nperseg=256, axis=0)
    offsets = np.array([-1.25, -1, -0.5, 0, 0.5, 1, 1.25])
    levels = 10 * np.log10(np.interp(centre + offsets * width / 2, frequencies, power.mean(1)))
    assert levels - levels[3] == pytest.approx(-6.02 * np.abs(offsets) ** steepness, abs=0.8)
    assert frame.std() == pytest.approx(1, rel=1e-3)


def test_the_centre_falls_with_depth():
    quarters = np.split(imaged(centre=0.85, width=0.4, fall=0.24), 4)
    assert [band(part)[0] for part in quarters] == pytest.approx([0.94, 0.88, 0.82, 0.76], abs=0.01)


@pytest.mark.parametrize(("spacing", "lines", "found"), [(0.4, 64, 0.4), (2, 32, 2), (2, 96, 1)])
def test_lines_are_as_far_apart_as_the_frame_allows(spacing, lines, found):
    tilted = np.cos(2 * np.pi * (0.21 * np.arange(512)[:, None] + 0.1 * np.arange(96)))
    row = signal.hilbert(imaged(tilted, lines, spacing=spacing), axis=0)[256]
    assert np.median(np.angle(row[1:] / row[:-1])) == pytest.approx(0.2 * np.pi * found, rel=0.02)


def test_the_scanners_noise_grows_with_depth():
    noise = imaged(snr=(40, 20)) - imaged()
    levels = [-20 * np.log10(part.std()) for part in (noise[:64], noise[2016:2080], noise[-64:])]
    assert levels == pytest.approx([40, 30, 20], abs=0.5)


def test_the_noise_drifts_towards_low_frequencies():
    frequencies, power = signal.welch(imaged(snr=(20, 20), drift=20) - imaged(), 4, axis=0)
    low, high = np.interp([0.6, 1.1], frequencies, power.mean(1))
    assert 10 * np.log10(low / high) == pytest.approx(10, abs=0.5)


@pytest.mark.parametrize("contrast", [0, 0.5, 1])
def test_regions_keep_that_share_of_their_contrast(contrast):
    frame = imaged(FRAME * np.repeat([1, 0.1], 2048)[:, None], contrast=contrast)
    step = 20 * np.log10(frame[200:1800].std() / frame[2300:3900].std())
    assert step == pytest.approx(20 * contrast, abs=0.5)


def test_mottle_and_uneven_lines_have_their_sizes():
    def gains(frame, axis):
        return np.sqrt(np.square(frame).mean(axis) / np.square(FRAME).mean(axis))

    assert gains(imaged(unevenness=0.2), 0).std() == pytest.approx(0.2, rel=0.2)
    envelopes = [np.abs(signal.hilbert(each, axis=0)) for each in (imaged(mottle=(5, 40)), FRAME)]
    assert (20 * np.log10(np.divide(*envelopes))).std() == pytest.approx(5, rel=0.1)


def test_ripple_has_its_size():
    def levels(frame):
        return 10 * np.log10(signal.welch(frame, axis=0)[1].mean(1)[20:90])

    random, part = stream(1), FRAME[:1024, :8]
    bumps = [levels(Probe(ripple=2).image(part, 8, random)) - levels(part) for _ in range(40)]
    assert np.std(bumps) == pytest.approx(2, rel=0.25)


def test_a_trimmed_frame_is_as_a_measured_target():
    frame = imaged(trimmed=True)
    frequencies, power = signal.welch(frame, 4, detrend=False, axis=0)
    outside = np.abs(frequencies / 0.83 - 1) > 0.73
    assert power[outside].sum() < 1e-5 * power.sum()
    assert np.abs(frame[[0, -1]]).max() < 0.01
    blank_top = FRAME * (np.arange(4096) > 200)[:, None]
    assert imaged(blank_top, trimmed=True)[40:160].std() == pytest.approx(1, rel=0.1)


def test_a_batch_draws_one_of_several_widths_that_fits():
    sampler = RfPatches(samples=64, lines=(2, 5, 9), widest=8)

    def widths(batch):
        pairs = [sampler(FRAME, stream(batch, index), stream(batch)) for index in range(3)]
        return tuple(pair["input"].shape[2] for pair in pairs)

    assert set(map(widths, range(10))) == {(2, 2, 2), (5, 5, 5)}


def test_varied_pairs_differ_in_band_and_are_degraded_as_the_rows_are():
    frame, sampler = FRAME[:1536], RfPatches(lines=32, conditions=("clean",), varied=1)
    pairs = [sampler(frame, stream(seed), None) for seed in range(12)]
    widths = [band(pair["target"][0])[1] for pair in pairs]
    assert min(widths) < 0.45 < 0.65 < max(widths)
    for pair in pairs:
        assert (pair["target"].shape, pair["target"].dtype) == ((1, 1536, 32), np.float32)
        assert not pair["blind"]
        assert np.array_equal(pair["input"][0], CLEAN.pair(pair["target"][0], stream(0))[0])


def test_the_default_pairs_are_the_released_ones():
    frame = np.arange(1536 * 128, dtype=np.float32).reshape(1536, 128)
    pairs = [RfPatches(samples=64, lines=8)(frame, stream(seed), None) for seed in range(3)]
    released = [(-35047, "snr40"), (120784, "blind"), (-65401, "clean")]
    assert [(pair["target"][0, 0, 0], pair["condition"]) for pair in pairs] == released
