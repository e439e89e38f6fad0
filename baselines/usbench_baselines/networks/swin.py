"""RDSTN's encoder: stages of Swin blocks, with local and global feature fusion."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from usbench_baselines.networks.layers import Linear, attend, conv3

_WINDOWS_AT_ONCE = 48
"""In inference on a CPU, so that a block's activations stay in the cache."""


class Windows(NamedTuple):
    """How a batch of feature maps is cut into windows."""

    tokens: Tensor
    """windows × window², indices into the flattened batch."""
    places: Tensor
    """Where each token of the flattened batch is in `tokens`."""
    regions: Tensor
    """As `tokens`. A shifted window wraps round the edges, and attends only within a region."""


def cut_windows(
    batch: int, height: int, width: int, side: int, shift: int, device: torch.device
) -> Windows:
    def cut(grid: Tensor) -> Tensor:
        grid = grid.expand(batch, height, width).roll((-shift, -shift), (1, 2))
        tiles = grid.reshape(batch, height // side, side, width // side, side).transpose(2, 3)
        return tiles.reshape(-1, side * side)

    tokens = cut(torch.arange(batch * height * width, device=device).view(batch, height, width))
    wrapped_rows = torch.arange(height, device=device)[:, None] < shift
    regions = cut(2 * wrapped_rows + (torch.arange(width, device=device) < shift))
    # With the few wrapped windows last, the others need no mask.
    order = regions.amax(1).argsort(stable=True)
    return Windows(tokens[order], tokens[order].flatten().argsort(), regions[order])


class SwinBlock(nn.Module):
    offsets: Tensor

    def __init__(self, width: int, heads: int, side: int, mlp_ratio: int, drop_path: float) -> None:
        super().__init__()
        self.heads, self.drop_path = heads, drop_path
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.projection = Linear(width, 3 * width), Linear(width, width)
        hidden = mlp_ratio * width
        self.mlp = nn.Sequential(Linear(width, hidden), nn.GELU(), Linear(hidden, width))
        self.position_bias = nn.Parameter(torch.empty(heads, (2 * side - 1) ** 2))
        places = torch.cartesian_prod(torch.arange(side), torch.arange(side))
        rows, columns = (places[:, None] - places + side - 1).unbind(-1)
        self.register_buffer("offsets", rows * (2 * side - 1) + columns, persistent=False)
        for name, parameter in self.named_parameters():
            if parameter.ndim == 2:
                nn.init.trunc_normal_(parameter, std=0.02)
            elif name.endswith("bias"):
                nn.init.zeros_(parameter)

    def forward(self, tokens: Tensor, windows: Windows) -> Tensor:
        """`tokens` is batch × pixels × width. Inference overwrites it: fresh memory is slow."""
        flat, bias = tokens.flatten(0, 1), self.position_bias[None, :, self.offsets]
        if self.training:
            attended = self._attend(_gather(flat, windows.tokens), bias, windows.regions)
            attended = attended.flatten(0, 1).index_select(0, windows.places).view(tokens.shape)
            tokens = tokens + self._drop_samples(attended)
            return tokens + self._drop_samples(self.mlp(self.mlp_norm(tokens)))

        count = _WINDOWS_AT_ONCE * (1 if tokens.is_cpu else 64)
        for indices, regions in zip(
            windows.tokens.split(count), windows.regions.split(count), strict=True
        ):
            part = _gather(flat, indices)
            # Asking a GPU would stall it for longer than the mask takes.
            wraps = not tokens.is_cpu or regions.any()
            part += self._attend(part, bias, regions if wraps else None)
            part += self.mlp(self.mlp_norm(part))
            flat[indices.flatten()] = part.flatten(0, 1)
        return flat.view_as(tokens)

    def _attend(self, windows: Tensor, bias: Tensor, regions: Tensor | None) -> Tensor:
        if regions is not None:
            apart = regions[:, None, :, None] != regions[:, None, None, :]
            bias = bias + torch.where(apart, -1e4, 0.0)
        return self.projection(attend(self.qkv(self.attention_norm(windows)), self.heads, bias))

    def _drop_samples(self, branch: Tensor) -> Tensor:
        if not self.drop_path:
            return branch
        return branch * functional.dropout(branch.new_ones(len(branch), 1, 1), self.drop_path)


def _gather(flat: Tensor, indices: Tensor) -> Tensor:
    return flat.index_select(0, indices.flatten()).unflatten(0, indices.shape)


class SwinEncoder(nn.Module):
    """Sides must be multiples of `stride`, the window."""

    def __init__(
        self,
        channels: int,
        width: int,
        stages: int,
        blocks: int,
        heads: int,
        window: int,
        mlp_ratio: int,
        drop_path: float,
        local_fusion: bool,
        global_fusion: bool,
    ) -> None:
        super().__init__()
        self.embedding, self.norm = conv3(channels, width), nn.LayerNorm(width)
        rates = np.linspace(0, drop_path, stages * blocks).reshape(stages, blocks).tolist()
        self.stages = nn.ModuleList(
            nn.ModuleList(SwinBlock(width, heads, window, mlp_ratio, rate) for rate in stage)
            for stage in rates
        )
        # On tokens, a 1 × 1 convolution is a linear layer.
        self.local_fusions = nn.ModuleList(
            Linear(2 * width, width) for _ in range(stages if local_fusion else 0)
        )
        self.fused_maps = stages + 1 if global_fusion else 1
        self.global_fusion = Linear(self.fused_maps * width, channels)
        self.stride, self.reach = window, (stages * blocks + 2) * window // 2

    def forward(self, features: Tensor) -> Tensor:
        batch, _, height, width = features.shape
        layouts = [
            cut_windows(batch, height, width, self.stride, shift, features.device)
            for shift in (0, self.stride // 2)
        ]
        maps = [self.norm(self.embedding(features).permute(0, 2, 3, 1).flatten(1, 2))]
        for number, stage in enumerate(self.stages):
            tokens = maps[-1].clone()
            for depth, block in enumerate(stage.children()):
                tokens = block(tokens, layouts[depth % 2])
            if self.local_fusions:
                tokens = self.local_fusions[number](torch.cat([maps[-1], tokens], -1))
            maps.append(tokens)
        fused = self.global_fusion(torch.cat(maps[-self.fused_maps :], -1))
        return features + fused.unflatten(1, (height, width)).permute(0, 3, 1, 2)
