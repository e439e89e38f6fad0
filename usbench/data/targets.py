"""The train split's targets in flat files, from which a patch is read without decoding."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice
from math import prod
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from usbench.data import store
from usbench.data.build import made_rows, require
from usbench.data.rows import read_rows
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import cache_folder, locked, remove_partial_files, write_bytes
from usbench.plumbing.progress import progress
from usbench.tasks.targets import RowKey
from usbench.tasks.task import Task
from usbench.ultrasound.geometry import Shape

_TARGETS_PER_FILE = 32
_CHECKSUM_BYTES = 4


@dataclass(frozen=True)
class FlatTargets:
    """Holds no data, so it is cheap to send to workers, which then share the files' pages."""

    files: dict[Path, list[Shape]]
    dtype: np.dtype
    count: int

    def open(self) -> list[NDArray]:
        targets = []
        for path, shapes in self.files.items():
            samples = np.asarray(np.memmap(path, self.dtype, "r", offset=_CHECKSUM_BYTES))
            pieces = np.split(samples, list(accumulate(map(prod, shapes)))[:-1])
            targets += [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]
        return targets[: self.count]


def training_targets(task: Task, count: int | None = None) -> FlatTargets:
    """The first `count` targets, or all. A simulated task simulates only what it lacks of them."""
    keys = task.rows("train")
    count = len(keys) if count is None else count
    if not 1 <= count <= len(keys):
        raise UsbenchError(
            f"{task.name} has {len(keys)} training targets, so {count} cannot be used."
        )
    folder = cache_folder() / "targets" / task.name / task.lineage
    files = {
        folder / f"{start:05}.raw": keys[start : start + _TARGETS_PER_FILE]
        for start in range(0, count, _TARGETS_PER_FILE)
    }
    with locked(folder):
        remove_partial_files(folder)
        missing = [path for path in files if not _is_intact(path)]
        targets = _read(task, [key for path in missing for key in files[path]], folder)
        for path in progress(missing, f"Preparing {task.name} for training", unit="file"):
            samples = b"".join(target.tobytes() for target in islice(targets, len(files[path])))
            write_bytes(path, _checksum(samples) + samples)
    dtype = np.dtype(task.signal.dtype)
    return FlatTargets({path: [key.shape for key in files[path]] for path in files}, dtype, count)


def _read(task: Task, keys: Sequence[RowKey], scratch: Path) -> Iterator[NDArray]:
    if task.targets.generated and not store.read_index(task, "train"):
        with task.targets.open([key.target for key in keys], None, scratch) as read:
            for key in keys:
                ((_, (_, target), _),) = made_rows(task, "train", read, key.target)
                yield target
    else:
        require(task, "train")
        yield from (row.target() for row in read_rows(task, "train", keys))


def _checksum(samples: bytes) -> bytes:
    return zlib.crc32(samples).to_bytes(_CHECKSUM_BYTES)


def _is_intact(path: Path) -> bool:
    content = path.read_bytes() if path.exists() else b""
    return content[:_CHECKSUM_BYTES] == _checksum(content[_CHECKSUM_BYTES:])
