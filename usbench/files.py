"""Where usbench keeps things, and how it writes them so that a kill leaves nothing half done."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import platformdirs
from filelock import FileLock, Timeout

from usbench.progress import say

PARTIAL_SUFFIX = ".partial"


def home() -> Path:
    """The data folder: `USBENCH_HOME`, or the user's cache folder."""
    folder = os.environ.get("USBENCH_HOME") or platformdirs.user_cache_dir("usbench")
    return Path(folder).expanduser().absolute()


def cache_folder() -> Path:
    """Holds only what can be made again."""
    return home() / ".cache"


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` once it is whole, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    except OSError as error:
        # A full disk names no file, and the temporary name would mean nothing to the user.
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)


def remove_partial_files(folder: Path) -> None:
    """Clear what killed writers left. Call it only while holding the folder's lock."""
    for path in folder.glob(f".*{PARTIAL_SUFFIX}"):
        path.unlink()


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
