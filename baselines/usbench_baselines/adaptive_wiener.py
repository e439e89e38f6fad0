"""adaptive-wiener: the Wiener filter for the frame's own spectrum and noise. It has no weights."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from usbench.methods import Method, ModelInfo
from usbench.metrics.spectrum import fade, power_plane
from usbench.signals import Signal
from usbench.ultrasound.geometry import Shape

_WIDE, _NARROW = 1.2, 0.6
"""The bandwidths of the target's excitation and of the input's, in fc."""
_AXIAL_SMOOTHING, _LATERAL_SMOOTHING = 0.009, 0.02
"""As shares of all the frequencies along that axis."""
_DOUBT = 5
"""Standard deviations by which the power must exceed the noise to count as an echo."""
_FADE, _TAPER = 12, 32
"""In samples: of the lines that are filtered, and of those whose power is measured."""
_PADDING = 64
"""Samples, which keep the end of a line from wrapping round to its start."""


def adaptive_wiener(input: NDArray, *, shape: Shape, condition: str) -> NDArray:
    """Undoes the `snrN` filter, under `blind` too, wherever the echoes stand above the noise."""
    peak = np.abs(input).max()
    if not peak:
        return input
    length = fft.next_fast_len(len(input) + _PADDING, real=True)
    # A line that stops in mid-echo ends in a broadband step, which the filter would amplify.
    faded = input * fade(len(input), _FADE).astype(np.float32)[:, None]
    across = fft.dct(faded / peak, axis=1, norm="ortho")
    spectrum = fft.rfft(across, length, axis=0)
    # What is left of that step would still pass for echoes where a narrow band has none.
    taper = fade(len(input), _TAPER).astype(np.float32)[:, None]
    rows, columns = spectrum.shape
    power, noise, scatter = power_plane(
        fft.rfft(across * taper, length, axis=0),
        _AXIAL_SMOOTHING * rows,
        _LATERAL_SMOOTHING * columns,
    )

    offsets = 4 * fft.rfftfreq(length) - 1
    response = np.exp2((2 * offsets / _WIDE) ** 2 - (2 * offsets / _NARROW) ** 2)[:, None]
    wide = (power - noise * (1 + _DOUBT * scatter)).clip(0) / response**2
    # Far from fc the filter is 50 dB down, so a chance peak of noise would pass for a huge echo.
    wide = wide.clip(max=wide[np.abs(offsets) < 0.4].max())
    spectrum *= response * wide / (response**2 * wide + noise)
    restored = fft.irfft(spectrum, length, axis=0)[: len(input)]
    return peak * fft.idct(restored, axis=1, norm="ortho") + (input - faded)


ADAPTIVE_WIENER = Method.of(
    "adaptive-wiener", adaptive_wiener, Signal.RF, ModelInfo(training_data="none", parameters=0)
)
