"""Zoom with no training."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from usbench.methods import Method, ModelInfo
from usbench.tasks.task import Signal
from usbench.ultrasound.geometry import Shape

_BACK_PROJECTION_STEPS = 4


def _resize(image: NDArray, shape: Shape, kernel: Image.Resampling) -> NDArray:
    return np.asarray(Image.fromarray(image).resize(shape[::-1], kernel))


def bicubic(input: NDArray, *, shape: Shape, condition: str) -> NDArray:
    """Pillow's bicubic filter in 8 bits, which is what papers compare against."""
    return _resize(input.round().clip(0, 255).astype(np.uint8), shape, Image.Resampling.BICUBIC)


def lanczos(input: NDArray, *, shape: Shape, condition: str) -> NDArray:
    return _resize(input, shape, Image.Resampling.LANCZOS)


def back_projection(input: NDArray, *, shape: Shape, condition: str) -> NDArray:
    """Lanczos, corrected until shrinking the result gives the input back."""
    estimate = _resize(input, shape, Image.Resampling.LANCZOS)
    for _ in range(_BACK_PROJECTION_STEPS):
        error = input - _resize(estimate, input.shape, Image.Resampling.BICUBIC)
        estimate = estimate + _resize(error, shape, Image.Resampling.LANCZOS)
    return estimate


_UNTRAINED = ModelInfo(training_data="none", parameters=0)
BICUBIC = Method.of("bicubic", bicubic, Signal.IMAGE, _UNTRAINED)
LANCZOS = Method.of("lanczos", lanczos, Signal.IMAGE, _UNTRAINED)
BACK_PROJECTION = Method.of("back-projection", back_projection, Signal.IMAGE, _UNTRAINED)
