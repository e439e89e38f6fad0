"""Reading and writing people's beamformed RF."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.io
from numpy.typing import NDArray

from usbench.formats.arrays import ArrayError, decoding, read_array
from usbench.formats.variables import Header, read_mat, read_npz
from usbench.plumbing.errors import some
from usbench.plumbing.files import atomic_write

SUFFIXES = (".npy", ".npz", ".mat")
LEAST_LINE_SAMPLES = 64
MAX_FRAME_SAMPLES = 32_000_000
MAX_FILE_SAMPLES = 500_000_000
"""Two gigabytes of float32, which is also the most that MATLAB reads as one variable."""

_IQ = "complex values; give real RF, not IQ data"


class Recording(NamedTuple):
    name: str
    rf: NDArray
    frequencies: dict[str, float]
    """`fs` and `fc`, where the file has them."""


def read_recording(path: Path) -> Recording:
    """Takes the variable `rf`, or else the only array."""
    if path.suffix.lower() == ".npy":
        return Recording("rf", read_array(path, check_size), {})
    names: list[str] = []

    def choose(headers: dict[str, Header]) -> list[str]:
        numeric = {name: header.shape for name, header in headers.items() if header.is_numeric}
        arrays = [name for name, shape in numeric.items() if math.prod(shape) > 1]
        # Beside a frame, a vector is an axis of times or positions.
        frames = [name for name in arrays if math.prod(numeric[name]) > max(numeric[name])]
        if not frames and any(header.kind.startswith("complex") for header in headers.values()):
            raise ArrayError(_IQ)
        found = [name for name in arrays if name.lower() == "rf"] or frames or arrays
        if len(found) != 1:
            held = some(f"{name}: {header.kind}" for name, header in headers.items())
            raise ArrayError("it must hold one real array, or one named rf", held or "nothing")
        check_size(numeric[found[0]])
        scalars = (name for name in numeric if math.prod(numeric[name]) == 1)
        names.extend([*found, *(name for name in scalars if name.lower() in ("fs", "fc"))])
        return names

    with decoding():
        rf, *values = (read_npz if path.suffix.lower() == ".npz" else read_mat)(path, choose)
        if rf.dtype.kind == "c":
            raise ArrayError(_IQ)
        stated = {n.lower(): float(v.item()) for n, v in zip(names[1:], values, strict=True)}
    return Recording(names[0], rf, stated)


def write_recording(path: Path, recording: Recording) -> None:
    variables = {recording.name: recording.rf, **recording.frequencies}
    with atomic_write(path) as file:
        if path.suffix.lower() == ".npy":
            np.save(file, recording.rf)
        elif path.suffix.lower() == ".npz":
            np.savez(file, **variables)  # type: ignore[arg-type]
        else:
            scipy.io.savemat(file, variables, oned_as="column")


def check_size(shape: tuple[int, ...]) -> None:
    sides = sorted(side for side in shape if side != 1)
    if not 1 <= len(sides) <= 3 or not sides[0] or sides[-1] < LEAST_LINE_SAMPLES:
        cause = f"RF must be a line, a frame or frames, of {LEAST_LINE_SAMPLES} samples or more"
        raise ArrayError(cause, f"{shape}")
    if len(sides) < 3 and math.prod(sides) > MAX_FRAME_SAMPLES:
        raise ArrayError(f"over the limit of {MAX_FRAME_SAMPLES:,} samples a frame", f"{shape}")
    if math.prod(shape) > MAX_FILE_SAMPLES:
        raise ArrayError(f"over the limit of {MAX_FILE_SAMPLES:,} samples a file", f"{shape}")
