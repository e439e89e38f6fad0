"""Rows that differ in their last bits between machines, pinned by committed projections."""

import csv
import math
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from usbench.plumbing.files import sha256_of
from usbench.randomness import stream
from usbench.tasks.targets import Details, Pair, RowKey, Targets

CHECKS = Path(__file__).with_name("checks")
_PROJECTIONS = 3
_FLOAT_TOLERANCE = 1e-4
"""Of the array's RMS: −80 dB, where machines differ by about −120 dB."""
_PICTURE_TOLERANCE = 0.15
"""In grey levels, which allows for the few pixels that another machine rounds the other way."""


def checked_arrays(pair: Pair, details: Details) -> dict[str, NDArray]:
    """A row's input and target, and any positions that its metrics use."""
    positions = {name: np.array(value) for name, value in details.items() if np.ndim(value) == 2}
    return {"input": pair[0], "target": pair[1]} | positions


def projections(row_id: str, array: NDArray) -> NDArray:
    """Sums with random signs, scaled so that a change moves each by about the change's RMS."""
    random = stream("projections", row_id)
    rows, columns = (random.choice((-1.0, 1.0), (_PROJECTIONS, side)) for side in array.shape)
    return np.einsum("kr,rc,kc->k", rows, array, columns) / math.sqrt(array.size)


class Projected(Targets):
    checks: Path
    """For each row, the projections of its `checked_arrays`."""

    def fault(self, key: RowKey, pair: Pair, details: Details) -> str | None:
        arrays, committed = checked_arrays(pair, details), self._expected[key.origin_id]
        if len(arrays) != len(committed):
            return f"{key.id} lacks its positions"
        for (name, array), expected in zip(arrays.items(), committed, strict=True):
            rms = math.sqrt(np.square(array, dtype=np.float64).mean())
            tolerance = _PICTURE_TOLERANCE if array.dtype == np.uint8 else _FLOAT_TOLERANCE * rms
            error = np.abs(projections(key.origin_id, array) - expected).max()
            if not error <= tolerance < math.inf:
                return f"the {name} of {key.id} is off by {error:.2g}, over {tolerance:.2g}"
        return None

    def digest(self) -> str:
        return sha256_of(self.checks)

    @cached_property
    def _expected(self) -> dict[str, NDArray]:
        with self.checks.open(encoding="utf-8", newline="") as file:
            return {
                line[0]: np.array(line[1:], float).reshape(-1, _PROJECTIONS)
                for line in csv.reader(file)
            }
