"""Algorithm 1 of the tiny ViT's paper: the weights of its three losses, epoch by epoch."""

from collections.abc import Mapping
from statistics import fmean
from typing import Annotated

import msgspec
from msgspec import Meta

from usbench.plumbing.settings import Fraction, Settings
from usbench_baselines.networks.settings import Positive

_SEPARATE = ("magnitude", "phase")


class CurriculumSettings(Settings, frozen=True):
    epoch_steps: Annotated[int, Meta(ge=1)]
    smoothing: Fraction = 0.9
    """The paper's β."""
    least_weight: Positive = 0.1
    most_weight: Positive = 1
    most_complex_weight: Positive = 1


class Curriculum(msgspec.Struct):
    """Moves weight to the complex loss as the magnitude and phase losses fall."""

    weights: dict[str, float] = msgspec.field(
        default_factory=lambda: {"magnitude": 0.5, "phase": 0.5, "complex": 0.0}
    )
    baselines: dict[str, float] = {}
    """The first epoch's mean losses."""
    smoothed: dict[str, float] = {}
    sums: dict[str, float] = {}
    """Of this epoch's losses so far."""

    def observe(self, losses: Mapping[str, float], step: int, settings: CurriculumSettings) -> None:
        """`losses` are those of `step`, counted from 1."""
        self.sums = {name: self.sums.get(name, 0) + losses[name] for name in _SEPARATE}
        if step % settings.epoch_steps:
            return
        means = {name: total / settings.epoch_steps for name, total in self.sums.items()}
        self.sums = {}
        if not self.baselines:
            self.baselines, self.smoothed = means, dict(means)
            return
        remaining = {}
        for name, mean in means.items():
            self.smoothed[name] += (1 - settings.smoothing) * (mean - self.smoothed[name])
            below = self.smoothed[name] < self.baselines[name]
            remaining[name] = self.smoothed[name] / self.baselines[name] if below else 1
        weights = {
            name: max(settings.least_weight, settings.most_weight * ratio)
            for name, ratio in remaining.items()
        }
        weights["complex"] = settings.most_complex_weight * (1 - fmean(remaining.values()))
        self.weights = {name: weight / sum(weights.values()) for name, weight in weights.items()}
