"""The `[loss]` table of a recipe. A loss gives one figure, `loss`, or terms for a curriculum."""

import torch
from torch import Tensor, nn

from usbench.plumbing.settings import Settings
from usbench_baselines.networks.settings import Positive
from usbench_baselines.networks.spectrogram import to_complex, to_polar
from usbench_baselines.training.curriculum import CurriculumSettings

Batch = dict[str, Tensor]


class L1(Settings, frozen=True, tag="l1", tag_field="kind"):
    def __call__(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        return {"loss": (network(batch) - batch["target"]).abs().mean()}


class LogMse(Settings, frozen=True, tag="log-mse", tag_field="kind"):
    """Each patch's error in dB, as the metrics count it, so hard patches don't drown others."""

    floor: Positive
    """Added to the mean squared error, so that blank patches count for little."""

    def __call__(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        errors = (network(batch) - batch["target"]).square().flatten(1).mean(1)
        return {"loss": 10 * (errors + self.floor).log10().mean()}


class Polar(Settings, frozen=True, tag="polar", tag_field="kind"):
    """The tiny ViT's three mean squared errors, on spectrograms."""

    curriculum: CurriculumSettings
    wrap_phase: bool = False
    """Measure phase errors round the circle. As published, π and −π count as far apart."""

    def __call__(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        predicted, target = network(batch), to_polar(batch["target"])
        magnitude, phase = (predicted - target).unbind(1)
        if self.wrap_phase:
            phase = (phase + torch.pi) % (2 * torch.pi) - torch.pi
        difference = torch.view_as_real(to_complex(predicted) - to_complex(target))
        return {
            "magnitude": magnitude.square().mean(),
            "phase": phase.square().mean(),
            "complex": 2 * difference.square().mean(),
        }


Loss = L1 | LogMse | Polar
