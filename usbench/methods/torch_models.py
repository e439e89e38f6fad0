"""Wrapping a user's network as a model."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from numpy.typing import NDArray

from usbench.methods import Loaded, ModelInfo
from usbench.plumbing.errors import UsbenchError
from usbench.ultrasound.geometry import Shape
from usbench.ultrasound.grey import WHITE


def from_torch(
    module: torch.nn.Module, value_range: tuple[float, float] | None = None, channels: int = 1
) -> Loaded:
    """A model that runs `module` on a 1 × `channels` × H × W batch, where its weights are.

    `value_range` is what the network calls black and white; leave it out for the task's own units,
    and for RF. If `forward` has parameters named `shape`, `scale` or `condition`, it gets them.
    """
    black, white = value_range or (0, WHITE)
    if not black < white:
        raise UsbenchError(f"value_range must rise from black to white, unlike {value_range}.")
    gain = (white - black) / WHITE
    accepted = inspect.signature(module.forward).parameters
    like = next((p for p in module.parameters() if p.is_floating_point()), torch.empty(0))

    def model(input: NDArray, *, shape: Shape, condition: str) -> NDArray:
        offered = {"shape": shape, "scale": shape[1] / input.shape[1], "condition": condition}
        batch = torch.tensor(input * gain + black).to(like).repeat(1, channels, 1, 1)
        with _evaluating(module):
            output = module(batch, **{k: v for k, v in offered.items() if k in accepted})
        return (output.float().cpu().numpy() - black) / gain

    model.__name__ = type(module).__name__
    parameters = sum(parameter.numel() for parameter in module.parameters())
    return Loaded(model, ModelInfo(parameters=parameters), str(like.device))


@contextmanager
def _evaluating(module: torch.nn.Module) -> Iterator[None]:
    """Leaves each layer's mode as it was, since this may run inside a training loop."""
    modes = {layer: layer.training for layer in module.modules()}
    module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for layer, training in modes.items():
            layer.training = training
