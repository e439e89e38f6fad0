"""The scores that a long evaluation has so far, so that it resumes row by row."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import msgspec

from usbench.files import cache_folder, home, locked, naming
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
        with path.open("a+b", buffering=0) as file:
            file.seek(0)
            for line in file.read().splitlines():
                with suppress(msgspec.DecodeError, UnicodeDecodeError):  # a line cut by a kill
                    earlier = msgspec.json.decode(line, type=ScoredRow)
                    rows[earlier.id] = earlier

            def add(row: ScoredRow) -> None:
                rows[row.id] = row
                with naming(path):
                    file.write(b"\n" + msgspec.json.encode(row))

            yield rows, add
        path.unlink()
