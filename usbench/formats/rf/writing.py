"""Saving a recording with new frames, in its own layout and with its file's other variables."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from usbench.formats.arrays import ArrayError, decoding
from usbench.formats.rf.layout import as_frames
from usbench.formats.rf.recording import MAX_FILE_SAMPLES, Recording, RfArray

FOR_ANY_RF = (".npy", ".npz", ".mat")


def own_suffix(suffix: str) -> str:
    """That of a copy of a file of RF. A MetaImage in two files is written as one."""
    return ".mha" if suffix.lower() == ".mhd" else suffix


def write_rf(file: BinaryIO, suffix: str, recording: Recording, frames: Iterable[NDArray]) -> None:
    """Write `recording` in the format of `suffix`, with `frames` in place of its `frames()`."""
    same_format = suffix == own_suffix(recording.file.path.suffix.lower())
    if suffix == ".npy" and len(recording.arrays) > 1:
        raise ArrayError(
            f".npy cannot hold its {len(recording.arrays)} arrays; name a .mat as --out"
        )
    remaining = iter(frames)
    changed = {array.name: _with_frames(array, remaining) for array in recording.arrays}
    changed |= _frequencies(recording)
    if same_format:
        with decoding():
            recording.file.save(file, changed)
    elif suffix == ".npy":
        np.save(file, changed[recording.arrays[0].name])
    else:
        variables = _other_numbers(recording, changed) | changed
        plain = {re.sub(r"\W+", "_", name).strip("_"): array for name, array in variables.items()}
        if suffix == ".npz":
            np.savez(file, **plain)  # type: ignore[arg-type]
        else:
            from scipy.io import savemat

            savemat(file, plain, oned_as="column")


def _with_frames(array: RfArray, frames: Iterator[NDArray]) -> NDArray:
    values = array.values.astype(array.float_type)
    for stored, frame in zip(as_frames(values, array.axes), frames, strict=False):
        if carrier := array.carrier:
            # Only the change goes back, so that IQ which nothing changed stays exactly as it was.
            stored += carrier.to_iq(frame - carrier.to_rf(stored))
        else:
            stored[...] = frame
    return values


def _frequencies(recording: Recording) -> dict[str, NDArray]:
    """Those that the user corrected, and `fs` and `fc` themselves where the file lacks them."""
    changed = {}
    for which in ("fs", "fc"):
        values = {array.frequencies.get(which) for array in recording.arrays}
        if len(values) == 1 and None not in values and which not in recording.file.headers:
            changed[which] = np.array(values.pop(), np.float64)
        for array in recording.arrays:
            stated = array.stated.get(which)
            if stated and stated.value * stated.unit != array.frequencies[which]:
                changed[stated.name] = np.array(array.frequencies[which] / stated.unit)
    return changed


def _other_numbers(recording: Recording, changed: dict[str, NDArray]) -> dict[str, NDArray]:
    """What another format can hold of the rest of the file."""
    sizes = {
        name: math.prod(header.shape)
        for name, header in recording.file.headers.items()
        if header.is_numeric or header.is_complex or header.kind == "bool"
        if name not in changed
    }
    if sum(sizes.values()) > MAX_FILE_SAMPLES:
        raise ArrayError("its other variables are too large to convert; keep its own format")
    with decoding():
        return {name: recording.file.load(name) for name, size in sizes.items() if size}
