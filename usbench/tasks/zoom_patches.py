"""Training patches for the zoom tasks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from usbench.plumbing.settings import Fraction, Settings
from usbench.ultrasound.degradation import Degradation
from usbench.ultrasound.tissue import Mask

_PROBES = 2048
"""Pixels from which one is drawn for a patch. Weighing them all would take longer than a step."""


class ZoomPatches(Settings, frozen=True):
    """The options of `training_pairs` on a zoom task."""

    patch: int = 48
    """The side of the input."""
    scale: float | tuple[float, float] = (1, 4)
    """One scale, or a range to draw from."""
    queries: int | None = None
    """Give this many random target pixels, with `coordinates` and `cell`, not the whole target."""
    noise: float = 0
    """Grey levels of Gaussian noise on each input that is not blind."""
    blind: bool | Fraction = False
    """The share of patches that are degraded as the blind conditions are."""
    augment: bool = True
    """Flip and transpose at random."""
    upright: Fraction = 0
    """The share of patches that `augment` leaves as they are."""
    focus: Fraction = 0
    """The share of patches that are placed on fine detail, where most of the error is."""

    def __post_init__(self) -> None:
        low, high = self.scales
        if self.patch < 1 or not 1 <= low <= high:
            raise ValueError("patch must be at least 1, and scales at least 1 and in rising order")
        if self.queries is not None and not 1 <= self.queries <= round(self.patch * low) ** 2:
            raise ValueError(
                f"a patch of {self.patch} at scale {low:g} has no {self.queries} pixels to query"
            )

    @property
    def scales(self) -> tuple[float, float]:
        return (self.scale, self.scale) if isinstance(self.scale, int | float) else self.scale

    def __call__(
        self,
        target: NDArray,
        random: np.random.RandomState,
        shared: np.random.RandomState,
        mask: Mask | None = None,
    ) -> dict[str, Any] | None:
        # Whole targets stack into a batch only if they share a scale.
        scale = (random if self.queries else shared).uniform(*self.scales)
        side = round(self.patch * scale)
        if side > min(target.shape):
            return None
        room = np.subtract(target.shape, side)
        if self.focus and random.uniform() < self.focus:
            top, left = (_detailed_pixel(target, random) - random.randint(side, size=2)).clip(
                0, room
            )
        else:
            top, left = (random.randint(most + 1) for most in room)
        wholes = {"target": target} if mask is None else {"target": target, "mask": mask}
        crops = {name: a[top : top + side, left : left + side] for name, a in wholes.items()}
        if self.augment and not (self.upright and random.uniform() < self.upright):
            rows, columns, transpose = random.choice((-1, 1), 3)
            crops = {n: (a.T if transpose < 0 else a)[::rows, ::columns] for n, a in crops.items()}
        blind = bool(self.blind) and random.uniform() < self.blind
        degrade = Degradation.drawn(random) if blind else Degradation(noise=self.noise)
        small = degrade(crops["target"], (self.patch, self.patch), random)
        pair: dict[str, Any] = {"input": small[None], "scale": side / self.patch}
        if self.blind:
            pair["blind"] = blind
        if self.queries:
            pixels = np.divmod(random.choice(side * side, self.queries, replace=False), side)
            pair["coordinates"] = (2 * np.stack(pixels, axis=-1) + 1) / side - 1
            pair["cell"] = np.full((self.queries, 2), 2 / side)
        pair |= {name: crop[pixels if self.queries else None] for name, crop in crops.items()}
        return {name: np.array(value, np.float32, order="C")[()] for name, value in pair.items()}


def _detailed_pixel(target: NDArray, random: np.random.RandomState) -> NDArray:
    """Drawn in proportion to the squared curvature along its row, in which speckle is smooth."""
    rows, columns = (random.randint(extent, size=_PROBES) for extent in target.shape)
    beside = (columns + np.array([[-1], [0], [1]])).clip(0, target.shape[1] - 1)
    totals = np.cumsum(np.square([1, -2, 1] @ target[rows, beside]))
    drawn = totals.searchsorted(random.uniform(0, totals[-1]))
    return np.array([rows[drawn], columns[drawn]])
