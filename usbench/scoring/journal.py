"""The scores that a long evaluation has so far, so that it resumes row by row."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec

from usbench.plumbing.files import cache_folder, home, locked
from usbench.plumbing.json_lines import append_line, read_lines
from usbench.scoring.run_file import RunIdentity
from usbench.version import __version__


class ScoredRow(msgspec.Struct, frozen=True):
    id: str
    scores: dict[str, float]
    dtype: str
    seconds: float


@contextmanager
def journal(
    identity: RunIdentity, hardware: str
) -> Iterator[tuple[dict[str, ScoredRow], Callable[[ScoredRow], None]]]:
    """The rows scored so far, and a function that adds one. Forgotten after a clean exit.

    Only a method with hashed weights is journalled: a function may have been edited since.
    Nor is anything in a data folder that is shared read-only.
    """
    rows: dict[str, ScoredRow] = {}
    if identity.weights_sha256 is None or not os.access(home(), os.W_OK):
        yield rows, lambda row: rows.update({row.id: row})
        return
    name = hashlib.sha256(msgspec.json.encode((identity, hardware, __version__))).hexdigest()
    path = cache_folder() / "evaluations" / name[:16] / "rows.jsonl"
    with locked(path.parent):
        rows.update((row.id, row) for row in read_lines(path, ScoredRow))

        def add(row: ScoredRow) -> None:
            rows[row.id] = row
            append_line(path, row)

        yield rows, add
        path.unlink(missing_ok=True)
