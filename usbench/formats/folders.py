"""Finding the images and RF in somebody's folder."""

import os
from collections import Counter
from pathlib import Path
from typing import Literal, NamedTuple

from usbench.formats.opening import DICOM, format_of, holds
from usbench.plumbing.errors import UsbenchError, some

RECORD = "enhance.jsonl"
"""Marks a folder of `enhance`'s outputs."""
COMPARISON = ".compared.png"


class Found(NamedTuple):
    files: dict[Path, Literal["image", "rf"]]
    """What each holds, in the order of their paths."""
    skipped: Counter[str]
    """How many of each other kind there were."""

    @property
    def summary(self) -> str:
        """Of what was skipped, as in `.txt files (2), DICOM files with no image (1)`."""
        return some(f"{kind} ({count})" for kind, count in self.skipped.most_common())


def find_files(folder: Path) -> Found:
    """At any depth and through links, without hidden files or subfolders that `enhance` wrote."""
    found = Found({}, Counter())
    seen = {identity(folder)}
    # Links wait their turn, so that a folder which is also linked to is found under its own name.
    waiting = [folder]
    for top in waiting:
        if top != folder and not _is_new(top, seen, found):
            continue
        for parent, folders, names in os.walk(top, onerror=_refuse):
            visible = [Path(parent, name) for name in sorted(folders) if not name.startswith(".")]
            waiting += [path for path in visible if path.is_symlink()]
            folders[:] = [p.name for p in visible if not p.is_symlink() and _is_new(p, seen, found)]
            for name in names:
                if not name.startswith(".") and name != RECORD:
                    _add(Path(parent, name), found)
    return Found(dict(sorted(found.files.items())), found.skipped)


def identity(path: Path) -> tuple[int, int]:
    """The same through links, and for names that differ in a case that the disk ignores."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _is_new(folder: Path, seen: set[tuple[int, int]], found: Found) -> bool:
    if identity(folder) in seen:
        found.skipped["links to folders already read"] += 1
    elif os.access(folder / RECORD, os.F_OK):
        found.skipped["folders of earlier outputs"] += 1
    else:
        seen.add(identity(folder))
        return True
    return False


def _add(path: Path, found: Found) -> None:
    if not path.is_file():
        found.skipped["broken links and special files"] += 1
    elif path.name.endswith(COMPARISON):
        found.skipped["before-and-after pictures"] += 1
    elif kind := holds(path):
        found.files[path] = kind
    elif format_of(path) == DICOM:
        found.skipped["DICOM files with no image"] += 1
    else:
        # What follows a dot may be part of somebody's name.
        usual = len(path.suffix) <= 5 and path.suffix[1:].isalnum()
        found.skipped[f"{path.suffix.lower()} files" if usual else "other files"] += 1


def _refuse(error: OSError) -> None:
    raise UsbenchError(f"{error.filename} cannot be listed: {error.strerror}.") from error
