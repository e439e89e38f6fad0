"""The scores that a long evaluation has so far, so that it resumes row by row."""

import hashlib
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec

from usbench.plumbing.files import cache_folder, home, locked
from usbench.plumbing.json_lines import append_line, read_lines
from usbench.scoring.runner import Runner
from usbench.tasks.task import Task


class ScoredRow(msgspec.Struct, frozen=True):
    id: str
    scores: dict[str, float]
    dtype: str
    seconds: float


class _Line(msgspec.Struct, frozen=True):
    row: ScoredRow
    checksum: int

    @classmethod
    def of(cls, row: ScoredRow) -> _Line:
        return cls(row, zlib.crc32(msgspec.json.encode(row)))


@contextmanager
def journal(
    runner: Runner, task: Task
) -> Iterator[tuple[dict[str, ScoredRow], Callable[[ScoredRow], None]]]:
    """The rows scored so far, and a function that adds one. Forgotten after a clean exit.

    Only a method with weights is slow enough to need it, and must be provably the same.
    Nothing is stored in a data folder that is shared read-only.
    """
    rows: dict[str, ScoredRow] = {}
    if not (runner.proof and runner.identity.weights_sha256) or not os.access(home(), os.W_OK):
        yield rows, lambda row: rows.update({row.id: row})
        return
    run = runner.proof, runner.hardware, task.protocol_version, task.fingerprint
    name = hashlib.sha256(msgspec.json.encode(run)).hexdigest()
    path = cache_folder() / "evaluations" / name[:16] / "rows.jsonl"
    with locked(path.parent):
        sound = (line.row for line in read_lines(path, _Line) if line == _Line.of(line.row))
        rows.update((row.id, row) for row in sound)

        def add(row: ScoredRow) -> None:
            rows[row.id] = row
            append_line(path, _Line.of(row))

        yield rows, add
        path.unlink(missing_ok=True)
