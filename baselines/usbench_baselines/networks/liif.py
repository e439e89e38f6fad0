"""An encoder in front of LIIF's decoder, which gives the image at any point."""

from collections.abc import Iterator
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional

from usbench.ultrasound.geometry import Shape
from usbench_baselines.networks.layers import GREY, Stem, conv3, off_mps
from usbench_baselines.networks.tiles import Tiling, each_tile, output_centres

TILE = 512
"""The most input pixels a side, margins included, that are encoded at once."""
_QUERIES_AT_ONCE = 65_536


class LiifDecoder(nn.Module):
    """An MLP on a code's 3 × 3 neighbourhood, the offset from it and the output pixel's size.

    The first layer is linear, so its part for the neighbourhood is a convolution that runs once
    for each input pixel, not four times for each output pixel.
    """

    corners: Tensor

    def __init__(self, channels: int, hidden: int, layers: int) -> None:
        super().__init__()
        self.from_features, self.from_geometry = (
            conv3(channels, hidden),
            nn.Linear(4, hidden, False),
        )
        self.hidden = nn.ModuleList(nn.Linear(hidden, hidden) for _ in range(layers - 1))
        self.output = nn.Linear(hidden, 1)
        self.register_buffer("corners", torch.tensor([*product((0, 1), (0, 1))]), persistent=False)

    def codes(self, features: Tensor) -> Tensor:
        """batch × height × width × hidden."""
        return self.from_features(features).permute(0, 2, 3, 1).contiguous()

    def forward(self, codes: Tensor, positions: Tensor, cell: Tensor) -> Tensor:
        """The values at `positions`, batch × queries × 2, in pixels from the first code's centre.

        `cell` is batch × 2. As in LIIF, the MLP measures lengths in half input pixels.
        """
        batch, height, width, _ = codes.shape
        around = positions.floor()[:, :, None] + self.corners
        areas = (1 - (positions[:, :, None] - around).abs()).prod(-1)
        rows, columns = around[..., 0].clamp(0, height - 1), around[..., 1].clamp(0, width - 1)
        offsets = positions[:, :, None] - torch.stack([rows, columns], -1)
        geometry = 2 * torch.cat([offsets, cell[:, None, None].expand_as(offsets)], -1)

        images = torch.arange(batch, device=codes.device)[:, None, None]
        indices = (images * height + rows.long()) * width + columns.long()
        values = self._mlp(codes.flatten(0, 2), indices.flatten(), geometry.flatten(0, 2))
        return (values.view_as(areas) * areas).sum(-1)

    def _mlp(self, codes: Tensor, indices: Tensor, geometry: Tensor) -> Tensor:
        if codes.is_cpu and not (self.training or codes.requires_grad):
            # Only these networks need numba, which is slow to import.
            from usbench_baselines.networks.sparse_mlp import sparse_mlp

            return sparse_mlp(
                codes, indices, geometry, [self.from_geometry, *self.hidden, self.output]
            )
        state, kernel = codes.index_select(0, indices), self.from_geometry.weight.T
        state = state.addmm_(geometry.to(state.dtype), kernel.to(state.dtype)).relu_()
        for layer in self.hidden:
            state = layer(state).relu_()
        return self.output(state)


class Liif(nn.Module):
    """Takes and gives grey levels. An encoder has a `reach` and a `stride`, both in pixels."""

    def __init__(
        self,
        encoder: nn.Module,
        channels: int,
        decoder: LiifDecoder,
        bicubic_skip: bool,
        detail_gain: float,
        largest_scale: float,
    ) -> None:
        super().__init__()
        self.stem, self.encoder, self.decoder = Stem(channels, detail_gain), encoder, decoder
        self.bicubic_skip, self.largest_scale = bicubic_skip, largest_scale
        self.stride, self.reach = (int(getattr(encoder, name)) for name in ("stride", "reach"))
        if bicubic_skip:
            nn.init.zeros_(decoder.output.weight)
            nn.init.zeros_(decoder.output.bias)
        self.to(memory_format=torch.channels_last)

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        """The values at a batch's `coordinates`, as `training_pairs` gives them."""
        image = batch["input"]
        sides = image.new_tensor(image.shape[2:])
        positions = (batch["coordinates"] + 1) / 2 * sides - 0.5
        scales = batch["scale"][:, None].expand(-1, 2)
        return self._values(image, self._codes(image), positions, scales)

    def predict(self, input: Tensor, shape: Shape) -> Tensor:
        """From height × width to `shape`, tile by tile. The margins make the seams exact."""
        output = input.new_empty(shape)
        scales = input.new_tensor([[shape[0] / input.shape[0], shape[1] / input.shape[1]]])
        spans = (self._spans(*sides) for sides in zip(input.shape, shape, strict=True))
        for (rows, out_rows, ys), (columns, out_columns, xs) in each_tile(*spans):
            tile = input[None, None, rows, columns]
            codes = self._codes(tile)
            lines = max(1, _QUERIES_AT_ONCE // len(xs))
            for top in range(0, len(ys), lines):
                positions = torch.cartesian_prod(ys[top : top + lines], xs).to(input)
                values = self._values(tile, codes, positions[None], scales)
                output[out_rows, out_columns][top : top + lines] = values.view(-1, len(xs))
        return output

    def _spans(self, length: int, out_length: int) -> Iterator[tuple[slice, slice, Tensor]]:
        """Along one axis: the input to encode, the output it serves, and where that output lies."""
        positions = output_centres(length, out_length)
        # The stem, the unfolding and the ensemble each see one pixel further than the encoder.
        for read, keep in Tiling(TILE, self.reach + 3, self.stride).spans(length):
            edges = positions.new_tensor([keep.start - 0.5, keep.stop - 0.5])
            first, last = torch.searchsorted(positions, edges).tolist()
            if first < last:
                yield read, slice(first, last), positions[first:last] - read.start

    def _codes(self, image: Tensor) -> Tensor:
        height, width = image.shape[2:]
        padding = (0, -width % self.stride, 0, -height % self.stride)
        features = self.encoder(self.stem(functional.pad(image / GREY - 1, padding, "replicate")))
        return self.decoder.codes(features[..., :height, :width])

    def _values(self, image: Tensor, codes: Tensor, positions: Tensor, scales: Tensor) -> Tensor:
        values = self.decoder(codes, positions, 1 / scales.clamp(max=self.largest_scale))
        values = values * (GREY / self.stem.detail_gain)
        if not self.bicubic_skip:
            return values + GREY
        grid = ((2 * positions + 1) / image.new_tensor(image.shape[2:]) - 1).flip(-1)[:, None]
        with torch.autocast(image.device.type, enabled=False):
            smooth = off_mps(functional.grid_sample, image, grid, "bicubic", "border", False)
        return values + smooth[:, 0, 0]
