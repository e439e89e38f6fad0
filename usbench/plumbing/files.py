"""Where usbench keeps things, and how it writes them so that a kill leaves nothing half done."""

import errno
import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import platformdirs
from filelock import FileLock, Timeout

from usbench.plumbing.progress import say

PARTIAL_SUFFIX = ".partial"
WINDOWS_DEVICES = r"con|prn|aux|nul|com\d|lpt\d"
"""Matches the names that no file may have."""


def home() -> Path:
    """The data folder: `USBENCH_HOME`, or the user's cache folder."""
    folder = os.environ.get("USBENCH_HOME") or platformdirs.user_cache_dir("usbench")
    return Path(folder).expanduser().absolute()


def building_folder(name: str) -> Path:
    """Holds unfinished work, for a rerun to use."""
    return home() / ".building" / name


def cache_folder() -> Path:
    """Holds only what can be made again."""
    return home() / ".cache"


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Make a failed write name `path`. A full disk names no file, or only a temporary one."""
    try:
        yield
    except OSError as error:
        unnamed = error.filename is None and type(error) is OSError
        if not (unnamed or str(error.filename).endswith(PARTIAL_SUFFIX)):
            raise
        # NumPy reports a short write with no error number.
        cause = error.strerror or f"could not be written; is the disk full? ({error})"
        raise OSError(error.errno or errno.EIO, cause, str(path)) from error


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` once it is whole, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{_mark(path)}{uuid.uuid4().hex[:24]}{PARTIAL_SUFFIX}")
    try:
        with naming(path):
            with partial.open("wb") as file:
                yield file
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)


def remove_partial_files(folder: Path) -> None:
    """Clear what killed writers left. Call it only while holding the folder's lock."""
    for path in folder.glob(f".*{PARTIAL_SUFFIX}"):
        path.unlink()


def remove_partial_copies(path: Path) -> None:
    """Clear what killed writers of this one file left. A writer that is still running will fail."""
    for partial in path.parent.glob(f".{_mark(path)}*{PARTIAL_SUFFIX}"):
        partial.unlink(missing_ok=True)


def _mark(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.name)).hexdigest()[:8]


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only usbench process that writes to `folder`, waiting for any other."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say(f"Waiting for another usbench process that is writing to {folder}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
