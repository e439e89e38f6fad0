"""Layers that several networks use."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

GREY = 127.5
"""Zoom networks work on −1…1, which is grey levels less this, over this."""


def conv3(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def off_mps(operator: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """Run on the CPU, and not on Apple's GPU, a small operation that MPS cannot always do."""
    if not arguments[0].is_mps:
        return operator(*arguments)
    moved = (each.cpu() if isinstance(each, Tensor) else each for each in arguments)
    return operator(*moved).to(arguments[0].device)


def attend(qkv: Tensor, heads: int, bias: Tensor | None = None) -> Tensor:
    """Self-attention, from batch × tokens × (3 · width) to batch × tokens × width."""
    query, key, value = qkv.unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
    if qkv.requires_grad and qkv.is_cpu:
        # The fused kernel's gradient is slow here, and with a bias it falls back to float32.
        logits = (query * query.shape[-1] ** -0.5) @ key.mT
        mixed = (logits if bias is None else logits + bias.to(logits)).softmax(-1) @ value
    else:
        mixed = functional.scaled_dot_product_attention(query, key, value, bias)
    return mixed.transpose(1, 2).flatten(2)


class Linear(nn.Linear):
    """`nn.Linear`, run as a 1 × 1 convolution for float32 inference on a CPU.

    Convolutions go to oneDNN, which is over twice as fast as MKL's products on AMD processors.
    """

    def forward(self, input: Tensor) -> Tensor:
        if self.training or not (input.is_cpu and torch.backends.mkldnn.is_available()):
            return super().forward(input)
        pixels = input.reshape(1, -1, 1, self.in_features).permute(0, 3, 1, 2)
        # Dilating one tap changes nothing, but on one thread torch would otherwise pass oneDNN by.
        output = functional.conv2d(pixels, self.weight[:, :, None, None], self.bias, dilation=2)
        return output.permute(0, 2, 3, 1).reshape(*input.shape[:-1], self.out_features)


class Stem(nn.Conv2d):
    """The first 3 × 3 convolution of a zoom encoder.

    What a zoom network must predict depends on local detail, which is faint beside brightness.
    `detail_gain` scales the zero-mean part of each kernel, so that training finds it sooner.
    """

    def __init__(self, outputs: int, detail_gain: float) -> None:
        super().__init__(1, outputs, 3)
        self.detail_gain = detail_gain

    def forward(self, input: Tensor) -> Tensor:
        mean = self.weight.mean((2, 3), keepdim=True)
        kernel = mean + self.detail_gain * (self.weight - mean)
        # A border of zeros would be the strongest detail in the image.
        padded = functional.pad(
            input, (1,) * 4, "constant" if self.detail_gain == 1 else "replicate"
        )
        # Half precision cannot hold differences of one grey level.
        with torch.autocast(input.device.type, enabled=False):
            features = functional.conv2d(padded, kernel, self.bias)
        return features.contiguous(memory_format=torch.channels_last)
