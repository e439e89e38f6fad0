"""What counts as a prediction. Files and arrays in memory pass through the same rules."""

import numpy as np
from numpy.typing import NDArray

from usbench.formats.arrays import NOT_REAL, ArrayError
from usbench.tasks.task import Signal
from usbench.ultrasound.geometry import Shape
from usbench.ultrasound.grey import LUMA, WHITE

_TRANSPOSED = "transposed: rows and columns are swapped"
_UNIT_SCALE_PEAK = 4
"""Networks overshoot 1, but no picture on the 0…255 scale is as dark as this everywhere."""


def channel_axis(declared: tuple[int, ...], shape: Shape, signal: Signal) -> int | None:
    """Where an array of the `declared` shape has its colours. Raises if it is not `shape`."""
    axes = tuple(length for length in declared if length != 1)
    if axes == shape:
        return None
    if signal is Signal.IMAGE and len(axes) == 3:
        if axes[:2] == shape and axes[2] <= 4:
            return 2
        if axes[1:] == shape and axes[0] in (3, 4):
            return 0
    detail = f"{' × '.join(map(str, declared)) or 'one value'}, not {shape[0]} × {shape[1]}"
    if shape[0] != shape[1] and shape[::-1] in (axes[:2], axes[-2:]):
        raise ArrayError(_TRANSPOSED, detail)
    raise ArrayError("the wrong shape; nothing is cropped or resized to fit", detail)


def conform(array: NDArray, target: NDArray, signal: Signal, picture: bool = False) -> NDArray:
    """A float32 array of the target's shape and units. `picture` says it is from PNG or TIFF."""
    if array.dtype.kind not in "fiu":
        raise ArrayError(NOT_REAL, array.dtype.name)
    axis = channel_axis(array.shape, target.shape, signal)
    values = array.squeeze()
    if signal is Signal.RF and array.dtype.kind != "f":
        raise ArrayError(
            "integers cannot hold RF on the task's scale; save floats", array.dtype.name
        )
    sixteen_bit = picture and array.dtype.name == "uint16"
    white = 65535 if sixteen_bit else WHITE
    if axis is not None:
        values = _grey(np.moveaxis(values, axis, 0), white)
    with np.errstate(over="ignore"):
        values = np.array(values, np.float32, order="C")
    low, high = values.min(), values.max()
    if not np.isfinite([low, high]).all():
        raise ArrayError("NaN or infinity", f"{np.count_nonzero(~np.isfinite(values))} values")
    if signal is Signal.RF:
        return values
    _check_scale(float(low), float(high), values, target, array.dtype, sixteen_bit)
    if sixteen_bit:
        values /= np.float32(white / WHITE)
    if _fits_transposed(values, target):
        raise ArrayError(_TRANSPOSED, "it fits the target far better when turned")
    return values


def _check_scale(
    low: float, high: float, values: NDArray, target: NDArray, dtype: np.dtype, sixteen_bit: bool
) -> None:
    span = f"values from {low:.3g} to {high:.3g}"
    peak = max(-low, high) / (257 if sixteen_bit else 1)
    if 0 < peak <= _UNIT_SCALE_PEAK and target.mean() > _UNIT_SCALE_PEAK:
        if sixteen_bit:
            raise ArrayError("almost black: in a 16-bit picture white is 65535, not 255", span)
        scale = "−1…1" if low < -0.5 else "0…1"
        raise ArrayError(f"on a {scale} scale; predictions must be on 0…255", span)
    if dtype.name == "int8" and low < 0:
        raise ArrayError("signed 8-bit integers cannot hold 0…255; save uint8 or floats", span)
    if peak > 4 * WHITE and values.mean() > 2 * WHITE:
        raise ArrayError("on a scale far above 0…255, which predictions must be on", span)


def _fits_transposed(values: NDArray, target: NDArray) -> bool:
    """A square's shape cannot show it, and every USenhance and `lite` target is square."""
    if values.shape != values.T.shape:
        return False
    sample, truth = values[::4, ::4].clip(0, WHITE), target[::4, ::4]
    return bool(2 * np.abs(sample.T - truth).mean() < np.abs(sample - truth).mean())


def _grey(channels: NDArray, white: int) -> NDArray:
    if len(channels) in (2, 4):
        channels, alpha = channels[:-1], channels[-1]
        opaque = (1, white) if alpha.dtype.kind == "f" else (white,)
        if not any((alpha == value).all() for value in opaque):
            raise ArrayError("transparent pixels, whose grey level is undefined")
    if len(channels) == 1:
        return channels[0]
    if channels.dtype == np.uint8:
        return (np.einsum("c,chw->hw", LUMA, channels) + 0x8000) >> 16
    return np.einsum("c,chw->hw", LUMA / 65536, channels)
