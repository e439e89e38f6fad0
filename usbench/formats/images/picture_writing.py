"""Writing PNG, GIF, JPEG and BMP. Pillow would hold every frame of an animation in memory."""

import struct
import zlib
from collections.abc import Iterable
from fractions import Fraction
from itertools import count
from typing import BinaryIO

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import GifImagePlugin, Image
from PIL.PngImagePlugin import putchunk

from usbench.formats.images.frames import Images, ticks
from usbench.plumbing.parallel import parallel_map

_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
_FILTER_UP = 2
_STRIP_BYTES = 1 << 24
_THREADS = 2
"""Enough to keep up with a model, while few frames wait in memory."""
_INCH = 0.0254


def write_still(file: BinaryIO, format: str, images: Images, frames: Iterable[NDArray]) -> None:
    (frame,) = frames
    known = {"dpi": images.dpi and images.dpi[::-1], "icc_profile": images.profile}
    options = {name: value for name, value in known.items() if value}
    _to_pillow(frame).save(file, format, quality=98, subsampling=0, **options)


def write_png(file: BinaryIO, images: Images, frames: Iterable[NDArray]) -> None:
    """Animated, if there are several frames."""
    size = struct.pack(">II", *images.shape[::-1])
    kind = bytes([8 * images.dtype.itemsize, _COLOUR_TYPES[images.channels], 0, 0, 0])
    file.write(b"\x89PNG\r\n\x1a\n")
    putchunk(file, b"IHDR", size, kind)
    if images.profile:
        putchunk(file, b"iCCP", b"ICC Profile\0\0", zlib.compress(images.profile))
    if images.dpi:
        per_metre = (min(round(dots / _INCH), 2**31 - 1) for dots in images.dpi[::-1])
        putchunk(file, b"pHYs", struct.pack(">IIB", *per_metre, 1))
    if images.count > 1:
        putchunk(file, b"acTL", struct.pack(">II", images.count, 0))
    numbers = (struct.pack(">I", number) for number in count())
    compressed = parallel_map(_compress, frames, _THREADS)
    for index, (data, duration) in enumerate(zip(compressed, images.timing, strict=True)):
        if images.count > 1:
            delay = duration.limit_denominator(int(65_535 / max(1, float(duration))))
            control = struct.pack(">IIHHBB", 0, 0, delay.numerator, delay.denominator, 0, 0)
            putchunk(file, b"fcTL", next(numbers), size, control)
        for start in range(0, len(data), _STRIP_BYTES):
            part = data[start : start + _STRIP_BYTES]
            putchunk(file, *((b"fdAT", next(numbers), part) if index else (b"IDAT", part)))
    putchunk(file, b"IEND")


def _compress(frame: NDArray) -> bytes:
    """Each row as its difference from the one above. libpng's search for better takes too long."""
    stored = np.ascontiguousarray(frame, frame.dtype.newbyteorder(">"))
    rows = stored.reshape(len(frame), -1).view(np.uint8)
    filtered = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = _FILTER_UP, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    return bytes(imagecodecs.deflate_encode(filtered, level=1))


def write_gif(file: BinaryIO, images: Images, frames: Iterable[NDArray]) -> None:
    delays = ticks(images.timing, Fraction(1, 100))
    indexed = parallel_map(_with_palette, frames, _THREADS)
    for index, (image, delay) in enumerate(zip(indexed, delays, strict=True)):
        if index == 0:
            file.writelines(GifImagePlugin.getheader(image.copy(), info={"loop": 0})[0])
        parts = GifImagePlugin.getdata(image, duration=10 * delay, include_color_table=True)
        file.writelines(parts)
        parts.clear()  # Pillow keeps the list until its collector next runs
    file.write(b";")


def _with_palette(frame: NDArray) -> Image.Image:
    """Of every grey, or else of the 256 colours that suit the frame."""
    if (frame[..., 1:] != frame[..., :-1]).any():
        return _to_pillow(frame).quantize(method=Image.Quantize.MEDIANCUT)
    image = _to_pillow(frame[..., :1])
    image.putpalette(np.arange(256, dtype=np.uint8).repeat(3).tobytes())
    return image


def _to_pillow(frame: NDArray) -> Image.Image:
    return Image.fromarray(frame[..., 0] if frame.shape[2] == 1 else frame)
