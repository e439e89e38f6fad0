"""swift-zoom: a small network on the input's grid, and a linear step to the output's."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from usbench.plumbing.errors import UsbenchError
from usbench.ultrasound.geometry import Shape
from usbench_baselines.networks.gates import CELL, Gates, gated
from usbench_baselines.networks.layers import GREY, Stem, conv3
from usbench_baselines.networks.resampling import CORRECTION_REACH, FINE, Resampling, consistent
from usbench_baselines.networks.tiles import Tiling, each_tile, output_centres

TILE = 640
"""The most input pixels a side, margins included, that are run at once."""
_DETAIL_GAIN = 8
_ROUNDING, _ANY_DEGRADATION = 1 / 16, 1 / 2
"""The scale of the input's adjustment, beside that of detail. Rounding is under a grey level."""
_KNOWN_SHRINK = re.compile(r"x[\d.]+")
"""The names of the conditions whose input is only shrunk, by Pillow's bicubic filter."""


class _Strip(NamedTuple):
    """A tile's extent along one axis."""

    read: slice
    serves: slice
    """Its part of the output."""
    inner: slice
    """Where that part is in the tile's own result, which includes margins."""
    resampling: Resampling


class SwiftZoom(nn.Module):
    """Takes and gives grey levels. An encoder has a `reach` and a `stride`, both in pixels.

    The network predicts the detail that shrinking destroys, and how the input differs from a
    clean bicubic shrink. Shrinking the output gives the input, adjusted by that difference.
    Without gates it takes every input for such a shrink, and adjusts only for rounding.
    """

    def __init__(
        self,
        encoder: Any,
        channels: int,
        largest_scale: float,
        mirror_above: float,
        gate_width: int | None,
    ) -> None:
        super().__init__()
        self.largest_scale, self.mirror_above = largest_scale, mirror_above
        self.stem, self.encoder = Stem(channels, _DETAIL_GAIN), encoder
        self.from_scale = nn.Sequential(nn.Linear(1, 16), nn.GELU(), nn.Linear(16, 2 * channels))
        self.head = conv3(channels, FINE**2 + 1)
        self.gates = Gates(gate_width, channels, len(encoder.body) + 1) if gate_width else None
        self.stride = CELL if self.gates else encoder.stride
        self.reach = encoder.reach + (self.gates.reach if self.gates else 0)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)
        self.to(memory_format=torch.channels_last)

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        """A batch has one scale, as `training_pairs` gives it."""
        images, side = batch["input"], batch["input"].shape[3]
        scale, blind = float(batch["scale"][0]), batch.get("blind", images.new_zeros(len(images)))
        axis = Resampling.between(side, output_centres(side, round(side * scale)), images)
        return self._zoom(images, scale, blind, axis, axis)

    def predict(self, input: Tensor, shape: Shape, condition: str = "") -> Tensor:
        """From height × width to `shape`, tile by tile. Any `condition` but `xN` is blind."""
        output = input.new_empty(shape)
        scale = max(shape[0] / input.shape[0], shape[1] / input.shape[1])
        blind = input.new_tensor([not _KNOWN_SHRINK.fullmatch(condition)])
        axes = (self._strips(input, axis, length) for axis, length in enumerate(shape))
        for rows, columns in each_tile(*axes):
            tile = input[None, None, rows.read, columns.read]
            zoomed = self._zoom(tile, scale, blind, rows.resampling, columns.resampling)
            output[rows.serves, columns.serves] = zoomed[0, 0, rows.inner, columns.inner]
        return output

    def _strips(self, input: Tensor, axis: int, out_length: int) -> Iterator[_Strip]:
        length = input.shape[axis]
        if out_length < length:
            raise UsbenchError(f"swift-zoom cannot shrink {length} pixels to {out_length}.")
        positions = output_centres(length, out_length)
        # The stem and the head each see one pixel further than the encoder.
        tiling = Tiling(TILE, self.reach + 2 + CORRECTION_REACH, self.stride)
        for read, keep in tiling.spans(length):
            edges = positions.new_tensor([read.start, keep.start, keep.stop, read.stop]) - 0.5
            low, first, last, high = torch.searchsorted(positions, edges).tolist()
            within = positions[low:high] - read.start
            resampling = Resampling.between(read.stop - read.start, within, input)
            yield _Strip(read, slice(first, last), slice(first - low, last - low), resampling)

    def _zoom(
        self, images: Tensor, scale: float, blind: Tensor, down: Resampling, along: Resampling
    ) -> Tensor:
        fine, adjustment = self._detail(images, scale, blind)
        if scale > self.mirror_above:
            for count, axes in enumerate([(2,), (3,), (2, 3)], 2):
                mirrored = self._detail(images.flip(axes), scale, blind)
                for mean, another in zip((fine, adjustment), mirrored, strict=True):
                    mean += (another.flip(axes) - mean) / count
        with torch.autocast(images.device.type, enabled=False):
            return consistent(fine, images + adjustment, down, along)

    def _detail(self, images: Tensor, scale: float, blind: Tensor) -> tuple[Tensor, Tensor]:
        """On the fine grid, and what the input lacks of a clean bicubic shrink."""
        height, width = images.shape[2:]
        padding = (0, -width % self.encoder.stride, 0, -height % self.encoder.stride)
        images = functional.pad(images, padding, "replicate")
        told = images.new_tensor([4 / min(scale, self.largest_scale) - 2])
        before, after = self.from_scale(told).view(2, -1, 1, 1)
        features = self.stem(images / GREY - 1).to(before.dtype).add_(before)
        freedom: Tensor | float = _ROUNDING
        if self.gates:
            *gains, last = self.gates(images, told, blind)
            features = gated(self._encode(features, gains), last * (1 + after.flatten()))
            freedom = torch.where(blind > 0, _ANY_DEGRADATION, _ROUNDING).view(-1, 1, 1, 1)
        else:
            features = self.encoder(features) * (1 + after)
        predicted = self.head(features)[..., :height, :width].float() * (GREY / _DETAIL_GAIN)
        fine = functional.pixel_shuffle(predicted[:, 1:].contiguous(), FINE)
        return fine, predicted[:, :1] * freedom

    def _encode(self, features: Tensor, gains: list[Tensor]) -> Tensor:
        """The residual encoder, with a gain on the hidden channels of each block."""
        current = features
        for block, gain in zip(self.encoder.body, gains, strict=True):
            current = block.second(gated(block.first(current).relu_(), gain)).add_(current)
        return current.add_(features)
