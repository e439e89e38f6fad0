"""Ultrasonix's `.rf`: a header of 19 integers, and then 16-bit samples, line by line."""

from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from usbench.formats.arrays import ArrayError
from usbench.formats.container import Container, Header
from usbench.plumbing.progress import say

_FIELDS, _FS = 19, 15
_HEADER_BYTES = 4 * _FIELDS


class Ultrasonix(Container):
    """Holds `rf`, as samples × lines × frames, and `fs`."""

    frames_last = True

    def __init__(self, path: Path) -> None:
        self.path = path
        self._header = np.frombuffer(np.fromfile(path, np.uint8, _HEADER_BYTES), "<i4", _FIELDS)
        frames, lines, samples, bits = self._header[1:5].tolist()
        if bits != 16 or min(frames, lines, samples) < 1:
            raise ArrayError("its header is not that of Ultrasonix RF with 16 bits")
        # Some versions of the scanner's software put a number before each frame.
        self._tag_bytes = (path.stat().st_size - _HEADER_BYTES) // frames - 2 * lines * samples
        if self._tag_bytes not in (0, 4):
            raise EOFError(f"its size is not that of {frames} frames of {samples} × {lines}")
        self.headers = {"rf": Header((samples, lines, frames), "int16"), "fs": Header((), "int32")}

    def load(self, name: str) -> NDArray:
        return self._frames()["rf"].T if name == "rf" else np.array(self._header[_FS])

    def save(self, file: BinaryIO, changed: Mapping[str, NDArray]) -> None:
        rf, header, frames = changed["rf"].T, self._header.copy(), self._frames()
        excess = max(1, rf.max() / 32767, rf.min() / -32768)
        if excess > 1:
            say(f"{self.path}: the output is divided by {excess:.4f}, to fit in 16 bits")
        for index, frame in enumerate(rf):
            frames["rf"][index] = (frame / excess).round()
        header[_FS] = changed.get("fs", header[_FS])
        file.writelines([header.tobytes(), frames.tobytes()])

    def _frames(self) -> NDArray:
        samples, lines, count = self.headers["rf"].shape
        frame = np.dtype([("tag", "u1", (self._tag_bytes,)), ("rf", "<i2", (lines, samples))])
        return np.fromfile(self.path, frame, count, offset=_HEADER_BYTES)
