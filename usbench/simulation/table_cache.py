"""The fast engine's tables on disk. Those used longest ago make way for new ones."""

import hashlib
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from usbench.plumbing.files import atomic_write, cache_folder
from usbench.plumbing.progress import say
from usbench.simulation.scan import Scan

MAX_CACHE_BYTES = 2**31
# Raise it whenever the same scan would give other tables.
TABLE_VERSION = 3
_NAME = "point-responses-{}.npz"

Arrays = dict[str, Any]


def cache_path(scan: Scan, kind: str) -> Path:
    key = hashlib.sha256(msgspec.json.encode([TABLE_VERSION, kind, scan])).hexdigest()
    return cache_folder() / _NAME.format(key[:24])


def cached_arrays(scan: Scan, kind: str, make: Callable[[], Arrays]) -> Arrays:
    """The scan's tables of this `kind`, from `make` if they are missing or damaged."""
    path = cache_path(scan, kind)
    # A damaged archive fails its checksums, or fails in one of many ways before that.
    damage = (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile)
    with suppress(*damage), zipfile.ZipFile(path) as archive:
        if archive.testzip() is None:
            with suppress(OSError):
                path.touch()
            with np.load(path) as stored:
                return {name: array[()] for name, array in stored.items()}
    arrays = make()
    try:
        with atomic_write(path) as file:
            np.savez(file, **arrays)
    except OSError as error:
        say(f"Could not save {path} ({error.strerror}), so the next run will repeat this set-up.")
    _trim_cache()
    return arrays


def _trim_cache() -> None:
    # Another process may be trimming it too.
    with suppress(OSError):
        files = {path: path.stat() for path in cache_folder().glob(_NAME.format("[0-9a-f]" * 24))}
        total = 0
        for path in sorted(files, key=lambda path: files[path].st_mtime_ns, reverse=True):
            total += files[path].st_size
            if total > MAX_CACHE_BYTES:
                path.unlink()
