"""`enhance` on the measured frames that are for tuning. `pytest -s` prints the figures."""

import numpy as np
import pytest
from scipy import ndimage, optimize, signal

import usbench
from speckle import DEPTHS_WITH_ECHOES, best_ser, gaussian_band
from usbench.formats.rf.recording import open_rf
from usbench.metrics.spectrum import echo_band


@pytest.fixture(scope="module")
def frames(real_data):
    folder = real_data / "measured-rf/tuning"
    firsts = {name: next(open_rf(folder / name).frames()) for name in DEPTHS_WITH_ECHOES}
    return {name: frame - frame.mean(0, dtype=float) for name, frame in firsts.items()}


def enhanced(frame):
    np.save("in.npy", frame)
    return np.load(*usbench.enhance("in.npy", "out.npy", overwrite=True))


def echoes(frame, name, centre):
    """Without the probe's ringing at the start of each line, or drift far below the band."""
    high_pass = signal.butter(4, 0.375 * centre, "highpass", output="sos", fs=1)
    return signal.sosfiltfilt(high_pass, frame, axis=0)[DEPTHS_WITH_ECHOES[name]]


def autocorrelation_width(frame):
    analytic = signal.hilbert(frame, axis=0)
    lags = [abs(np.vdot(analytic[: len(frame) - lag], analytic[lag:])) for lag in range(40)]
    stop = np.argmax(lags < lags[0] / 2) + 1
    return 2 * np.interp(-lags[0] / 2, np.negative(lags[:stop]), range(stop))


def narrowed(frame, factor):
    """By the Gaussian filter that makes its −6 dB band narrower by `factor`."""
    band, length = echo_band(frame), 2 * len(frame)
    spectrum = np.fft.rfft(frame, length, axis=0)

    def filtered(share):
        gains = gaussian_band(length, band.centre, share)
        return np.fft.irfft(spectrum * gains, axis=0)[: len(frame)]

    def excess(share):
        return echo_band(filtered(share)).width - band.width / factor

    return filtered(optimize.brentq(excess, 0.2, 1, xtol=0.003))


def test_speckle_gets_finer_and_the_centre_stays(frames):
    ratios = []
    for name, frame in frames.items():
        wide, centre = enhanced(frame), echo_band(frame).centre
        before, after = (echoes(each, name, centre) for each in (frame, wide))
        level = np.sqrt(ndimage.gaussian_filter1d(np.square(before).mean(1), 60))[:, None]
        ratios.append(autocorrelation_width(before / level) / autocorrelation_width(after / level))
        shift = echo_band(wide).centre / centre - 1
        print(f"{name}: speckle {ratios[-1]:.2f}× finer, centre moved by {shift:+.1%}")
        assert abs(shift) < 0.05
    assert min(ratios) > 1.1
    assert np.median(ratios) >= 1.35


def test_a_narrowed_band_is_restored(frames):
    gains = []
    for name, frame in frames.items():
        depths, narrow = DEPTHS_WITH_ECHOES[name], narrowed(frame, 1.5)
        noise = np.random.default_rng(0).standard_normal(frame.shape)
        narrow += narrow[depths].std() * 10 ** (-30 / 20) * noise
        wide, truth = enhanced(narrow), echoes(frame, name, echo_band(frame).centre)
        gains.append(best_ser(wide[depths], truth) - best_ser(narrow[depths], truth))
        whole = best_ser(wide, frame) - best_ser(narrow, frame)
        print(f"{name}: ser {gains[-1]:+.1f} dB on the echoes, {whole:+.1f} on the whole frame")
        assert min(gains[-1], whole) > 0
    assert np.mean(gains) >= 5
