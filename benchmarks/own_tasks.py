"""How `add-task` grows with a folder of 256 × 256 images, ten to a patient.

python benchmarks/own_tasks.py [COUNT...]
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
from PIL import Image
from scipy.ndimage import gaussian_filter

from measure import USBENCH, describe_machine, whole_process

SIDE = 256


def write_images(folder: Path, count: int) -> None:
    random = np.random.default_rng(0)
    envelope = np.hypot(*gaussian_filter(random.normal(size=(2, 2000, 2000)), (0, 1, 2)))
    speckle = (envelope * 60 / envelope.mean()).clip(0, 255).astype(np.uint8)
    for number, place in enumerate(random.choice((2000 - SIDE) ** 2, count, replace=False)):
        top, left = divmod(place, 2000 - SIDE)
        path = folder / f"patient {number // 10}" / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(speckle[top : top + SIDE, left : left + SIDE]).save(path, compress_level=1)


def processor_seconds() -> float:
    times = psutil.Process().cpu_times()
    return times.children_user + times.children_system


if __name__ == "__main__":
    describe_machine()
    for count in map(int, sys.argv[1:] or (500, 5000)):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["USBENCH_HOME"] = str(home := Path(scratch, "home"))
            write_images(Path(scratch, "images"), count)
            before = processor_seconds()
            run = whole_process(*USBENCH, "add-task", "lab", Path(scratch, "images"))
            stored = sum(path.stat().st_size for path in home.rglob("*")) / 1e9
            print(
                f"{count} images: {run.seconds:.1f} s, {processor_seconds() - before:.1f} s of "
                f"processor time, {run.gigabytes:.2f} GB of memory, {stored:.2f} GB on disk"
            )
