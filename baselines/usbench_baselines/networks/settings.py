"""The `[network]` table of a recipe, which weights files repeat."""

import math
from typing import Annotated

from msgspec import Meta
from torch import nn

from usbench.settings import Settings
from usbench_baselines.networks.convolutional import DenseEncoder, ResidualEncoder, UNet
from usbench_baselines.networks.liif import Liif, LiifDecoder
from usbench_baselines.networks.swin import SwinEncoder

Width = Annotated[int, Meta(ge=1, le=4096)]
Depth = Annotated[int, Meta(ge=1, le=256)]
Positive = Annotated[float, Meta(gt=0)]
Fraction = Annotated[float, Meta(ge=0, le=1)]


class Rdstn(Settings, frozen=True, tag="rdstn", tag_field="kind"):
    width: Width = 96
    stages: Depth = 4
    blocks: Depth = 6
    heads: Depth = 6
    window: Annotated[int, Meta(ge=2, le=32)] = 7
    mlp_ratio: Depth = 4
    drop_path: Annotated[float, Meta(ge=0, lt=1)] = 0.1
    local_fusion: bool = True
    global_fusion: bool = True

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")

    def build(self, channels: int) -> nn.Module:
        return SwinEncoder(
            channels, **{name: getattr(self, name) for name in self.__struct_fields__}
        )


class Residual(Settings, frozen=True, tag="residual", tag_field="kind"):
    blocks: Depth
    residual_scale: Positive = 1
    closing_conv: bool = True

    def build(self, channels: int) -> nn.Module:
        return ResidualEncoder(channels, self.blocks, self.residual_scale, self.closing_conv)


class Rdn(Settings, frozen=True, tag="rdn", tag_field="kind"):
    blocks: Depth = 20
    layers: Depth = 6
    growth: Width = 32

    def build(self, channels: int) -> nn.Module:
        return DenseEncoder(channels, self.blocks, self.layers, self.growth)


class Unet(Settings, frozen=True, tag="unet", tag_field="kind"):
    widths: Annotated[tuple[Width, ...], Meta(min_length=1, max_length=6)] = (128, 256, 512, 1024)
    """Of the levels below the first."""

    def build(self, channels: int) -> nn.Module:
        return UNet((channels, *self.widths))


class LiifSettings(Settings, frozen=True, tag="liif", tag_field="kind"):
    encoder: Rdstn | Residual | Rdn | Unet
    channels: Width = 64
    decoder_width: Width = 256
    decoder_layers: Depth = 4
    bicubic_skip: bool = False
    """Predict what bicubic interpolation misses, not the image."""
    detail_gain: Positive = 1
    """Multiplies local detail on the way in, and divides the output."""
    largest_scale: Annotated[float, Meta(ge=1)] | None = None
    """Past this scale, the decoder is told this scale."""

    def build(self) -> Liif:
        return Liif(
            self.encoder.build(self.channels),
            self.channels,
            LiifDecoder(self.channels, self.decoder_width, self.decoder_layers),
            self.bicubic_skip,
            self.detail_gain,
            self.largest_scale or math.inf,
        )


NetworkSettings = LiifSettings
