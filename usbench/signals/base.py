"""What every signal knows: its type, its storage, what counts as a prediction, and its picture."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from usbench.formats.arrays import NOT_REAL, ArrayError
from usbench.ultrasound.geometry import Shape

if TYPE_CHECKING:
    import pyarrow as pa

TRANSPOSED = "transposed: rows and columns are swapped"


class Signal(str, ABC):
    """Its text is its name."""

    IMAGE: ClassVar[Signal]
    RF: ClassVar[Signal]

    description: str
    dtype: type[np.generic]
    """Of stored inputs and targets."""
    formats: tuple[str, ...]
    """The files that can hold an input, the default first."""
    shard_samples: int
    """Of targets: up to about 120 MB a shard, which is the most work that a kill can lose."""
    train_config: str = "default"
    """The `datasets` config of the training rows. A config is always prepared whole."""
    showcase: tuple[str, ...]
    """The conditions to picture."""

    @abstractmethod
    def feature(self, shapes: Collection[Shape]) -> Any:
        """The `datasets` feature of a column whose arrays have these shapes."""

    @abstractmethod
    def to_arrow(self, array: NDArray) -> pa.Array:
        """The array as the one value of such a column."""

    @abstractmethod
    def from_arrow(self, stored: pa.Scalar) -> NDArray: ...

    @abstractmethod
    def compression(self, columns: Sequence[str]) -> dict[str, Any]:
        """Parquet's options for the named columns of arrays."""

    @abstractmethod
    def picture(self, array: NDArray, target: NDArray) -> NDArray[np.uint8]:
        """An input or a prediction on the grid and grey scale of the target's picture."""

    @abstractmethod
    def conform(
        self, array: NDArray, shape: Shape, target: NDArray | None = None, picture: bool = False
    ) -> NDArray[np.float32]:
        """A prediction as a new float32 array of `shape`, or an `ArrayError`.

        `target` exposes a wrong scale. `picture` says that the array is from a PNG or TIFF file.
        """

    def channel_axis(self, declared: tuple[int, ...], shape: Shape) -> int | None:
        """Where an array of the `declared` shape has its colours. Raises if it is not `shape`."""
        axes = long_axes(declared)
        if axes == long_axes(shape):
            return None
        detail = f"{' × '.join(map(str, declared)) or 'one value'}, not {shape[0]} × {shape[1]}"
        if shape[0] != shape[1] and shape[::-1] in (axes[:2], axes[-2:]):
            raise ArrayError(TRANSPOSED, detail)
        raise ArrayError("the wrong shape; nothing is cropped or resized to fit", detail)


def long_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(length for length in shape if length != 1)


def check_real(array: NDArray) -> None:
    if array.dtype.kind not in "fiu":
        raise ArrayError(NOT_REAL, array.dtype.name)


def finite_copy(array: NDArray, shape: Shape) -> tuple[NDArray[np.float32], float, float]:
    """The array in float32, with its least and greatest values."""
    with np.errstate(over="ignore"):
        values = np.array(array, np.float32, order="C").reshape(shape)
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise ArrayError("NaN or infinity", f"{np.count_nonzero(~np.isfinite(values))} values")
    return values, low, high
