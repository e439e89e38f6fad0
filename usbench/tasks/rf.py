"""What the RF tasks share: their conditions, metrics and training patches.

The simulator and the metrics are imported where they are used: listing the tasks needs neither.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from usbench.plumbing.settings import Fraction, Settings
from usbench.signals import Signal
from usbench.tasks.targets import Condition, Details, Targets
from usbench.tasks.task import About, Metric, Task
from usbench.ultrasound.geometry import Grid

FRAME_SHAPE = (1536, 128)

Range = tuple[float, float]
Lines = Annotated[int, Meta(ge=1, le=FRAME_SHAPE[1])]


@dataclass(frozen=True)
class NarrowBand(Condition):
    """Filters a wide-band frame to what a narrower excitation gives, then adds white noise.

    Each quantity is drawn from its range for each frame. Frequencies are multiples of fc.
    """

    name: str = ""
    description: str = ""
    snr: Range | None = None
    """In dB below the RMS of uniform narrow-band speckle, whatever the frame shows."""
    bandwidth: Range = (0.6, 0.6)
    centre: Range = (1, 1)

    why_unranked = "without noise, one linear filter is almost perfect"

    @property
    def ranked(self) -> bool:
        return self.snr is not None

    @property
    def sweep(self) -> tuple[str, float] | None:
        return ("SNR (dB)", self.snr[0]) if self.snr and self.snr[0] == self.snr[1] else None

    @property
    def hardness(self) -> tuple[float, ...]:
        """The narrowest band, and then the most noise, that it can draw."""
        return -self.bandwidth[0], -self.snr[0] if self.snr else -np.inf

    def pair(self, target: NDArray, random: np.random.RandomState) -> tuple[NDArray, NDArray]:
        from usbench.simulation import narrow_speckle_rms, with_excitation

        frame = with_excitation(
            target, random.uniform(*self.centre), random.uniform(*self.bandwidth)
        )
        if self.snr:
            level = narrow_speckle_rms() * 10 ** (-random.uniform(*self.snr) / 20)
            frame += level * random.standard_normal(frame.shape)
        return frame.astype(np.float32), target


CLEAN = NarrowBand("clean", "filtered from the 120% excitation to the 60% one", None)
CONDITIONS = (
    *(
        NarrowBand(f"snr{n}", f"filtered as for clean, plus noise {n} dB below speckle", (n, n))
        for n in (40, 30, 20)
    ),
    NarrowBand(
        "blind",
        "filtered to a band 30 to 70% wide at 0.9 to 1.1 fc, plus noise 20 to 40 dB below speckle",
        snr=(20, 40),
        bandwidth=(0.3, 0.7),
        centre=(0.9, 1.1),
    ),
    CLEAN,
)
_BY_NAME = {condition.name: condition for condition in CONDITIONS}


class RfPatches(Settings, frozen=True):
    """The options of `training_pairs` on an RF task."""

    samples: Annotated[int, Meta(ge=1, le=FRAME_SHAPE[0])] = FRAME_SHAPE[0]
    lines: Lines | Annotated[tuple[Lines, ...], Meta(min_length=1)] = FRAME_SHAPE[1]
    """Given several, each batch draws one."""
    widest: Lines = FRAME_SHAPE[1]
    """Of several `lines`, none above this is drawn. A task sets it to what all its frames have."""
    conditions: tuple[str, ...] = tuple(_BY_NAME)
    """Each pair draws one."""
    augment: bool = True
    """Mirror left to right, and change the sign, at random."""
    varied: Fraction = 0
    """The share of pairs whose target is first imaged again, by a `Probe` drawn at random."""

    def __post_init__(self) -> None:
        if not self.conditions or set(self.conditions) - set(_BY_NAME):
            raise ValueError(f"conditions must be some of {', '.join(_BY_NAME)}")

    def __call__(
        self, target: NDArray, random: np.random.RandomState, shared: np.random.RandomState
    ) -> dict[str, Any] | None:
        lines = self.lines
        if not isinstance(lines, int):
            fitting = [each for each in lines if each <= self.widest] or lines
            lines = fitting[shared.randint(len(fitting))]
        if target.shape[0] < self.samples or target.shape[1] < lines:
            return None
        top = random.randint(target.shape[0] - self.samples + 1)
        left = random.randint(target.shape[1] - lines + 1)
        strip = target[:, left : left + lines]
        if self.varied and random.uniform() < self.varied:
            from usbench.tasks.other_probes import Probe

            strip = Probe.draw(random).image(target, lines, random)
        if self.augment:
            direction, sign = random.choice((-1, 1), 2).tolist()
            strip = sign * strip[:, ::direction]
        name = self.conditions[random.randint(len(self.conditions))]
        # Whole lines are filtered before they are cut, as the evaluation rows are.
        pair = _BY_NAME[name].pair(strip, random)
        degraded, wide = (each[None, top : top + self.samples].copy() for each in pair)
        return {"input": degraded, "target": wide, "condition": name, "blind": name == "blind"}


def measure_frame(prediction: NDArray, target: NDArray, details: Details) -> dict[str, float]:
    from usbench.metrics.rf import frame_metrics

    return frame_metrics(prediction, target)


def measure_speckle(
    prediction: NDArray, target: NDArray, details: Details, grid: Grid | None = None
) -> dict[str, float]:
    from usbench.metrics.cysts import cyst_metrics
    from usbench.metrics.rf import frame_metrics
    from usbench.simulation import benchmark_grid

    grid = grid or benchmark_grid()
    ours, own = (cyst_metrics(f, details["cysts"], grid) for f in (prediction, target))
    return frame_metrics(prediction, target) | ours | _of_target(own)


def measure_points(prediction: NDArray, target: NDArray, details: Details) -> dict[str, float]:
    from usbench.metrics.points import point_metrics
    from usbench.metrics.rf import frame_metrics
    from usbench.simulation import benchmark_grid

    def in_millimetres(frame: NDArray) -> dict[str, float]:
        scores = point_metrics(frame, target, details["points"], details["pairs"], benchmark_grid())
        return {name: 1e3 * value if "fwhm" in name else value for name, value in scores.items()}

    own = _of_target(in_millimetres(target))
    return frame_metrics(prediction, target) | in_millimetres(prediction) | own


def _of_target(scores: dict[str, float]) -> dict[str, float]:
    return {f"target_{name}": value for name, value in scores.items()}


def _beside_target(*metrics: Metric) -> tuple[Metric, ...]:
    return tuple(
        each
        for m in metrics
        for each in (
            m,
            Metric(f"target_{m.name}", f"the target's own {m.name}", m.decimals, m.unit, None),
        )
    )


FRAME_METRICS = (
    Metric("ser", "signal-to-error ratio of the RF samples", 2, "dB"),
    Metric("mse", "mean squared error of the envelope over the target's peak", 7, better="lower"),
    Metric("psnr", "peak signal-to-noise ratio of the envelope", 2, "dB"),
    Metric("ssim", "structural similarity of the envelope", 4),
    Metric("bmode_psnr", "peak signal-to-noise ratio of the 60 dB B-mode", 2, "dB"),
    Metric("bmode_ssim", "structural similarity of the 60 dB B-mode", 4),
)
SPECKLE_METRICS = (
    *FRAME_METRICS,
    *_beside_target(
        Metric("cnr", "contrast-to-noise ratio between a cyst and its background", 3),
        Metric("gcnr", "one minus the overlap of a cyst's and its background's histograms", 3),
        Metric("speckle_snr", "the background's mean over its standard deviation", 3, better=None),
    ),
)
POINT_METRICS = (
    Metric("point_ser", "signal-to-error ratio within 1 mm of each point or pair", 2, "dB"),
    Metric("peak_error", "mean absolute error of the points' peaks", 2, "dB", "lower"),
    *_beside_target(
        Metric("axial_fwhm", "a point's width in depth at −6 dB", 3, "mm", "lower"),
        Metric("lateral_fwhm", "a point's width sideways at −6 dB", 3, "mm", "lower"),
        Metric("resolved", "share of pairs with two peaks and a dip of 6 dB between", 3),
    ),
    *FRAME_METRICS,
)
PAPER = (
    "Gharamaleki, Rivaz and Helfield. From Narrow to Wide: Autoencoding Transformers for "
    "Ultrasound Bandwidth Recovery."
)


def task_on_frames(
    name: str, about: About, targets: Targets, splits: Collection[str], fingerprint: str
) -> Task:
    """An RF task on frames of any size, of which nothing is known but their samples.

    `targets` gives frames as `measured_target` makes them, in each of the named `splits`.
    """
    return Task(
        name=name,
        about=about,
        protocol_version=1,
        fingerprint=fingerprint,
        signal=Signal.RF,
        targets=targets,
        splits={split: (CLEAN,) if split == "train" else CONDITIONS for split in splits},
        columns={},
        metrics=FRAME_METRICS,
        measure=measure_frame,
        reference="identity",
        timed_condition="snr30",
        sampler=RfPatches if "train" in splits else None,
    )
