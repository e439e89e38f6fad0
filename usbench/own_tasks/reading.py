"""Making the frames of a user's files into targets, resumably."""

import hashlib
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from usbench.formats.arrays import ArrayError
from usbench.formats.opening import open_images
from usbench.formats.rf.recording import open_rf
from usbench.plumbing.json_lines import append_line, read_lines
from usbench.plumbing.parallel import parallel_map
from usbench.plumbing.progress import progress
from usbench.signals import Signal
from usbench.tasks.kept_targets import keep, kept_path
from usbench.tasks.measured_target import measured_target
from usbench.ultrasound.geometry import Shape
from usbench.ultrasound.grey import WHITE
from usbench.ultrasound.tissue import tissue
from usbench.version import __version__

LEAST_SIDE = 32
MOST_PIXELS = 16_000_000
MASK = "segmentation masks and blank images"
_MASK_NAME = re.compile(r"(?<![a-z])masks?(?![a-z])", re.IGNORECASE)
_MASK_LEVELS, _RINGING, _EDGE_SHARE = 12, 32, 0.01


class Frame(msgspec.Struct, frozen=True):
    """A target, which is kept under its `digest`."""

    number: int
    """In its file, from 1."""
    digest: str
    shape: Shape
    tissue: float = 1
    """The share of it that the ranking metric counts."""


class Reading(msgspec.Struct, frozen=True):
    """What came of one file."""

    key: str
    """Changes when the file, or how it is read, does."""
    frames: list[Frame] = []
    count: int = 0
    """The frames that the file has."""
    patient: str | None = None
    fault: str | None = None
    """Why there are no frames."""


@dataclass(frozen=True)
class FileReader:
    signal: Signal
    kept_in: Path
    most_frames: int
    rf_options: dict[str, float | str]
    """The keywords of `open_rf`."""

    def read_all(self, files: Sequence[Path], journal: Path) -> dict[Path, Reading]:
        """Each file's reading, which the file `journal` keeps for a run that is cut short."""
        earlier = {reading.key: reading for reading in read_lines(journal, Reading)}

        def read(file: Path) -> Reading:
            key = self._key(file)
            known = earlier.get(key)
            return known if known and self._is_kept(known) else self._read(file, key)

        # An RF file is loaded whole, and may take gigabytes.
        made = map(read, files) if self.signal is Signal.RF else parallel_map(read, files)
        readings = {}
        # The readers silence warnings, which may quote a patient's name, but not across threads.
        with warnings.catch_warnings(action="ignore"):
            shown = progress(made, "Reading", len(files), "file")
            for file, reading in zip(files, shown, strict=True):
                if reading is not earlier.get(reading.key):
                    append_line(journal, reading)
                readings[file] = reading
        return readings

    def _key(self, file: Path) -> str:
        status = file.stat()
        state = (os.fsencode(file), status.st_size, status.st_mtime_ns, self, __version__)
        return hashlib.sha256(repr(state).encode(errors="replace")).hexdigest()[:32]

    def _is_kept(self, reading: Reading) -> bool:
        """A fault is looked at again, since it may have been one of permissions or memory."""
        paths = [kept_path(self.kept_in, self.signal, frame.digest) for frame in reading.frames]
        return bool(paths) and all(path.exists() for path in paths)

    def _read(self, file: Path, key: str) -> Reading:
        try:
            return (self._read_rf if self.signal is Signal.RF else self._read_images)(file, key)
        except ArrayError as error:
            return Reading(key, fault=str(error))

    def _read_images(self, file: Path, key: str) -> Reading:
        if _MASK_NAME.search(file.stem):
            raise ArrayError(MASK)
        images = open_images(file)
        height, width = images.shape
        if min(height, width) < LEAST_SIDE or height * width > MOST_PIXELS:
            raise ArrayError(
                f"an image needs sides of {LEAST_SIDE} or more, and at most {MOST_PIXELS:,} pixels",
                f"{height} × {width}",
            )
        frames = [
            self._kept(number, grey, float(tissue(grey).mean()))
            for number, grey in self._spaced(images.grey_frames(), images.count)
            if not _is_mask(grey)
        ]
        if not frames:
            raise ArrayError(MASK)
        return Reading(key, frames, images.count, images.patient)

    def _read_rf(self, file: Path, key: str) -> Reading:
        recording = open_rf(file, **self.rf_options)  # type: ignore[arg-type]
        frames = [
            self._kept(number, measured_target(frame))
            for number, frame in self._spaced(recording.frames(), recording.count)
            if np.ptp(frame)
        ]
        if not frames:
            raise ArrayError("its frames are blank")
        return Reading(key, frames, recording.count)

    def _spaced(self, frames: Iterable[NDArray], count: int) -> Iterator[tuple[int, NDArray]]:
        """A loop's neighbouring frames are nearly the same, so only some are taken."""
        chosen = set(np.linspace(1, count, min(count, self.most_frames)).round().tolist())
        return ((number, frame) for number, frame in enumerate(frames, 1) if number in chosen)

    def _kept(self, number: int, target: NDArray, tissue: float = 1) -> Frame:
        return Frame(number, keep(self.kept_in, self.signal, target), target.shape, tissue)


def _is_mask(grey: NDArray[np.uint8]) -> bool:
    """Whether it has only a few levels, or is black and white but for what JPEG does to edges."""
    shares = np.bincount(grey.ravel(), minlength=WHITE + 1) / grey.size
    _, middle, bright = map(np.sum, np.split(shares, [_RINGING, -_RINGING]))
    return bool(np.count_nonzero(shares) <= _MASK_LEVELS or middle < min(bright, _EDGE_SHARE))
