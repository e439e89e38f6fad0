"""Calling a torch module, whether it is plain, parallel, compiled or exported."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch
from torch import nn

from usbench.methods.signatures import signature
from usbench.plumbing.errors import UsbenchError


class Forward:
    """Calls a module on a batch, with whichever of the offered arguments it has a parameter for."""

    def __init__(self, module: nn.Module) -> None:
        # These split a batch between GPUs, and a batch of one cannot be split.
        while isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
            module = module.module
        self.module = module
        self._parameters = _parameters(module)[1:]
        self.names = {parameter.name for parameter in self._parameters}

    def check_needs_only(self, offered: set[str]) -> None:
        for parameter in self._parameters:
            if parameter.default is parameter.empty and parameter.name not in offered:
                raise UsbenchError(
                    f"The network's forward needs `{parameter.name}`, and from_torch can give only "
                    f"{', '.join(sorted(offered))}. Rename it, or give it a default."
                )

    def __call__(self, batch: torch.Tensor, offered: dict[str, Any]) -> Any:
        given = {name: value for name, value in offered.items() if name in self.names}
        for each in self._parameters:
            if each.annotation is torch.Tensor and each.name in given:
                given[each.name] = torch.as_tensor(given[each.name], device=batch.device)
        return self.module(batch, **given)


def _parameters(module: nn.Module) -> list[inspect.Parameter]:
    """The named parameters of `forward`, with those of a module that it passes `**kwargs` to."""
    declared = signature(module.forward).parameters.values()
    named = [each for each in declared if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    children = list(module.children())
    if len(children) != 1 or not any(each.kind is each.VAR_KEYWORD for each in declared):
        return named
    inner = _parameters(children[0])
    # A wrapper that names its input may fill in the others itself.
    return named + [each.replace(default=None) for each in inner[1:]] if named else inner


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Leaves each layer's mode as it was, since this may run inside a training loop."""
    modes = {layer: layer.training for layer in module.modules()}
    # An exported module refuses to change its mode.
    with suppress(NotImplementedError):
        module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for layer, training in modes.items():
            layer.training = training
