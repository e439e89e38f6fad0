"""The one place where a model is called, and what it returns is checked."""

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from usbench.formats.arrays import ArrayError
from usbench.methods import Model
from usbench.plumbing.errors import explaining_lack_of_memory
from usbench.signals import Signal
from usbench.ultrasound.geometry import Shape


class Prediction(NamedTuple):
    values: NDArray[np.float32]
    dtype: np.dtype
    """Of what the model returned. An integer type means that it rounded."""
    seconds: float


def call_model(
    model: Model,
    signal: Signal,
    input: NDArray,
    shape: Shape,
    condition: str,
    target: NDArray | None = None,
) -> Prediction:
    """What `model` makes of `input`, or an `ArrayError` if that is no prediction of `shape`.

    The model gets a copy of `input`. It never sees `target`, which only exposes a wrong scale.
    """
    degraded = input.astype(np.float32)
    start = time.perf_counter()
    with explaining_lack_of_memory():
        array = _as_array(model(degraded, shape=shape, condition=condition))
    seconds = time.perf_counter() - start
    return Prediction(signal.conform(array, shape, target), array.dtype, seconds)


def _as_array(output: Any) -> NDArray:
    if output is None:
        raise ArrayError("it returned None")
    if isinstance(output, Mapping):
        raise ArrayError("it returned a dictionary, not one array")
    if isinstance(output, tuple | list) and any(getattr(part, "ndim", 0) > 1 for part in output):
        if len(output) > 1:
            raise ArrayError(f"it returned {len(output)} values, not one array")
        (output,) = output
    if hasattr(output, "detach"):
        output = output.detach().cpu()
        output = (output.float() if output.is_floating_point() else output).numpy()
    return np.asarray(output)
