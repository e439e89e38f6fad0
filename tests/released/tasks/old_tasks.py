"""Two very small tasks, in a plug-in that release 0.1.0 runs too. It wrote what is beside this."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from usbench.randomness import stream
from usbench.tasks.fingerprint import earned_fingerprint
from usbench.tasks.phantom_tasks import RF_RESOLUTION, ZOOM_SIM
from usbench.tasks.simulated import Simulated


def picture(split, number):
    steps = stream(split, number).normal(size=(26, 33))
    return (128 + 4 * steps.cumsum(0).cumsum(1)).clip(0, 255).astype(np.uint8), {}


def frame(split, number):
    positions = {"points": [[0.0, 0.01]], "pairs": [[0.0, 0.02, 0.001]]}
    return stream(split, number).normal(size=(64, 4)).astype(np.float32), positions


def small(task, name, shape, simulate):
    targets = Simulated(
        "old", {"test": 2}, shape, simulate, Path(__file__).with_name(f"{name}.csv")
    )
    task = replace(task, name=name, targets=targets, splits={"test": task.splits["lite"]})
    return replace(task, fingerprint=earned_fingerprint(task))


ZOOM_OLD = small(ZOOM_SIM, "zoom-old", (26, 33), picture)
RF_OLD = small(RF_RESOLUTION, "rf-old", (64, 4), frame)
