"""How much of a zoom method's gain on BUSI comes from the scanner's text, logo and calipers.

Usage: python benchmarks/overlays.py METHOD...
"""

import sys

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from usbench.data.rows import read_rows
from usbench.methods import get_method
from usbench.tasks import get_task
from usbench.ultrasound.grey import WHITE

CURVATURE = 100
"""In grey levels along a row. Speckle is too smooth sideways to reach it."""
MARGIN = 8


def near_overlays(target: NDArray) -> NDArray:
    curvature = ndimage.correlate1d(target.astype(int), [1, -2, 1])
    return ndimage.maximum_filter(abs(curvature) > CURVATURE, 2 * MARGIN + 1)


def main() -> None:
    task = get_task("zoom-busi")
    rows = list(read_rows(task, "validation", task.rows("validation", ["x2"])))
    masks = [near_overlays(row.target()) for row in rows]
    print(f"At ×2 on validation, {np.mean([mask.mean() for mask in masks]):.1%} is near an overlay")
    reference = None
    for name in (task.reference, *sys.argv[1:]):
        model, errors = get_method(name).load(None, None), []
        for row, mask in zip(rows, masks, strict=True):
            output = model(row.input().astype(np.float32), shape=mask.shape, condition="x2")
            squares = np.square(output.clip(0, WHITE).astype(float) - row.target())
            errors.append((squares.mean(), squares[~mask].mean(), squares[mask].sum() / mask.size))
        whole, rest, overlays = np.transpose(errors)
        reference = np.array([whole, rest]) if reference is None else reference
        gains = 10 * np.log10(reference / [whole, rest]).mean(1)
        print(
            f"{name}: {gains[0]:+.2f} dB, and {gains[1]:+.2f} away from overlays, "
            f"which hold {np.mean(overlays / whole):.0%} of its squared error"
        )


if __name__ == "__main__":
    main()
