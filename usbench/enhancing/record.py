"""What an output folder's files were made from, so that a rerun does only what is left."""

from pathlib import Path
from typing import Any

import msgspec

from usbench.plumbing.files import write_bytes
from usbench.plumbing.json_lines import append_line, read_lines

RECORD = "enhance.jsonl"


class _Started(msgspec.Struct, frozen=True):
    file: str
    source: tuple[int, ...]
    replaces: tuple[int, ...]
    """What was in the output's place. If it still is, the file was never finished."""


class Record:
    """A line of settings, and then a line for each file, added before that file is written."""

    def __init__(self, folder: Path, settings: dict[str, Any], resume: bool) -> None:
        self._folder, self._path, self._settings = folder, folder / RECORD, settings
        self._resuming = resume and next(read_lines(self._path, dict), None) == settings
        entries = read_lines(self._path, _Started) if self._resuming else ()
        self._started = {folder / entry.file: entry for entry in entries}

    def owns(self, output: Path) -> bool:
        """Whether a run with these settings wrote it."""
        entry = self._started.get(output)
        return entry is not None and output.exists() and _stamp(output) != entry.replaces

    def is_current(self, source: Path, output: Path) -> bool:
        return self.owns(output) and self._started[output].source == _stamp(source)

    def start(self, source: Path, output: Path) -> None:
        if not self._resuming:
            write_bytes(self._path, msgspec.json.encode(self._settings))
            self._resuming = True
        if self.owns(output):
            output.unlink()
        name = output.relative_to(self._folder).as_posix()
        append_line(self._path, _Started(name, _stamp(source), _stamp(output)))


def _stamp(path: Path) -> tuple[int, ...]:
    """A copy can keep an old modification time, but not an old change time."""
    if not path.exists():
        return ()
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
