"""Two zoom tasks of generated speckle that differ only in size, plugged in as a user's would be."""

from dataclasses import replace

import numpy as np

from usbench.randomness import stream
from usbench.tasks.fingerprint import earned_fingerprint
from usbench.tasks.phantom_tasks import ZOOM_SIM
from usbench.tasks.simulated import Simulated
from usbench.tasks.task import Task

SHAPE = (256, 256)


def speckle(split: str, number: int) -> tuple[np.ndarray, dict]:
    grains = stream("benchmark", split, number).rayleigh(20, SHAPE)
    smooth = sum(np.roll(grains, (a, b), (0, 1)) for a in range(2) for b in range(2))
    return smooth.clip(0, 255).astype(np.uint8), {}


class Unchecked(Simulated):
    def fault(self, *row: object) -> None:
        return None

    def digest(self) -> str:
        return str(self.counts)


def sized(name: str, targets: int) -> Task:
    counts = {"train": targets, "validation": 8, "test": targets, "lite": 8}
    splits = {"train": ZOOM_SIM.splits["train"]}
    splits |= dict.fromkeys(("validation", "test", "lite"), ZOOM_SIM.splits["lite"])
    made = Unchecked(name, counts, SHAPE, speckle, ZOOM_SIM.targets.checks)
    task = replace(ZOOM_SIM, name=name, targets=made, splits=splits)
    return replace(task, fingerprint=earned_fingerprint(task))


USUAL, TENFOLD = sized("usual", 64), sized("tenfold", 640)
