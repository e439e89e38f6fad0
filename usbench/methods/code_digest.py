"""Telling whether a method's code is what it was."""

import hashlib
import sys
from collections.abc import Iterator
from importlib.metadata import entry_points
from pathlib import Path

from usbench.methods import Method
from usbench.version import __version__


def code_digest(method: Method) -> str | None:
    """Of the source of the package that registers `method`, and of usbench's version.

    None for any other method: a function's globals and closure can change unseen.
    """
    for entry in entry_points(group="usbench.methods", name=method.name):
        if entry.module in sys.modules and entry.load() is method:
            digest = hashlib.sha256(f"{__version__} {entry.dist and entry.dist.version}".encode())
            for path in sorted(_source_files(entry.module.partition(".")[0])):
                digest.update(hashlib.sha256(path.read_bytes()).digest())
            return digest.hexdigest()
    return None


def _source_files(name: str) -> Iterator[Path]:
    module = sys.modules[name]
    for folder in getattr(module, "__path__", ()):
        yield from Path(folder).rglob("*.py")
    if module.__file__:
        yield Path(module.__file__)
