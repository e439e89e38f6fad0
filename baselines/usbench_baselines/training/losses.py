"""The `[loss]` table of a recipe. A loss that changes as a run goes on owns its state."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated

import torch
from msgspec import Meta
from torch import Tensor, nn
from torch.nn import functional

from usbench.plumbing.settings import Fraction, Settings
from usbench_baselines.networks.layers import off_mps
from usbench_baselines.networks.settings import Positive
from usbench_baselines.networks.spectrogram import to_complex, to_polar
from usbench_baselines.training.curriculum import Curriculum, CurriculumSettings

Batch = dict[str, Tensor]
Figures = dict[str, Tensor]
"""`loss`, which is minimised, and any terms that it is made of."""
LossState = Curriculum | None
"""What a loss remembers between steps, which checkpoints store. Every run starts with None."""
_MARGIN = 0.15
"""A gain of fewer dB is no better than bicubic."""


class _Loss(Settings, frozen=True, tag_field="kind"):
    """Calling one with a network, a batch and its state gives that batch's figures."""

    def after(self, state: LossState, figures: Mapping[str, float], step: int) -> LossState:
        """The state that follows `step`, counted from 1, given its figures over all processes."""
        return state

    def weights(self, state: LossState) -> Mapping[str, float]:
        """The share that each term has in the loss, if it has several."""
        return {}


class L1(_Loss, frozen=True, tag="l1"):
    def __call__(self, network: nn.Module, batch: Batch, state: LossState) -> Figures:
        return {"loss": (network(batch) - batch["target"]).abs().mean()}


class LogMse(_Loss, frozen=True, tag="log-mse"):
    """Each patch's error in dB, as the metrics count it, so hard patches don't drown others."""

    floor: Positive
    """Added to the mean squared error, so that blank patches count for little."""
    outside_tissue: Fraction = 0
    """With `mask` under [pairs], the weight of the pixels that `tissue_psnr` leaves out."""
    harm: Annotated[float, Meta(ge=0)] = 0
    """How many more times a dB counts while a zoomed patch is no better than bicubic."""

    def __call__(self, network: nn.Module, batch: Batch, state: LossState) -> Figures:
        levels = self._levels(network(batch), batch)
        if self.harm:
            size = batch["target"].shape[2:]
            # With antialiasing, torch's bicubic filter is Pillow's.
            enlarge = partial(functional.interpolate, size=size, mode="bicubic", antialias=True)
            bicubic = off_mps(enlarge, batch["input"])
            levels = levels + self.harm * (levels - self._levels(bicubic, batch) + _MARGIN).relu()
        return {"loss": levels.mean()}

    def _levels(self, output: Tensor, batch: Batch) -> Tensor:
        errors = (output - batch["target"]).square()
        if "mask" in batch:
            errors = errors * batch["mask"].clamp(min=self.outside_tissue)
        return 10 * (errors.flatten(1).mean(1) + self.floor).log10()


class Polar(_Loss, frozen=True, tag="polar"):
    """The tiny ViT's three mean squared errors on spectrograms, weighted by a curriculum."""

    curriculum: CurriculumSettings
    wrap_phase: bool = False
    """Measure phase errors round the circle. As published, π and −π count as far apart."""

    def __call__(self, network: nn.Module, batch: Batch, state: LossState) -> Figures:
        predicted, target = network(batch), to_polar(batch["target"])
        magnitude, phase = (predicted - target).unbind(1)
        if self.wrap_phase:
            phase = (phase + torch.pi) % (2 * torch.pi) - torch.pi
        difference = torch.view_as_real(to_complex(predicted) - to_complex(target))
        terms = {
            "magnitude": magnitude.square().mean(),
            "phase": phase.square().mean(),
            "complex": 2 * difference.square().mean(),
        }
        weighted = [weight * terms[name] for name, weight in self.weights(state).items()]
        return terms | {"loss": torch.stack(weighted).sum()}

    def after(self, state: LossState, figures: Mapping[str, float], step: int) -> LossState:
        curriculum = state or Curriculum()
        curriculum.observe(figures, step, self.curriculum)
        return curriculum

    def weights(self, state: LossState) -> Mapping[str, float]:
        return (state or Curriculum()).weights


Loss = L1 | LogMse | Polar
