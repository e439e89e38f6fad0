"""The fingerprint that a task earns on this machine, to hold against the one it declares."""

import hashlib

import numpy as np

from usbench.randomness import stream
from usbench.tasks.task import Task


def earned_fingerprint(task: Task) -> str:
    """Covers the targets, the splits and what each condition does.

    Image conditions run on a test pattern, which catches a Pillow that resizes differently.
    """
    digest = hashlib.sha256(task.targets.digest().encode())
    pattern = stream("pattern").randint(256, size=(83, 101)).astype(np.uint8)
    for split, conditions in task.splits.items():
        for condition in conditions:
            digest.update(f"{split} {condition.name} {condition.ranked}".encode())
            if task.signal.dtype == pattern.dtype:
                for array in condition.pair(pattern, stream("pattern", condition.name)):
                    digest.update(array.tobytes())
    return digest.hexdigest()[:16]
