"""RF speckle whose spectrum is known in closed form."""

import numpy as np
from scipy import ndimage

from usbench.metrics.rf import ser

DEPTHS_WITH_ECHOES = {
    "MouseLiverRF.mha": slice(150, 1400),
    "bk-convex.npz": slice(450, 2300),
    "l7-4-discs.npz": slice(50, 1200),
    "l7-4-wires.npz": slice(50, 2150),
    "PostRF_Fantom.mat": slice(500, 1800),
}
"""Of each measured frame that is for tuning."""


def gaussian_band(samples, centre, share):
    """Gains for `rfft`, 6 dB down at `centre` · (1 ± `share`/2) cycles a sample."""
    offsets = (np.fft.rfftfreq(samples) / centre - 1) / (share / 2)
    return np.exp2(-np.square(offsets))[:, None]


def speckle(samples, lines, centre, share, seed=0, snr=np.inf):
    """With an RMS of 1, and white noise `snr` dB below that."""
    random = np.random.default_rng(seed)
    scatterers = ndimage.gaussian_filter1d(random.standard_normal((samples, lines)), 0.8, axis=1)
    spectrum = np.fft.rfft(scatterers, axis=0) * gaussian_band(samples, centre, share)
    frame = np.fft.irfft(spectrum, samples, axis=0)
    return frame / frame.std() + 10 ** (-snr / 20) * random.standard_normal(frame.shape)


def best_ser(frame, truth):
    """At the overall gain that suits `frame` best."""
    return ser(frame * np.vdot(frame, truth) / np.vdot(frame, frame), truth)


def known_filter_output(degraded, centre, share, snr):
    """Of the Wiener filter that knows the spectrum of this `speckle`, and its `snrN` condition."""
    samples = len(degraded)
    response = gaussian_band(samples, 0.25, 0.6) / gaussian_band(samples, 0.25, 1.2)
    power = gaussian_band(samples, centre, share) ** 2
    power, noise = power / power.mean(), 0.77**2 * 10 ** (-snr / 10)
    gains = response * power / (response**2 * power + noise)
    return np.fft.irfft(np.fft.rfft(degraded, axis=0) * gains, axis=0)
