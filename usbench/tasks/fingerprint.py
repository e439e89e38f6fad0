"""The fingerprint that a task earns on this machine, to hold against the one it declares."""

import hashlib
from collections.abc import Mapping
from typing import Protocol

import numpy as np

from usbench.randomness import stream
from usbench.signals import Signal
from usbench.tasks.targets import Condition, Targets


class _Rows(Protocol):
    """The part of a task that decides its rows."""

    @property
    def signal(self) -> Signal: ...
    @property
    def targets(self) -> Targets: ...
    @property
    def splits(self) -> Mapping[str, tuple[Condition, ...]]: ...


def earned_fingerprint(task: _Rows) -> str:
    """Covers the targets, the splits and what each condition does.

    Image conditions run on a test pattern, which catches a Pillow that resizes differently.
    """
    digest = hashlib.sha256(task.targets.digest().encode())
    pattern = stream("pattern").randint(256, size=(83, 101)).astype(np.uint8)
    for split, conditions in task.splits.items():
        for condition in conditions:
            digest.update(f"{split} {condition.name} {condition.ranked}".encode())
            if task.signal.dtype == pattern.dtype:
                random = stream("pattern", condition.name)
                for _ in range(condition.draws):
                    digest.update(b"".join(a.tobytes() for a in condition.pair(pattern, random)))
    return digest.hexdigest()[:16]
