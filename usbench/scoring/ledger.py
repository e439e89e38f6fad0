"""Which files of a predictions folder usbench wrote, and by which model."""

from pathlib import Path

import msgspec

from usbench.plumbing.files import sha256_of, write_bytes
from usbench.plumbing.json_lines import append_line, read_lines
from usbench.scoring.run_file import RUN_FILE, Run

LEDGER = ".written.jsonl"


class Written(msgspec.Struct, frozen=True):
    name: str
    sha256: str
    proof: str | None
    """The `Runner.proof` of what predicted it."""


class Ledger:
    """A file is noted before it is written, so that a kill leaves none unaccounted for."""

    def __init__(self, folder: Path, run: Run | None) -> None:
        self._path = folder / LEDGER
        self._entries = {(w.name, w.sha256): w for w in read_lines(self._path, Written)}
        self._names = {name for name, _ in self._entries}
        self._unlisted_run = None if self._path.exists() else run

    def entry(self, path: Path) -> Written | None:
        """None unless the file is, to the byte, as usbench wrote it."""
        if self._unlisted_run:
            return Written(path.name, sha256_of(path), None) if self._older_than_run(path) else None
        return self._entries.get((path.name, sha256_of(path)))

    def lists(self, path: Path) -> bool:
        """Whether usbench wrote a file of this name, or began a run that may have."""
        return path.name in self._names or bool(self._unlisted_run and path.suffix == ".npy")

    def add(self, written: Written) -> None:
        append_line(self._path, written)

    def restart(self, entries: list[Written]) -> None:
        write_bytes(self._path, b"\n".join(map(msgspec.json.encode, entries)))

    def _older_than_run(self, path: Path) -> bool:
        """A folder from before ledgers has only `run.json`, which a finished run wrote last."""
        finished = path.with_name(RUN_FILE).stat().st_mtime_ns
        return path.suffix == ".npy" and path.stat().st_mtime_ns <= finished
