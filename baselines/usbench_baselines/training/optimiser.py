"""The optimiser of a recipe's schedule, and its state as tensors."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from usbench_baselines.training.muon import Muon
from usbench_baselines.training.recipe import Schedule

Moments = dict[int, dict[str, Tensor]]
"""The optimiser's tensors, by the index of their parameter in the network."""


def _muon_weights(network: nn.Module, schedule: Schedule) -> Iterator[Tensor]:
    """Layers that read or write only a few values are left to AdamW."""
    for layer in network.modules():
        if schedule.muon and isinstance(layer, nn.Conv2d) and layer.in_channels > 1:
            yield layer.weight
        if schedule.muon_linear and isinstance(layer, nn.Linear) and min(layer.weight.shape) > 4:
            yield layer.weight


class Optimiser:
    """AdamW, with Muon for the layers that the schedule names."""

    def __init__(self, network: nn.Module, schedule: Schedule) -> None:
        kernels = list(_muon_weights(network, schedule))
        self._matrices = {kernel: _as_matrix(kernel) for kernel in kernels}
        others = [each for each in network.parameters() if each not in self._matrices]
        decay = schedule.weight_decay
        adam = torch.optim.AdamW(others, betas=schedule.betas, weight_decay=decay, fused=True)
        self._parts: list[torch.optim.Optimizer] = [adam]
        if kernels:
            self._parts.append(Muon(self._matrices.values(), decay))
        self._owners = [
            (self._parts[each in self._matrices], self._matrices.get(each, each))
            for each in network.parameters()
        ]

    def step(self, rate: float) -> None:
        for kernel, matrix in self._matrices.items():
            matrix.grad = None if kernel.grad is None else _as_matrix(kernel.grad)
        for part in self._parts:
            part.param_groups[0]["lr"] = rate
            part.step()

    def moments(self) -> Moments:
        return {index: part.state[each] for index, (part, each) in enumerate(self._owners)}

    def restore(self, moments: Moments) -> None:
        for index, values in moments.items():
            part, each = self._owners[index]
            # The fused optimiser needs each moment laid out in memory as its parameter is.
            part.state[each] = {
                name: value.to(each) if name == "step" else torch.empty_like(each).copy_(value)
                for name, value in values.items()
            }


def _as_matrix(kernel: Tensor) -> Tensor:
    """A view with a row for each output channel, in either memory format."""
    return kernel.detach().as_strided((len(kernel), kernel[0].numel()), (kernel[0].numel(), 1))
