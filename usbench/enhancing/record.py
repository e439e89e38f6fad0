"""What an output folder's files were made from, so that a rerun does only what is left.

The record only grows. A line of settings holds for the lines that follow it, and each of those is
added once its file is whole, just before that file takes its place.
"""

import zlib
from enum import Enum, auto
from pathlib import Path
from typing import Any

import msgspec

from usbench.formats.folders import RECORD
from usbench.plumbing.json_lines import append_line, read_lines
from usbench.version import __version__

Checksum = tuple[int, ...]


class State(Enum):
    DONE = auto()
    DUE = auto()
    """Missing or empty, or out of date and exactly as usbench wrote it."""
    NOT_OURS = auto()
    """Edited, damaged or put there by somebody else, for all that the record shows."""


class _Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    file: str
    source: Checksum
    written: Checksum | None = None
    usbench: str | None = None
    replaces: Checksum = ()
    """0.1.0 noted sizes and times instead: of the source, and of what was in the output's place."""


class Record:
    def __init__(self, folder: Path, settings: dict[str, Any], resume: bool) -> None:
        self._folder, self._path, self._settings = folder, folder / RECORD, settings
        self._entries: dict[Path, list[_Entry]] = {}
        self._same_settings = False
        for line in read_lines(self._path, dict[str, Any]):
            if "methods" in line:
                self._same_settings = {k: v for k, v in line.items() if k != "usbench"} == settings
            elif entry := _entry(line):
                earlier = self._entries.pop(folder / entry.file, [])
                if self._same_settings and resume:
                    self._entries[folder / entry.file] = [*earlier, entry]

    def knows(self, output: Path) -> bool:
        """Whether the last run to write `output` had these settings."""
        return output in self._entries

    def can_vouch(self, output: Path) -> bool:
        """Whether an edit of `output` would be noticed, which it is not in what 0.1.0 wrote."""
        return self._entries[output][-1].written is not None

    def state(self, output: Path, source: Path, source_sum: Checksum) -> State:
        if not output.exists():
            return State.DUE
        if not (entries := self._entries.get(output)):
            return State.NOT_OURS
        if not output.stat().st_size:
            return State.DUE
        written = checksum(output)
        # A kill may have come between the last line and its file.
        if matching := [entry for entry in entries if entry.written == written]:
            current = (matching[-1].source, matching[-1].usbench) == (source_sum, __version__)
            return State.DONE if current else State.DUE
        last = entries[-1]
        if (
            last.written is None
            and last.source == _stamp(source)
            and last.replaces != _stamp(output)
        ):
            return State.DONE
        return State.NOT_OURS

    def add(self, output: Path, source_sum: Checksum, written: Checksum) -> None:
        if not self._same_settings:
            append_line(self._path, self._settings)
            self._same_settings = True
        name = output.relative_to(self._folder).as_posix()
        append_line(self._path, _Entry(name, source_sum, written, __version__))


def checksum(*paths: Path) -> Checksum:
    """Size and CRC, which notice any accident at a small part of what a secure hash costs."""
    size = crc = 0
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 18):
                size, crc = size + len(block), zlib.crc32(block, crc)
    return size, crc


def _entry(line: dict[str, Any]) -> _Entry | None:
    try:
        return msgspec.convert(line, _Entry)
    except msgspec.ValidationError:
        return None


def _stamp(path: Path) -> Checksum:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
