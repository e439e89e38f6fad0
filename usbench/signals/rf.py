"""Beamformed RF, samples × lines, stored as float32."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from usbench.formats.arrays import ArrayError
from usbench.signals.base import Signal, check_real, finite_copy
from usbench.ultrasound.geometry import Shape


class RfSignal(Signal):
    description = "float32 RF, samples × lines"
    dtype = np.float32
    formats = ("npy", "mat")
    shard_samples = 16_000_000
    train_config = "train"
    showcase = ("snr40", "snr20", "blind")

    def feature(self, shapes: Collection[Shape]) -> Any:
        import datasets

        if len(set(shapes)) == 1:
            # This reads twenty times as fast as nested lists, but has one shape.
            return datasets.Array2D(next(iter(shapes)), "float32")
        return datasets.Sequence(datasets.Sequence(datasets.Value("float32")))

    def to_arrow(self, array: NDArray) -> pa.Array:
        nested = pa.array(array.astype(np.float32, copy=False).ravel())
        for length in array.shape[::-1]:
            nested = pa.ListArray.from_arrays(np.arange(0, len(nested) + 1, length), nested)
        return nested

    def from_arrow(self, stored: pa.Scalar) -> NDArray:
        samples = (stored.value if isinstance(stored, pa.ExtensionScalar) else stored).values
        return samples.flatten().to_numpy().reshape(len(samples), -1)

    def compression(self, columns: Sequence[str]) -> dict[str, Any]:
        leaves = [f"{name}.list.element.list.element" for name in columns]
        return {"compression": "zstd", "use_byte_stream_split": leaves}

    def picture(self, array: NDArray, target: NDArray) -> NDArray[np.uint8]:
        from usbench.simulation import bmode_picture

        return bmode_picture(array, reference=target)

    def conform(
        self, array: NDArray, shape: Shape, target: NDArray | None = None, picture: bool = False
    ) -> NDArray[np.float32]:
        check_real(array)
        self.channel_axis(array.shape, shape)
        if array.dtype.kind != "f":
            cause = "integers cannot hold RF on the task's scale; save floats"
            raise ArrayError(cause, array.dtype.name)
        return finite_copy(array, shape)[0]
