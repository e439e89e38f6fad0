"""The tiny ViT: a transformer encoder and decoder on the spectrogram of one RF line."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from usbench.tasks.rf import FRAME_SHAPE
from usbench.ultrasound.geometry import Shape
from usbench_baselines.networks import spectrogram
from usbench_baselines.networks.layers import attend
from usbench_baselines.networks.tiles import Tiling, in_tiles

_SEGMENTS = Tiling(FRAME_SHAPE[0], 2 * spectrogram.WINDOW, spectrogram.HOP)
"""A longer line is cut up: its positions were never learned, and attention would be quadratic."""
_LINES_AT_ONCE = 8
"""In inference on a CPU, so that activations stay in the cache."""


def sinusoidal_positions(rows: int, columns: int, width: int) -> Tensor:
    """(rows · columns) × width. Half of the channels give the row, and half the column."""
    rates = 10_000 ** -torch.arange(0, 1, 4 / width)[: width // 4]
    angles = torch.cartesian_prod(torch.arange(rows), torch.arange(columns))[..., None] * rates
    return torch.cat([angles.sin(), angles.cos()], -1).flatten(1)


class Layer(nn.TransformerEncoderLayer):
    """PyTorch's pre-norm layer, with attention that trains faster on a CPU."""

    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__(width, heads, hidden, 0, "gelu", batch_first=True, norm_first=True)

    def forward(self, tokens: Tensor) -> Tensor:  # type: ignore[override]
        attention = self.self_attn
        qkv = functional.linear(
            self.norm1(tokens), attention.in_proj_weight, attention.in_proj_bias
        )
        tokens = tokens + attention.out_proj(attend(qkv, attention.num_heads))
        return tokens + self.linear2(self.activation(self.linear1(self.norm2(tokens))))


class TinyVit(nn.Module):
    def __init__(
        self,
        width: int,
        heads: int,
        encoder_layers: int,
        decoder_layers: int,
        mlp_ratio: int,
        corrections: bool,
    ) -> None:
        super().__init__()

        def stack(depth: int) -> nn.Sequential:
            layers = (Layer(width, heads, mlp_ratio * width) for _ in range(depth))
            return nn.Sequential(*layers, nn.LayerNorm(width))

        values = 2 * spectrogram.PATCH**2
        self.norm, self.projection = nn.BatchNorm2d(2), nn.Linear(values, width)
        self.encoder, self.decoder = stack(encoder_layers), stack(decoder_layers)
        self.reconstruction = nn.Linear(width, values)
        self.corrections = corrections
        if corrections:
            nn.init.zeros_(self.reconstruction.weight)
            nn.init.zeros_(self.reconstruction.bias)

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        """Each line's wide-band magnitude and phase, as `spectrogram.to_polar` lays them out."""
        polar = spectrogram.to_polar(batch["input"])
        patches = spectrogram.to_patches(self.norm(polar))
        _, rows, columns, _ = patches.shape
        positions = sinusoidal_positions(rows, columns, self.projection.out_features).to(polar)
        encoded = self.encoder(self.projection(patches.flatten(1, 2)) + positions)
        decoded = self.reconstruction(self.decoder(encoded + positions))
        output = spectrogram.from_patches(decoded.view(patches.shape), polar.shape).to(polar)
        if not self.corrections:
            return output
        return torch.stack([polar[:, 0] * output[:, 0].exp(), polar[:, 1] + output[:, 1]], 1)

    def predict(self, input: Tensor, shape: Shape) -> Tensor:
        def widen(lines: Tensor) -> Tensor:
            return spectrogram.from_polar(self({"input": lines}), lines.shape)

        count = _LINES_AT_ONCE * (1 if input.is_cpu else 16)
        return in_tiles(widen, input, _SEGMENTS, Tiling(count))
