"""RF, cyst and point metrics on cases with closed forms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import hilbert
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from usbench.metrics.cysts import cnr, cyst_metrics, gcnr, speckle_snr
from usbench.metrics.image import DB_CAP
from usbench.metrics.points import point_metrics
from usbench.metrics.rf import frame_metrics, ser
from usbench.ultrasound.envelope import envelope
from usbench.ultrasound.geometry import Cyst, Grid, Pair, Point

GRID = Grid(np.arange(512) * 37e-6, (np.arange(64) - 32) * 0.23e-3)
NOISE = np.random.RandomState(0).standard_normal((2, 512, 64)).astype(np.float32)
POINT, PAIR, CYST = (
    Point(-3.07e-3, 5.01e-3),
    Pair(3e-3, 12e-3, 0.6e-3),
    Cyst(-4e-3, 9e-3, 3e-3, 4e-3),
)


def echo(x, z, axial=0.25e-3, lateral=1e-3):
    """A pulse whose envelope is a Gaussian of these widths at half amplitude."""
    down, across = GRID.depths[:, None] - z, GRID.lines - x
    gaussian = 2 ** -((2 * down / axial) ** 2 + (2 * across / lateral) ** 2)
    return gaussian * np.cos(2 * np.pi * down / 0.15e-3)


def pair_echo(x, z, spacing, axial=0.25e-3):
    return echo(x, z - spacing / 2, axial) + echo(x, z + spacing / 2, axial)


TARGET = echo(*POINT) + pair_echo(*PAIR)


def test_ser():
    assert ser(0.9 * NOISE[0], NOISE[0]) == pytest.approx(20, abs=1e-4)
    assert ser(0 * NOISE[0], NOISE[0]) == 0
    assert ser(NOISE[0], NOISE[0]) == DB_CAP


@pytest.mark.parametrize("samples", [511, 512])
def test_envelope_is_scipys(samples):
    frame = NOISE[0, :samples] + 0.5
    np.testing.assert_allclose(envelope(frame), np.abs(hilbert(frame, axis=0)), atol=1e-5)


def test_frame_metrics_are_scikit_images_on_envelopes():
    target, prediction = 7 * NOISE[0], 7 * NOISE[0] + 2 * NOISE[1]
    linear = np.abs(hilbert(np.array([target, prediction], float), axis=1))
    linear /= linear[0].max()
    bmode = np.clip(20 * np.log10(linear), -60, 0) + 60
    window = {"gaussian_weights": True, "use_sample_covariance": False}
    assert frame_metrics(prediction, target) == pytest.approx(
        {
            "ser": 10 * np.log10(np.sum(target**2) / np.sum((2 * NOISE[1]) ** 2)),
            "mse": np.mean((linear[0] - linear[1]) ** 2),
            "psnr": peak_signal_noise_ratio(*linear, data_range=1),
            "ssim": structural_similarity(*linear, data_range=1, **window),
            "bmode_psnr": peak_signal_noise_ratio(*bmode, data_range=60),
            "bmode_ssim": structural_similarity(*bmode, data_range=60, **window),
        },
        rel=1e-4,
    )


@pytest.mark.parametrize("ratio", [0.1, 0.3, 0.5])
def test_contrast_between_rayleigh_regions(ratio):
    inside, background = np.random.RandomState(1).rayleigh([[ratio], [1]], (2, 400_000))
    rayleigh_snr = np.sqrt(np.pi / (4 - np.pi))
    # The two densities cross once, and gCNR is the gap between the distributions there.
    power = ratio**2
    gap = power ** (power / (1 - power)) - power ** (1 / (1 - power))
    assert speckle_snr(background) == pytest.approx(rayleigh_snr, abs=0.01)
    assert cnr(inside, background) == pytest.approx(
        rayleigh_snr * (1 - ratio) / np.hypot(1, ratio), abs=0.01
    )
    assert gcnr(inside, background) == pytest.approx(gap, abs=0.005)


@pytest.mark.parametrize(("shift", "expected"), [(0, 0), (0.25, 0.25), (3, 1)])
def test_gcnr_of_shifted_uniform_regions(shift, expected):
    values = np.linspace(0, 1, 100_000)
    assert gcnr(values, values + shift) == pytest.approx(expected, abs=0.005)


def test_cyst_metrics_look_inside_the_recorded_discs():
    def disc(x):
        return np.hypot(GRID.lines - x, GRID.depths[:, None] - CYST.z) < CYST.radius + 0.3e-3

    frame = NOISE[0] * np.select([disc(CYST.x), disc(CYST.background_x)], [0.3, 1], 1.5)
    scores = cyst_metrics(frame, [list(CYST)], GRID)
    assert scores["cnr"] == pytest.approx(1.913 * 0.7 / np.hypot(1, 0.3), abs=0.05)
    assert scores["speckle_snr"] == pytest.approx(1.913, abs=0.05)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    x=st.floats(-1e-3, 1e-3),
    z=st.floats(5e-3, 12e-3),
    axial=st.floats(0.18e-3, 0.8e-3),
    lateral=st.floats(0.6e-3, 2.5e-3),
)
def test_fwhm_of_a_gaussian_anywhere_off_the_grid(x, z, axial, lateral):
    frame = echo(x, z, axial, lateral)
    scores = point_metrics(frame, frame, [(x, z)], [], GRID)
    assert scores["axial_fwhm"] == pytest.approx(axial, rel=0.01)
    assert scores["lateral_fwhm"] == pytest.approx(lateral, rel=0.01)


@pytest.mark.parametrize("gain", [0.5, 2])
def test_peak_error_counts_too_faint_and_too_bright_alike(gain):
    scores = point_metrics(gain * TARGET, TARGET, [POINT], [PAIR], GRID)
    assert scores["peak_error"] == pytest.approx(20 * np.log10(2), abs=1e-4)


def test_point_ser_is_a_mean_over_windows_and_ignores_the_background():
    prediction = 0.9 * echo(*POINT) + 0.99 * pair_echo(*PAIR) + echo(3e-3, 5e-3)
    scores = point_metrics(prediction, TARGET, [POINT], [PAIR], GRID)
    assert scores["point_ser"] == pytest.approx((20 + 40) / 2, abs=1e-3)


@pytest.mark.parametrize(("axial", "resolved"), [(0.40e-3, 1), (0.45e-3, 0)])
def test_a_pair_is_resolved_by_a_dip_of_6_db(axial, resolved):
    """In phase, the dip is 2 · 2^(−(spacing/axial)²), which is 1/2 at an `axial` of 0.424 mm."""
    frame = pair_echo(*PAIR, axial)
    assert point_metrics(frame, frame, [], [PAIR], GRID)["resolved"] == resolved


@pytest.mark.parametrize(
    "frame",
    [echo(PAIR.x, PAIR.z - PAIR.spacing / 2), pair_echo(PAIR.x, PAIR.z, 2.2 * PAIR.spacing)],
    ids=["one point", "both in the wrong place"],
)
def test_a_pair_needs_a_peak_near_each_point(frame):
    assert point_metrics(frame + 0.01 * NOISE[0], TARGET, [], [PAIR], GRID)["resolved"] == 0


def test_a_blank_prediction_gets_the_worst_point_scores():
    scores = point_metrics(0 * TARGET, TARGET, [POINT], [PAIR], GRID)
    assert (scores["point_ser"], scores["peak_error"], scores["resolved"]) == (0, DB_CAP, 0)
    assert min(scores["axial_fwhm"], scores["lateral_fwhm"]) > 3.5e-3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("target", [TARGET.astype(np.float32), 0 * NOISE[0]], ids=["echo", "blank"])
@pytest.mark.parametrize(
    "prediction",
    [
        0 * TARGET,
        TARGET.astype(np.float32),
        TARGET.astype(np.float16),
        np.ones_like(TARGET),
        1e-42 * NOISE[0],
        3e37 * NOISE[0],
        1e300 * TARGET,
    ],
    ids=["blank", "perfect", "half precision", "constant", "tiny", "huge", "huge double"],
)
def test_scores_are_always_finite(prediction, target):
    scores = (
        frame_metrics(prediction, target)
        | cyst_metrics(prediction, [CYST], GRID)
        | point_metrics(prediction, target, [POINT], [PAIR], GRID)
    )
    assert len(scores) == 14
    assert np.isfinite(list(scores.values())).all(), scores
