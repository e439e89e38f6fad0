"""Saving a recording with new frames, in its own layout and with its file's other variables."""

import math
import re
import zipfile
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from usbench.formats.arrays import ArrayError, decoding
from usbench.formats.container import Header
from usbench.formats.rf.layout import as_frames
from usbench.formats.rf.recording import MAX_FILE_SAMPLES, Recording, RfArray
from usbench.formats.variables import add_to_npz
from usbench.plumbing.errors import some
from usbench.plumbing.progress import say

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
        _write_variables(file, suffix, _other_numbers(recording, changed) | changed)
    if not same_format:
        _say_what_is_left_out(recording, suffix)


def _write_variables(file: BinaryIO, suffix: str, variables: dict[str, NDArray]) -> None:
    """What was in structs and cells comes to the top, with names such as `scans_2_rf`."""
    plain = {re.sub(r"\W+", "_", name).strip("_"): array for name, array in variables.items()}
    if suffix == ".npz":
        with zipfile.ZipFile(file, "w") as archive:
            add_to_npz(archive, plain)
    elif any(array.nbytes >= 2**31 for array in plain.values()):
        raise ArrayError("a new .mat cannot hold an array of 2 GB; name a .npz as --out")
    else:
        from scipy.io import savemat

        savemat(file, plain, oned_as="column")


def _say_what_is_left_out(recording: Recording, suffix: str) -> None:
    written = {array.name for array in recording.arrays}
    if left := [
        name
        for name, header in recording.file.headers.items()
        if name not in written and header.kind not in ("struct", "cell")
        if suffix == ".npy" or not _converts(header)
    ]:
        say(f"{recording.file.path}: only its own format would keep {some(left)}")


def _converts(header: Header) -> bool:
    return header.is_numeric or header.is_complex or header.kind == "bool"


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
        if _converts(header) and name not in changed
    }
    if sum(sizes.values()) > MAX_FILE_SAMPLES:
        raise ArrayError("its other variables are too large to convert; keep its own format")
    with decoding():
        return {name: recording.file.load(name) for name, size in sizes.items() if size}
