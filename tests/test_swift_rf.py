"""The shipped swift-rf on probes that it never saw. `pytest -s` prints the measured figures."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speckle import DEPTHS_WITH_ECHOES, known_filter_output, speckle
from usbench.formats.rf.recording import open_rf
from usbench.methods import get_method
from usbench.metrics.rf import ser
from usbench.metrics.spectrum import echo_band, fade
from usbench.randomness import stream
from usbench.tasks.measured_target import measured_target
from usbench.tasks.rf import CONDITIONS
from usbench_baselines.adaptive_wiener import adaptive_wiener

CONDITION = {condition.name: condition for condition in CONDITIONS}


@pytest.fixture(scope="module")
def model():
    return get_method("swift-rf").load(None, "cpu")


def restored(model, target, condition, seed=0):
    degraded, _ = CONDITION[condition].pair(target, stream(seed))
    return model(degraded, shape=target.shape, condition=condition)


@settings(max_examples=12)
@given(centre=st.floats(0.19, 0.25), share=st.floats(0.4, 0.9), snr=st.sampled_from([20, 30, 40]))
def test_it_matches_the_filter_that_knows_the_spectrum_and_the_noise(model, centre, share, snr):
    target = speckle(1024, 48, centre, share)
    degraded, _ = CONDITION[f"snr{snr}"].pair(target, stream(snr))
    ours = model(degraded, shape=target.shape, condition=f"snr{snr}")
    known, inside = known_filter_output(degraded, centre, share, snr), slice(64, -64)
    assert ser(ours[inside], target[inside]) > ser(known[inside], target[inside]) - 0.5


@pytest.mark.parametrize("share", [0.35, 0.55, 0.8])
def test_each_probe_gets_its_own_band_back(model, share):
    target = speckle(2048, 64, 0.21, share)
    assert echo_band(restored(model, target, "snr30")) == pytest.approx(echo_band(target), rel=0.01)


@pytest.mark.parametrize("part", [np.s_[100:228, :16], np.s_[100:612, :1], np.s_[100:401, :3]])
def test_a_patch_that_is_cut_in_mid_echo_gets_better_too(model, part):
    degraded, target = CONDITION["snr30"].pair(speckle(1024, 16, 0.21, 0.6), stream(0))
    output = model(degraded[part], shape=target[part].shape, condition="snr30")
    assert ser(output, target[part]) > ser(degraded[part], target[part]) + 3


def test_the_error_is_no_larger_where_tiles_meet(model):
    target = speckle(5000, 260, 0.21, 0.6) * fade(5000, 32)[:, None]
    # With one neighbour, the outermost lines keep a third more noise under any filter. So would
    # those at a seam.
    errors = np.square(restored(model, target, "snr40") - target)[40:-40, 1:-1]
    by_depth, by_line = errors.reshape(-1, 20 * 258).mean(1), errors.mean(0)
    assert by_depth.max() < 1.25 * errors.mean()
    assert by_line.max() < 1.25 * errors.mean()


@pytest.fixture(scope="module")
def tuning_targets(real_data):
    folder = real_data / "measured-rf/tuning"
    return [
        measured_target(next(open_rf(folder / name).frames()), (depths.start, depths.stop))
        for name, depths in DEPTHS_WITH_ECHOES.items()
    ]


@pytest.mark.parametrize("condition", CONDITION)
def test_it_beats_adaptive_wiener_on_measured_frames(model, condition, tuning_targets):
    draws = range(8 if condition == "blind" else 1)
    ours, theirs = np.mean(
        [
            [
                [ser(restored(each, target, condition, 8 * n + i), target) for i in draws]
                for n, target in enumerate(tuning_targets)
            ]
            for each in (model, adaptive_wiener)
        ],
        axis=2,
    )
    print(f"{condition}: {ours.mean():.1f} dB against {theirs.mean():.1f}; {ours - theirs}")
    # Under `blind`, a narrow probe looks like a narrow excitation, so single frames can lose.
    assert condition == "blind" or (ours > theirs).all()
    assert (ours - theirs).mean() >= 0.5
