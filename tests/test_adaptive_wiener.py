import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speckle import known_filter_output, speckle
from usbench.metrics.rf import ser
from usbench.randomness import stream
from usbench.tasks.rf import CONDITIONS
from usbench_baselines.adaptive_wiener import adaptive_wiener

CONDITION = {condition.name: condition for condition in CONDITIONS}


def restored(frame):
    return adaptive_wiener(frame, shape=frame.shape, condition="snr30")


@given(centre=st.floats(0.19, 0.26), share=st.floats(0.4, 0.9), snr=st.sampled_from([20, 30, 40]))
def test_it_matches_the_filter_that_knows_the_spectrum_and_the_noise(centre, share, snr):
    target = speckle(1024, 48, centre, share)
    degraded, _ = CONDITION[f"snr{snr}"].pair(target, stream(snr))
    known = known_filter_output(degraded, centre, share, snr)
    inside = slice(64, -64)
    assert ser(restored(degraded)[inside], target[inside]) > ser(known[inside], target[inside]) - 1


@pytest.mark.parametrize("part", [np.s_[100:228, :16], np.s_[100:612, :1], np.s_[100:401, :3]])
def test_a_patch_that_is_cut_in_mid_echo_gets_better_too(part):
    degraded, target = CONDITION["snr30"].pair(speckle(1024, 16, 0.21, 0.6), stream(0))
    assert ser(restored(degraded[part]), target[part]) > ser(degraded[part], target[part]) + 3


@pytest.mark.parametrize("amplitude", [0, 1e-25, 1e25])
def test_amplitude_does_not_matter(amplitude):
    frame = speckle(256, 16, 0.22, 0.5, snr=30).astype(np.float32)
    expected = amplitude * restored(frame).astype(float)
    assert restored(frame * np.float32(amplitude)) == pytest.approx(expected, abs=1e-3 * amplitude)
