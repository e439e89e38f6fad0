"""What `enhance` gains over bicubic on other scanners' images, however they were shrunk.

Usage: python benchmarks/degradations.py [WEIGHTS]
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import usbench
from usbench.data.rows import read_rows
from usbench.tasks import get_task
from usbench.ultrasound.degradation import SHRINKS, Degradation
from usbench.ultrasound.grey import WHITE

DEGRADATIONS = {name: Degradation(name) for name in SHRINKS} | {
    "noise 5": Degradation(noise=5),
    "JPEG 75": Degradation(quality=75),
}


def tissue_psnr(folder: Path, truths: list[tuple[NDArray, NDArray]], **options: Any) -> NDArray:
    """Of each file that `enhance` writes from the folder, against its target and mask."""
    with tempfile.TemporaryDirectory() as out:
        errors = [
            np.square(np.asarray(Image.open(path), float) - target)[mask].mean()
            for path, (target, mask) in zip(
                usbench.enhance(folder, out, **options), truths, strict=True
            )
        ]
    return 10 * np.log10(WHITE**2 / np.array(errors))


def main(weights: str | None = None) -> None:
    task, random = get_task("zoom-breast-usg"), np.random.RandomState(0)
    usbench.download(task, ["validation"])
    for scale in (2, 4):
        rows = read_rows(task, "validation", task.rows("validation", [f"x{scale}"]))
        truths = [(target, task.tissue_rule()(target)) for target in (r.target() for r in rows)]
        for name, degrade in DEGRADATIONS.items():
            with tempfile.TemporaryDirectory() as folder:
                for index, (target, _) in enumerate(truths):
                    shape = target.shape[0] // scale, target.shape[1] // scale
                    Image.fromarray(degrade(target, shape, random)).save(f"{folder}/{index:03}.png")
                gains = tissue_psnr(Path(folder), truths, scale=scale, weights=weights)
                gains -= tissue_psnr(Path(folder), truths, scale=scale, method="bicubic")
            print(
                f"×{scale}, {name}: {gains.mean():+.2f} dB. {np.sum(gains < 0)} of {len(gains)} "
                f"images lose, and the worst has {gains.min():+.2f} dB",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
