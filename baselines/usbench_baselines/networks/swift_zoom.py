"""swift-zoom: a small network on the input's grid, and a linear step to the output's."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from usbench.plumbing.errors import UsbenchError
from usbench.ultrasound.geometry import Shape
from usbench_baselines.networks.layers import GREY, Stem, conv3
from usbench_baselines.networks.tiles import Tiling, each_tile, output_centres

TILE = 384
"""The most input pixels a side, margins included, that are run at once."""
_FINE = 4
"""Detail is predicted on a grid this much finer than the input's, and resampled from there."""
_DETAIL_GAIN = 8
_CORRECTION_REACH = 14
"""Input pixels, beyond which the correction is under 10⁻⁶ of its peak from ×1.2 up."""


def _cubic_weights(distances: Tensor) -> Tensor:
    """Pillow's bicubic filter, with each row summing to 1 as it does at a border."""
    near = torch.where(distances.abs() < 2)
    x, weights = distances[near].abs(), torch.zeros_like(distances)
    weights[near] = torch.where(
        x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2
    )
    return weights.div_(weights.sum(1, keepdim=True))


class Resampling(NamedTuple):
    """The matrices of one axis."""

    from_fine: Tensor
    """output × fine."""
    shrink: Tensor
    """input × output: the benchmark's degradation."""
    enlarge: Tensor
    """output × input: converged back-projection, so that `shrink @ enlarge` is the identity."""

    @classmethod
    def between(cls, length: int, positions: Tensor, like: Tensor) -> "Resampling":
        """`positions` are the output's pixels, in input pixels from the first one's centre."""
        distances = positions[:, None] - torch.arange(length)
        shrink, smooth = _cubic_weights(distances.T), _cubic_weights(distances)
        enlarge = torch.linalg.solve(shrink @ smooth, smooth, left=False)
        fine = _FINE * (positions[:, None] + 0.5) - 0.5 - torch.arange(_FINE * length)
        # The inverse's tails would be subnormal numbers, which are slow to multiply.
        enlarge = enlarge * (enlarge.abs() > 1e-12)
        return cls(*(matrix.to(like) for matrix in (_cubic_weights(fine), shrink, enlarge)))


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

    Shrinking the output gives the input, less the rounding or noise that the network sees in it.
    So the network has only to learn the detail that shrinking destroys.
    """

    def __init__(
        self, encoder: nn.Module, channels: int, largest_scale: float, mirror_above: float
    ) -> None:
        super().__init__()
        self.largest_scale, self.mirror_above = largest_scale, mirror_above
        self.stem, self.encoder = Stem(channels, _DETAIL_GAIN), encoder
        self.from_scale = nn.Sequential(nn.Linear(1, 16), nn.GELU(), nn.Linear(16, 2 * channels))
        self.head = conv3(channels, _FINE**2 + 1)
        self.stride, self.reach = (int(getattr(encoder, name)) for name in ("stride", "reach"))
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        """A batch has one scale, as `training_pairs` gives it."""
        images, side = batch["input"], batch["input"].shape[3]
        scale = float(batch["scale"][0])
        axis = Resampling.between(side, output_centres(side, round(side * scale)), images)
        return self._zoom(images, scale, axis, axis)

    def predict(self, input: Tensor, shape: Shape) -> Tensor:
        """From height × width to `shape`, tile by tile."""
        output = input.new_empty(shape)
        scale = max(shape[0] / input.shape[0], shape[1] / input.shape[1])
        axes = (self._strips(input, axis, length) for axis, length in enumerate(shape))
        for rows, columns in each_tile(*axes):
            tile = input[None, None, rows.read, columns.read]
            zoomed = self._zoom(tile, scale, rows.resampling, columns.resampling)
            output[rows.serves, columns.serves] = zoomed[0, 0, rows.inner, columns.inner]
        return output

    def _strips(self, input: Tensor, axis: int, out_length: int) -> Iterator[_Strip]:
        length = input.shape[axis]
        if out_length < length:
            raise UsbenchError(f"swift-zoom cannot shrink {length} pixels to {out_length}.")
        positions = output_centres(length, out_length)
        # The stem and the head each see one pixel further than the encoder.
        tiling = Tiling(TILE, self.reach + 2 + _CORRECTION_REACH, self.stride)
        for read, keep in tiling.spans(length):
            edges = positions.new_tensor([read.start, keep.start, keep.stop, read.stop]) - 0.5
            low, first, last, high = torch.searchsorted(positions, edges).tolist()
            within = positions[low:high] - read.start
            resampling = Resampling.between(read.stop - read.start, within, input)
            yield _Strip(read, slice(first, last), slice(first - low, last - low), resampling)

    def _zoom(self, images: Tensor, scale: float, down: Resampling, along: Resampling) -> Tensor:
        fine, rounding = self._detail(images, scale)
        if scale > self.mirror_above:
            for count, axes in enumerate([(2,), (3,), (2, 3)], 2):
                mirrored = self._detail(images.flip(axes), scale)
                for mean, another in zip((fine, rounding), mirrored, strict=True):
                    mean += (another.flip(axes) - mean) / count
        with torch.autocast(images.device.type, enabled=False):
            detail = down.from_fine @ fine @ along.from_fine.T
            missing = images + rounding - down.shrink @ detail @ along.shrink.T
            return detail + down.enlarge @ missing @ along.enlarge.T

    def _detail(self, images: Tensor, scale: float) -> tuple[Tensor, Tensor]:
        """On the fine grid, and what rounding took from the input."""
        height, width = images.shape[2:]
        padding = (0, -width % self.stride, 0, -height % self.stride)
        features = self.stem(functional.pad(images / GREY - 1, padding, "replicate"))
        told = images.new_tensor([4 / min(scale, self.largest_scale) - 2])
        before, after = self.from_scale(told).view(2, -1, 1, 1)
        features = self.encoder(features.to(before.dtype) + before) * (1 + after)
        predicted = self.head(features)[..., :height, :width].float() * (GREY / _DETAIL_GAIN)
        # Rounding is under a grey level, so its estimate gets a finer scale than detail.
        return functional.pixel_shuffle(predicted[:, 1:].contiguous(), _FINE), predicted[:, :1] / 16
