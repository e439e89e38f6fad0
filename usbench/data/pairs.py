"""Fresh training pairs, degraded as the evaluation rows are."""

import secrets
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from usbench.data.targets import FlatTargets, training_targets
from usbench.plumbing.errors import UsbenchError
from usbench.randomness import stream
from usbench.tasks import get_task
from usbench.tasks.task import Sampler, Task

_PAIRS_PER_TARGET = 20


class TrainingPairs:
    """A map-style dataset for `torch.utils.data.DataLoader`, safe to send to its workers."""

    def __init__(
        self,
        flat: FlatTargets,
        sampler: Sampler,
        length: int,
        seed: int | None,
        mask: Callable[[NDArray], NDArray] | None = None,
    ) -> None:
        self._flat, self.sampler, self._length, self._seed = flat, sampler, length, seed
        self._mask = mask
        self._packed_masks: dict[int, NDArray] = {}

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[dict[str, Any]]:
        """The pairs of one batch, which stack. A DataLoader calls this."""
        return self.part_of_batch(indices, slice(None))

    def part_of_batch(self, indices: Sequence[int], part: slice) -> list[dict[str, Any]]:
        """That `part` of the batch of `indices`, for a process that shares it with others."""
        if not all(0 <= index < self._length for index in indices):
            raise IndexError(f"there are {self._length} pairs")
        seed = secrets.randbits(64) if self._seed is None else self._seed
        return [self._pair(seed, index, indices[0]) for index in indices[part]]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_targets"}

    def _pair(self, seed: int, index: int, first_of_batch: int) -> dict[str, Any]:
        random = stream("pair", seed, index)
        for choice in random.permutation(len(self._targets)):
            shared = stream("batch", seed, first_of_batch)
            if pair := self.sampler(self._targets[choice], random, shared, **self._extras(choice)):
                return pair
        raise UsbenchError(f"No training target is large enough for {self.sampler}.")

    def _extras(self, choice: int) -> dict[str, NDArray]:
        """The mask is that of the whole target: a patch alone does not show what is background."""
        if self._mask is None:
            return {}
        target = self._targets[choice]
        if choice not in self._packed_masks:
            self._packed_masks[choice] = np.packbits(self._mask(target))
        bits = np.unpackbits(self._packed_masks[choice], count=target.size)
        return {"mask": bits.reshape(target.shape)}

    @cached_property
    def _targets(self) -> list[NDArray]:
        return self._flat.open()


def training_pairs(
    task: str | Task,
    *,
    targets: int | None = None,
    length: int | None = None,
    seed: int | None = None,
    mask: bool = False,
    **options: Any,
) -> TrainingPairs:
    """Random `input` and `target` patches from the `train` split, in the task's own units.

    Without a `seed` every access draws a new pair; with one, the same indices always give the same
    batch. `length` is the pairs in a pass: by default 20 a target. `targets` uses only that many,
    which saves simulating the rest. `mask` adds a `mask`, shaped as the target, that is 1 on
    tissue. `options` are those of the task's sampler: `usbench.tasks.zoom_patches.ZoomPatches`
    or `usbench.tasks.rf.RfPatches`.
    """
    task = get_task(task)
    sampler = task.sampler_for(options)
    tissue = task.tissue_rule() if mask else None
    flat = training_targets(task, targets)
    length = _PAIRS_PER_TARGET * flat.count if length is None else length
    return TrainingPairs(flat, sampler, length, seed, tissue)
