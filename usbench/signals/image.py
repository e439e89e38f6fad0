"""Grey levels from 0 to 255, stored in 8 bits as PNG."""

from collections.abc import Collection, Sequence
from typing import Any

import imagecodecs
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from PIL import Image

from usbench.formats.arrays import ArrayError, encode_png
from usbench.signals.base import TRANSPOSED, Signal, check_real, finite_copy, long_axes
from usbench.ultrasound.geometry import Shape
from usbench.ultrasound.grey import LUMA, WHITE

_UNIT_SCALE_PEAK = 4
"""Networks overshoot 1, but no picture on the 0…255 scale is as dark as this everywhere."""


class ImageSignal(Signal):
    description = "8-bit grey image"
    dtype = np.uint8
    formats = ("png", "npy", "mat")
    shard_samples = 100_000_000
    showcase = ("x2", "x4", "x8")

    def feature(self, shapes: Collection[Shape]) -> Any:
        import datasets

        return datasets.Image()

    def to_arrow(self, array: NDArray) -> pa.Array:
        kind = pa.struct({"bytes": pa.binary(), "path": pa.string()})
        return pa.array([{"bytes": encode_png(array), "path": None}], kind)

    def from_arrow(self, stored: pa.Scalar) -> NDArray:
        return imagecodecs.png_decode(stored["bytes"].as_py())

    def compression(self, columns: Sequence[str]) -> dict[str, Any]:
        return {"compression": "none"}  # PNG is compressed already

    def picture(self, array: NDArray, target: NDArray) -> NDArray[np.uint8]:
        grey = Image.fromarray(array.clip(0, WHITE).round().astype(np.uint8))
        return np.asarray(grey.resize(target.shape[::-1], Image.Resampling.NEAREST))

    def channel_axis(self, declared: tuple[int, ...], shape: Shape) -> int | None:
        axes = long_axes(declared)
        if len(axes) == 3 and axes[:2] == shape and axes[2] <= 4:
            return 2
        if len(axes) == 3 and axes[1:] == shape and axes[0] in (3, 4):
            return 0
        return super().channel_axis(declared, shape)

    def conform(
        self, array: NDArray, shape: Shape, target: NDArray | None = None, picture: bool = False
    ) -> NDArray[np.float32]:
        check_real(array)
        axis = self.channel_axis(array.shape, shape)
        white = 65535 if picture and array.dtype.name == "uint16" else WHITE
        grey = array if axis is None else _grey(np.moveaxis(array.squeeze(), axis, 0), white)
        values, low, high = finite_copy(grey, shape)
        span = f"values from {low:.3g} to {high:.3g}"
        peak = max(-low, high) * WHITE / white
        if white != WHITE:
            values /= np.float32(white / WHITE)
        if array.dtype.name == "int8" and low < 0:
            raise ArrayError("signed 8-bit integers cannot hold 0…255; save uint8 or floats", span)
        if peak > 4 * WHITE and values.mean() > 2 * WHITE:
            raise ArrayError("on a scale far above 0…255, which predictions must be on", span)
        if target is None:
            return values
        if 0 < peak <= _UNIT_SCALE_PEAK and target.mean() > _UNIT_SCALE_PEAK:
            if white != WHITE:
                raise ArrayError("almost black: in a 16-bit picture white is 65535, not 255", span)
            scale = "−1…1" if low < -0.5 else "0…1"
            raise ArrayError(f"on a {scale} scale; predictions must be on 0…255", span)
        if _fits_transposed(values, target):
            raise ArrayError(TRANSPOSED, "it fits the target far better when turned")
        return values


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
