"""Enlarging an image file with a grey model, keeping its colour and depth."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image

from usbench.enhancing.comparison import draw_comparison
from usbench.formats.arrays import ArrayError, encode_png, read_array
from usbench.methods import Model
from usbench.plumbing.files import atomic_write
from usbench.tasks.zoom import Zoom
from usbench.ultrasound.geometry import Shape
from usbench.ultrasound.grey import LUMA, WHITE

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")
MAX_INPUT_PIXELS = 64_000_000
MAX_OUTPUT_PIXELS = 1_200_000_000
"""Enough for 4000 × 3000 at ×10."""

_LARGEST_JPEG_SIDE = 65_500
_COMPARED_SIDE = 900
_STRIP = 256


@dataclass(frozen=True)
class ImageEnhancer:
    model: Model
    scale: float

    def __call__(self, source: Path, out: Path, picture: Path | None) -> None:
        pixels = read_array(source, self._check_size)
        if pixels.dtype == bool:
            pixels = pixels * np.uint8(WHITE)
        if pixels.dtype.name not in ("uint8", "uint16"):
            raise ArrayError("an image must have 8 or 16 unsigned bits", pixels.dtype.name)
        if pixels.ndim != 2 and (pixels.ndim != 3 or pixels.shape[2] > 4):
            raise ArrayError("it holds several images; save one a file", f"{pixels.shape}")
        pixels = np.atleast_3d(pixels)
        shape = self._output_shape(pixels.shape)
        _check_format_holds(out.suffix.lower(), pixels, shape)
        enlarged = self.enlarge(pixels, shape)
        _write(out, enlarged)
        if picture:
            draw_comparison(picture, *_centres(pixels, enlarged))

    def enlarge(self, pixels: NDArray, shape: Shape) -> NDArray:
        """Both are height × width × channels. The model sees brightness; the rest is bicubic."""
        colours, white = _colours(pixels), _white(pixels)
        if colours == 1:
            luma = pixels[..., 0].astype(np.float32)
        else:
            luma = (np.einsum("hwc,c->hw", pixels[..., :3], LUMA) / 65536).astype(np.float32)
        sharp = self.model(luma * (WHITE / white), shape=shape, condition=Zoom(self.scale).name)
        enlarged = np.empty((*shape, pixels.shape[2]), pixels.dtype)
        for channel in range(pixels.shape[2]):
            alpha = channel >= colours
            rest = Image.fromarray(pixels[..., channel] - (np.float32(0) if alpha else luma))
            top = np.iinfo(pixels.dtype).max if alpha else white
            # In strips, so that the model's is the only plane of floats.
            for start in range(0, shape[0], _STRIP):
                rows = slice(start, min(shape[0], start + _STRIP))
                strip = _bicubic_rows(rest, shape, rows) if pixels.shape[2] > 1 else 0
                strip = strip if alpha else strip + sharp[rows] * (white / WHITE)
                enlarged[rows, :, channel] = np.clip(strip, 0, top).round()
        return enlarged

    def _output_shape(self, shape: tuple[int, ...]) -> Shape:
        return round(shape[0] * self.scale), round(shape[1] * self.scale)

    def _check_size(self, shape: tuple[int, ...]) -> None:
        pixels = math.prod(shape[:2] if len(shape) == 3 and shape[2] <= 4 else shape)
        if pixels > MAX_INPUT_PIXELS:
            raise ArrayError(f"over the limit of {MAX_INPUT_PIXELS:,} pixels", f"{pixels:,}")
        if pixels * self.scale**2 > MAX_OUTPUT_PIXELS:
            raise ArrayError(
                f"at ×{self.scale:g} it would pass the limit of {MAX_OUTPUT_PIXELS:,} pixels"
            )


def _colours(pixels: NDArray) -> int:
    """Any channel after these is alpha."""
    return 1 if pixels.shape[2] < 3 else 3


def _white(pixels: NDArray) -> int:
    """Scanners keep 10 or 12 bits in 16-bit files, which would look black to a model."""
    return max(WHITE, 2 ** int(pixels[..., : _colours(pixels)].max()).bit_length() - 1)


def _bicubic_rows(plane: Image.Image, shape: Shape, rows: slice) -> NDArray:
    top, bottom = (row * plane.height / shape[0] for row in (rows.start, rows.stop))
    size, box = (shape[1], rows.stop - rows.start), (0, top, plane.width, bottom)
    return np.asarray(plane.resize(size, Image.Resampling.BICUBIC, box))


def _check_format_holds(suffix: str, pixels: NDArray, shape: Shape) -> None:
    if suffix in (".png", ".tif", ".tiff"):
        return
    advice = "name a .png or .tif as --out"
    if pixels.dtype != np.uint8 or pixels.shape[2] != _colours(pixels):
        raise ArrayError(f"{suffix} cannot hold its 16 bits or its transparency; {advice}")
    if suffix != ".bmp" and max(shape) > _LARGEST_JPEG_SIDE:
        raise ArrayError(f"JPEG cannot hold {shape[0]} × {shape[1]} pixels; {advice}")


def _write(path: Path, pixels: NDArray) -> None:
    suffix, channels = path.suffix.lower(), pixels.shape[2]
    image = pixels[..., 0] if channels == 1 else pixels
    with atomic_write(path) as file:
        if suffix == ".png":
            file.write(encode_png(image))
        elif suffix in (".tif", ".tiff"):
            tifffile.imwrite(
                file,
                image,
                photometric="minisblack" if _colours(pixels) == 1 else "rgb",
                planarconfig="contig" if channels > 1 else None,
                extrasamples=["unassalpha"] * (channels - _colours(pixels)),
                compression="zlib",
                compressionargs={"level": 1},
            )
        elif suffix == ".bmp":
            Image.fromarray(image).save(file, "bmp")
        else:
            Image.fromarray(image).save(file, "jpeg", quality=98, subsampling=0)


def _centres(pixels: NDArray, enlarged: NDArray) -> tuple[NDArray, NDArray]:
    """The same output pixels of both, with the input's repeated."""
    places, origins = [], []
    for length, out_length in zip(pixels.shape[:2], enlarged.shape[:2], strict=True):
        count = min(out_length, _COMPARED_SIDE)
        places.append(np.arange(count) + (out_length - count) // 2)
        origins.append(((places[-1] + 0.5) * length / out_length).astype(int))
    colours, white = _colours(pixels), _white(pixels)
    before, after = pixels[np.ix_(*origins)], enlarged[np.ix_(*places)]
    return before[..., :colours] / white, after[..., :colours] / white
