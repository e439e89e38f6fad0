"""RF speckle whose spectrum is known in closed form."""

import numpy as np
from scipy import ndimage

from usbench.metrics.rf import ser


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
