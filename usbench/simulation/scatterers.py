"""Point scatterers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

FARTHEST = 1.0
MAX_SCATTERERS = 20_000_000


@dataclass(frozen=True, eq=False)
class Scatterers:
    """`positions` is N × 3 in metres: x along the array, y across it, z into the medium."""

    positions: NDArray[np.float64]
    amplitudes: NDArray[np.float64]

    def __post_init__(self) -> None:
        # The compiled kernels index by position and check no bounds.
        if self.amplitudes.ndim != 1 or self.positions.shape != (len(self.amplitudes), 3):
            raise ValueError(
                f"positions must be N × 3 and amplitudes N long, but their shapes are "
                f"{self.positions.shape} and {self.amplitudes.shape}"
            )
        if not (np.isfinite(self.positions).all() and np.isfinite(self.amplitudes).all()):
            raise ValueError("positions and amplitudes must be finite, without NaN or infinity")
        farthest = max(self.positions.max(initial=0), -self.positions.min(initial=0))
        if farthest > FARTHEST:
            raise ValueError(
                f"a coordinate is {farthest:g}, but positions are in metres, within "
                f"{FARTHEST:g} m of the probe; divide millimetres by 1000"
            )
        if (self.positions[:, 2] <= 0).any():
            raise ValueError("the third column of positions is depth, which must be above 0")

    def __len__(self) -> int:
        return len(self.amplitudes)

    def where(self, selection: NDArray | slice) -> Scatterers:
        return Scatterers(self.positions[selection], self.amplitudes[selection])
