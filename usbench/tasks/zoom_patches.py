"""Training patches for the zoom tasks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from usbench.plumbing.settings import Fraction, Settings
from usbench.ultrasound.degradation import SHRINKS, Degradation
from usbench.ultrasound.grey import WHITE
from usbench.ultrasound.tissue import Mask

_PROBES = 2048
"""Pixels from which one is drawn for a patch. Weighing them all would take longer than a step."""
_FINER = (0.8, 1.8)
"""How many times finer a varied patch's speckle is."""
_ASPECT = (0.8, 1.25)
"""Each axis is finer by another such factor of its own."""
_CONTRAST = (0.6, 1.6)
_BRIGHTNESS = 25
_GRAIN = (1.5, 35)
"""The standard deviation, in grey levels, of the raw speckle that most varied patches gain."""
_GRAIN_SHARE = 0.75
_GRAIN_HEIGHT = (0.4, 1.2)
"""The standard deviation, in pixels, of the Gaussian pulse that makes it."""
_GRAIN_ASPECT = (1.2, 5)
_TURN = (0.2, np.pi / 2)
"""The angle from a patch towards its scrambled copy."""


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
    varied: Fraction = 0
    """The share of patches whose speckle is given another size, shape and contrast."""
    scrambled: Fraction = 0
    """The share of patches whose speckle keeps its spectrum, and loses some of its structure."""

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
        varied = bool(self.varied) and random.uniform() < self.varied
        finer = _factor(random, _FINER) * _factor(random, _ASPECT, 2) if varied else 1
        extent = np.minimum(target.shape, np.ceil(side * finer)).astype(int)
        room = target.shape - extent
        if self.focus and random.uniform() < self.focus:
            corner = _detailed_pixel(target, random) - random.randint(extent.min(), size=2)
            top, left = corner.clip(0, room)
        else:
            top, left = (random.randint(most + 1) for most in room)
        wholes = {"target": target} if mask is None else {"target": target, "mask": mask}
        place = np.s_[top : top + extent[0], left : left + extent[1]]
        crops = {name: whole[place] for name, whole in wholes.items()}
        if varied:
            crops = _as_on_another_scanner(crops, side, random)
        if self.scrambled and random.uniform() < self.scrambled and np.all(crops.get("mask", True)):
            crops["target"] = _scrambled(crops["target"], random)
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


def _factor(random: np.random.RandomState, limits: tuple[float, float], count: int = 1) -> NDArray:
    low, high = np.log(limits)
    return np.exp(random.uniform(low, high, count))


def _as_on_another_scanner(
    crops: dict[str, NDArray], side: int, random: np.random.RandomState
) -> dict[str, NDArray]:
    """Resampled to `side` × `side`, smoothly or not, with another contrast and brightness."""
    resample = SHRINKS[("lanczos", "cubic-sampled")[random.randint(2)]]
    grey = resample(crops["target"].astype(np.float32), (side, side))
    middle = grey.mean()
    grain = _factor(random, _GRAIN) if random.uniform() < _GRAIN_SHARE else 0
    # Strong grain takes the place of the patch's own texture.
    grey = middle + _factor(random, _CONTRAST) / (1 + (grain / 14) ** 2) * (grey - middle)
    grey += random.uniform(-1, 1) * min(_BRIGHTNESS, middle)
    if grain:
        grey += grain * _raw_speckle(side, random)
    varied = {"target": grey.round().clip(0, WHITE).astype(np.uint8)}
    if "mask" in crops:
        mask = Image.fromarray(crops["mask"]).resize((side, side), Image.Resampling.NEAREST)
        varied["mask"] = np.asarray(mask)
    return varied


def _scrambled(grey: NDArray, random: np.random.RandomState) -> NDArray:
    """Mixed with a copy whose cosines have random signs, which is Gaussian speckle.

    A scanner's filters leave a structure that predicts detail, and that other scanners lack.
    """
    from scipy import fft

    turn = random.uniform(*_TURN)
    gains = np.cos(turn) + np.sin(turn) * random.choice((-1, 1), grey.shape)
    gains[0, 0] = 1
    return fft.idctn(gains * fft.dctn(grey)).round().clip(0, WHITE).astype(np.uint8)


def _raw_speckle(side: int, random: np.random.RandomState) -> NDArray:
    """The log envelope of random scatterers, which scanners smooth to differing degrees."""
    height = _factor(random, _GRAIN_HEIGHT)
    offsets = np.subtract.outer(np.arange(side), np.arange(side))
    pulse, beam = (
        np.exp(-np.minimum(0.5 * (offsets / spread) ** 2, 30))
        for spread in (height, height * _factor(random, _GRAIN_ASPECT))
    )
    echoes = pulse @ random.uniform(-1, 1, (2, side, side)) @ beam
    levels = np.log(np.square(echoes).sum(0))
    return (levels - levels.mean()) / (levels.std() or 1)


def _detailed_pixel(target: NDArray, random: np.random.RandomState) -> NDArray:
    """Drawn in proportion to the squared curvature along its row, in which speckle is smooth."""
    rows, columns = (random.randint(extent, size=_PROBES) for extent in target.shape)
    beside = (columns + np.array([[-1], [0], [1]])).clip(0, target.shape[1] - 1)
    totals = np.cumsum(np.square([1, -2, 1] @ target[rows, beside]))
    drawn = totals.searchsorted(random.uniform(0, totals[-1]))
    return np.array([rows[drawn], columns[drawn]])
