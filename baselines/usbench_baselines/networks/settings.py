"""The `[network]` table of a recipe, which weights files repeat."""

import math
from typing import Annotated, ClassVar

from msgspec import Meta, structs
from torch import nn

from usbench.plumbing.settings import Settings
from usbench.tasks.task import Signal
from usbench_baselines.networks.convolutional import DenseEncoder, ResidualEncoder, UNet
from usbench_baselines.networks.liif import Liif, LiifDecoder
from usbench_baselines.networks.one_probe_rf import OneProbeRf
from usbench_baselines.networks.rf_unet import RfUnet
from usbench_baselines.networks.swift_rf import SwiftRf
from usbench_baselines.networks.swift_zoom import SwiftZoom
from usbench_baselines.networks.swin import SwinEncoder
from usbench_baselines.networks.tiny_vit import TinyVit

Width = Annotated[int, Meta(ge=1, le=4096)]
Widths = Annotated[tuple[Width, ...], Meta(min_length=2, max_length=7)]
"""The channels at each level of a U-Net."""
Depth = Annotated[int, Meta(ge=1, le=256)]
Positive = Annotated[float, Meta(gt=0)]
Scale = Annotated[float, Meta(ge=1)]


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
        return SwinEncoder(channels, **structs.asdict(self))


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


Encoder = Rdstn | Residual | Rdn | Unet


class LiifSettings(Settings, frozen=True, tag="liif", tag_field="kind"):
    signal: ClassVar = Signal.IMAGE
    encoder: Encoder
    channels: Width = 64
    decoder_width: Width = 256
    decoder_layers: Depth = 4
    bicubic_skip: bool = False
    """Predict what bicubic interpolation misses, not the image."""
    detail_gain: Positive = 1
    """Multiplies local detail on the way in, and divides the output."""
    largest_scale: Scale | None = None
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


class TinyVitSettings(Settings, frozen=True, tag="tiny-vit", tag_field="kind"):
    signal: ClassVar = Signal.RF
    width: Width = 768
    heads: Depth = 12
    encoder_layers: Depth = 4
    decoder_layers: Depth = 2
    mlp_ratio: Depth = 4
    corrections: bool = False
    """Predict a factor for the input's magnitude and a shift for its phase, not new ones."""

    def __post_init__(self) -> None:
        if self.width % self.heads or self.width % 4:
            raise ValueError("width must be a multiple of heads, and of 4")

    def build(self) -> TinyVit:
        return TinyVit(**structs.asdict(self))


class RfUnetSettings(Settings, frozen=True, tag="rf-unet", tag_field="kind"):
    signal: ClassVar = Signal.RF
    widths: Widths
    fold: Annotated[int, Meta(ge=1, le=32)] = 1
    """The consecutive samples that become one pixel's channels."""

    def build(self) -> RfUnet:
        return RfUnet(self.widths, self.fold)


class SwiftZoomSettings(Settings, frozen=True, tag="swift-zoom", tag_field="kind"):
    signal: ClassVar = Signal.IMAGE
    encoder: Encoder
    channels: Width
    largest_scale: Scale = 4
    """Past this scale, the network is told this scale."""
    mirror_above: Scale | None = None
    """Past this scale, its predictions for the input's four mirror images are averaged."""
    gate_width: Width | None = None
    """Of the layers that adapt it to the local spectrum, and to a blind condition."""

    def __post_init__(self) -> None:
        plain = Residual(getattr(self.encoder, "blocks", 1), closing_conv=False)
        if self.gate_width and self.encoder != plain:
            raise ValueError(
                "gate_width needs the `residual` encoder, with no closing_conv or residual_scale"
            )

    def build(self) -> SwiftZoom:
        encoder = self.encoder.build(self.channels)
        mirror_above = self.mirror_above or math.inf
        return SwiftZoom(encoder, self.channels, self.largest_scale, mirror_above, self.gate_width)


class SwiftRfSettings(Settings, frozen=True, tag="swift-rf", tag_field="kind"):
    signal: ClassVar = Signal.RF
    levels: Annotated[tuple[float, ...], Meta(min_length=1, max_length=16)]
    """The brightness that each filter starts out for, in dB over the frame's mean."""
    widths: Widths
    """Of the U-Net that blends the filters."""
    reader_widths: Annotated[tuple[Width, ...], Meta(min_length=2, max_length=5)] | None = None
    """Of the U-Net that shapes them to the frame's spectrum."""
    beams: Annotated[tuple[Positive, ...], Meta(min_length=1, max_length=8)] | None = None
    """In place of that: fixed filters, for these multiples of the simulated probe's beam width."""
    usual_kurtosis: Positive | None = None
    """With `beams`: in a frame that is sparser than this, the band's estimate is trusted less."""

    def __post_init__(self) -> None:
        if bool(self.reader_widths) == bool(self.beams or self.usual_kurtosis):
            raise ValueError("give reader_widths, or else beams")

    def build(self) -> SwiftRf | OneProbeRf:
        if self.reader_widths:
            return SwiftRf(self.levels, self.widths, self.reader_widths)
        beams, kurtosis = self.beams or (1,), self.usual_kurtosis or math.inf
        return OneProbeRf(self.levels, beams, self.widths, kurtosis)


NetworkSettings = (
    LiifSettings | SwiftZoomSettings | TinyVitSettings | RfUnetSettings | SwiftRfSettings
)
