"""Fresh training pairs, degraded as the evaluation rows are."""

import secrets
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from usbench.data import store
from usbench.data.build import require
from usbench.errors import UsbenchError
from usbench.files import atomic_write, cache_folder, locked, remove_partial_files
from usbench.progress import progress
from usbench.randomness import stream
from usbench.tasks import get_task
from usbench.tasks.task import Sampler, Shape, Signal, Task

_PAIRS_PER_TARGET = 20


class TrainingPairs:
    """A map-style dataset for `torch.utils.data.DataLoader`, safe to send to its workers."""

    def __init__(
        self,
        file: Path,
        dtype: np.dtype,
        shapes: Sequence[Shape],
        sampler: Sampler,
        length: int,
        seed: int | None,
    ) -> None:
        self._file, self._dtype, self._shapes = file, dtype, shapes
        self._sampler, self._length, self._seed = sampler, length, seed

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[dict[str, Any]]:
        """The pairs of one batch, which stack. A DataLoader calls this."""
        if not all(0 <= index < self._length for index in indices):
            raise IndexError(f"there are {self._length} pairs")
        seed = secrets.randbits(64) if self._seed is None else self._seed
        return [self._pair(seed, index, indices[0]) for index in indices]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_targets"}

    def _pair(self, seed: int, index: int, first_of_batch: int) -> dict[str, Any]:
        random = stream("pair", seed, index)
        for choice in random.permutation(len(self._targets)):
            shared = stream("batch", seed, first_of_batch)
            if pair := self._sampler(self._targets[choice], random, shared):
                return pair
        raise UsbenchError(f"No training target is large enough for {self._sampler}.")

    @cached_property
    def _targets(self) -> list[NDArray]:
        samples = np.asarray(np.memmap(self._file, self._dtype, "r"))
        ends = list(accumulate(map(prod, self._shapes)))
        pieces = np.split(samples, ends[:-1])
        return [piece.reshape(shape) for piece, shape in zip(pieces, self._shapes, strict=True)]


def training_pairs(
    task: str | Task, *, length: int | None = None, seed: int | None = None, **options: Any
) -> TrainingPairs:
    """Random `input` and `target` patches from the `train` split, in the task's own units.

    Without a `seed` every access draws a new pair; with one, the same indices always give the same
    batch. `length` is the pairs in a pass: by default 20 a target. `options` are those of the
    task's sampler, such as `usbench.tasks.zoom.ZoomPatches`.
    """
    task = get_task(task)
    sampler = task.sampler_for(options)
    require(task, "train")
    keys = task.rows("train")
    shapes = [key.shape for key in keys]
    dtype = np.dtype(np.uint8 if task.signal is Signal.IMAGE else np.float32)

    # One flat file lets a patch be read without decoding its target, and workers share the pages.
    file = cache_folder() / "targets" / task.name / f"{task.fingerprint}.raw"
    with locked(file.parent):
        if not file.exists() or file.stat().st_size != sum(map(prod, shapes)) * dtype.itemsize:
            remove_partial_files(file.parent)
            with atomic_write(file) as flat:
                rows = store.read_rows(task, "train", keys)
                for row in progress(rows, "Unpacking training targets", len(keys)):
                    flat.write(row.target().tobytes())
    length = _PAIRS_PER_TARGET * len(keys) if length is None else length
    return TrainingPairs(file, dtype, shapes, sampler, length, seed)
