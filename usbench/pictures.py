"""Showing an input, a prediction or a target of any task as an 8-bit picture."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from usbench.tasks.task import Signal
from usbench.ultrasound.grey import WHITE


def display_picture(array: NDArray, target: NDArray, signal: Signal) -> NDArray[np.uint8]:
    """On the target's grid and grey scale, so that pictures of one row can be compared."""
    if signal is Signal.RF:
        from usbench.simulation import bmode_picture

        return bmode_picture(array, reference=target)
    grey = Image.fromarray(array.clip(0, WHITE).round().astype(np.uint8))
    return np.asarray(grey.resize(target.shape[::-1], Image.Resampling.NEAREST))
