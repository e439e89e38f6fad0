"""What an output folder's files were made from, so that a rerun does only what is left."""

from contextlib import suppress
from pathlib import Path

import msgspec

from usbench.files import naming, write_bytes

RECORD = "enhance.jsonl"


class _Started(msgspec.Struct, frozen=True):
    file: str
    source: tuple[int, ...]
    replaces: tuple[int, ...]
    """What was in the output's place. If it still is, the file was never finished."""


class Record:
    """A line of settings, and then a line for each file, added before that file is written."""

    def __init__(self, folder: Path, settings: bytes, resume: bool) -> None:
        self._folder, self._path, self._settings = folder, folder / RECORD, settings
        first, *rest = (self._path.read_bytes() if self._path.exists() else b"").split(b"\n")
        self._resuming = resume and first == settings
        self._started: dict[Path, _Started] = {}
        for line in rest if self._resuming else ():
            with suppress(msgspec.DecodeError, UnicodeDecodeError):  # a line cut by a kill
                entry = msgspec.json.decode(line, type=_Started)
                self._started[folder / entry.file] = entry

    def owns(self, output: Path) -> bool:
        """Whether a run with these settings wrote it."""
        entry = self._started.get(output)
        return entry is not None and output.exists() and _stamp(output) != entry.replaces

    def is_current(self, source: Path, output: Path) -> bool:
        return self.owns(output) and self._started[output].source == _stamp(source)

    def start(self, source: Path, output: Path) -> None:
        if not self._resuming:
            write_bytes(self._path, self._settings)
            self._resuming = True
        if self.owns(output):
            output.unlink()
        name = output.relative_to(self._folder).as_posix()
        line = msgspec.json.encode(_Started(name, _stamp(source), _stamp(output)))
        with naming(self._path), self._path.open("ab") as file:
            file.write(b"\n" + line)


def _stamp(path: Path) -> tuple[int, ...]:
    """A copy can keep an old modification time, but not an old change time."""
    if not path.exists():
        return ()
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
