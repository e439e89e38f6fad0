"""A U-Net on RF frames."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from usbench.ultrasound.geometry import Shape
from usbench_baselines.networks.convolutional import UNet
from usbench_baselines.networks.layers import conv3
from usbench_baselines.networks.tiles import Tiling, in_tiles

TILE = 512
"""The most pixels a side, after folding and with margins, that are run at once."""


class RfUnet(nn.Module):
    """Predicts what to add to its input.

    Samples are six times closer than lines, so `fold` of them become the channels of one pixel.
    """

    def __init__(self, widths: tuple[int, ...], fold: int) -> None:
        super().__init__()
        self.stem, self.unet = conv3(fold, widths[0]), UNet(widths)
        self.head, self.fold = conv3(widths[0], fold), fold
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)
        self.to(memory_format=torch.channels_last)

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        frames, stride = batch["input"], self.unet.stride
        samples, lines = frames.shape[2:]
        padded = functional.pad(frames, (0, -lines % stride, 0, -samples % (self.fold * stride)))
        folded = padded[:, 0].unflatten(1, (-1, self.fold)).transpose(1, 2)
        features = self.stem(folded.contiguous(memory_format=torch.channels_last))
        change = self.head(features + self.unet(features)).transpose(1, 2).flatten(1, 2)
        return frames + change[:, None, :samples, :lines]

    def predict(self, input: Tensor, shape: Shape) -> Tensor:
        # The stem and the head each see one pixel further than the U-Net.
        lateral = Tiling(TILE, self.unet.reach + 2, self.unet.stride)
        axial = Tiling(*(self.fold * length for length in lateral))
        return in_tiles(lambda tile: self({"input": tile}), input, axial, lateral)
