"""Files that grow by a line of JSON at a time, and that a kill may cut in mid-line."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from usbench.plumbing.files import naming


def read_lines[T](path: Path, kind: type[T]) -> Iterator[T]:
    """The whole lines that hold a `kind`. A missing file has none."""
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            yield msgspec.json.decode(line, type=kind)


def append_line(path: Path, entry: object) -> None:
    # The break comes first, so that a cut line cannot spoil the next one.
    with naming(path), path.open("ab") as file:
        file.write(b"\n" + msgspec.json.encode(entry))
