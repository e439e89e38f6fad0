"""A file of RF or IQ, as frames of real RF."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from usbench.formats.arrays import ArrayError, decoding
from usbench.formats.container import Container
from usbench.formats.rf.iq import Carrier
from usbench.formats.rf.layout import LEAST_LINE_SAMPLES, Axes, as_frames, find_axes, parse_axes
from usbench.formats.rf.metaimage import MetaImage
from usbench.formats.rf.names import Frequencies, Stated, choose_arrays
from usbench.formats.rf.ultrasonix import Ultrasonix
from usbench.formats.variables import NpyFile, NpzFile, open_mat

MAX_FRAME_SAMPLES = 32_000_000
MAX_FILE_SAMPLES = 500_000_000
"""Two gigabytes of float32, which is also the most that MATLAB reads as one variable."""

_OPENERS = {".npy": NpyFile, ".npz": NpzFile, ".mat": open_mat, ".rf": Ultrasonix}
_OPENERS |= {".mha": MetaImage, ".mhd": MetaImage}


@dataclass(frozen=True)
class RfArray:
    """One variable of a file: a line, a frame or a stack of frames."""

    name: str
    values: NDArray
    """As stored."""
    axes: Axes
    frequencies: dict[str, float]
    """The `fs` of `values` and `fc`, in Hz, where they are known."""
    stated: dict[str, Stated]
    """Those that the file itself has."""
    carrier: Carrier | None
    """For IQ."""

    @property
    def fs(self) -> float | None:
        """Of the frames of RF, which for IQ is above the file's own."""
        fs = self.frequencies.get("fs")
        return fs * self.carrier.factor if fs and self.carrier else fs

    @property
    def fc(self) -> float | None:
        return self.frequencies.get("fc")

    def __len__(self) -> int:
        return len(as_frames(self.values, self.axes))

    def frames(self) -> Iterator[NDArray]:
        """Real RF in floats, samples × lines."""
        for frame in as_frames(self.values, self.axes):
            floats = frame.astype(self.float_type, order="C")
            yield self.carrier.to_rf(floats) if self.carrier else floats

    @property
    def float_type(self) -> np.dtype:
        """Single precision, unless the file has double."""
        stored = self.values.dtype
        return np.result_type(stored if stored.kind in "fc" else np.float32, np.float32)


@dataclass(frozen=True)
class Recording:
    file: Container
    arrays: list[RfArray]
    """One, or one for each element of a struct array or a cell."""

    @property
    def count(self) -> int:
        return sum(map(len, self.arrays))

    @property
    def fs(self) -> float | None:
        """In Hz, of the first frame, where the file or the caller states it. So is `fc`."""
        return self.arrays[0].fs

    @property
    def fc(self) -> float | None:
        return self.arrays[0].fc

    def frames(self) -> Iterator[NDArray]:
        """Real RF in floats, samples × lines. IQ is made into RF at four times its rate."""
        for array in self.arrays:
            yield from array.frames()


def open_rf(
    path: Path,
    *,
    variable: str | None = None,
    axes: str | None = None,
    fs: float | None = None,
    fc: float | None = None,
) -> Recording:
    """Load the RF or IQ in `path`, or raise an `ArrayError`.

    `variable` names the array, and `axes` its layout, as in `lines,samples,frames`. `fs` and `fc`,
    in Hz, take the place of the file's own. For IQ they are its sampling rate and its carrier.
    """
    given = {name: value for name, value in (("fs", fs), ("fc", fc)) if value is not None}
    with decoding():
        file = _OPENERS[path.suffix.lower()](path)
        names = choose_arrays(file.headers, variable)
        shapes = [file.headers[name].shape for name in names]
        for shape in shapes:
            _check_shape(shape)
        if (samples := sum(map(math.prod, shapes))) > MAX_FILE_SAMPLES:
            raise ArrayError(
                f"over the limit of {MAX_FILE_SAMPLES:,} samples a file", f"{samples:,}"
            )
        loaded = {name: file.load(name) for name in names}
        frequencies = {which: Frequencies(file, which) for which in ("fs", "fc")}
    arrays = []
    for name, values in loaded.items():
        if values.dtype.kind in "fc" and not np.isfinite(values).all():
            raise ArrayError("NaN or infinity")
        layout = parse_axes(axes) if axes else find_axes(values, file.frames_last)
        frames = as_frames(values, layout)
        _check_shape(frames.shape[1:])
        if frames.shape[1] < LEAST_LINE_SAMPLES:
            raise ArrayError(f"its lines must have {LEAST_LINE_SAMPLES} samples or more")
        stated = {which: found for which in frequencies if (found := frequencies[which].of(name))}
        known = {which: found.value * found.unit for which, found in stated.items()} | given
        carrier = _carrier(frames, known) if np.iscomplexobj(values) else None
        if "fc" in given and "fs" not in known:
            raise ArrayError("it states no sampling rate, so --fc means nothing without --fs")
        arrays.append(RfArray(name, values, layout, known, stated, carrier))
    return Recording(file, arrays)


def _carrier(frames: NDArray, known: dict[str, float]) -> Carrier:
    if missing := [f"--{which}" for which in ("fs", "fc") if which not in known]:
        raise ArrayError(
            f"IQ needs its sampling rate and its carrier; give {' and '.join(missing)}"
        )
    if not 0.01 < known["fc"] / known["fs"] < 32:
        raise ArrayError("fc {fc:g} and fs {fs:g} do not fit IQ; give both in Hz".format(**known))
    return Carrier.of(frames[len(frames) // 2], known["fc"] / known["fs"])


def _check_shape(shape: tuple[int, ...]) -> None:
    sides = sorted(side for side in shape if side != 1)
    if not 1 <= len(sides) <= 3 or sides[0] < 1 or sides[-1] < LEAST_LINE_SAMPLES:
        cause = f"RF must be a line, a frame or frames, of {LEAST_LINE_SAMPLES} samples or more"
        raise ArrayError(cause, f"{shape}")
    if len(sides) < 3 and math.prod(sides) > MAX_FRAME_SAMPLES:
        raise ArrayError(f"over the limit of {MAX_FRAME_SAMPLES:,} samples a frame", f"{shape}")
