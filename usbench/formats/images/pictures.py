"""PNG, GIF, JPEG and BMP. The first two may be animated."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from usbench.formats.arrays import ArrayError
from usbench.formats.images.appearance import from_inks, upright
from usbench.formats.images.frames import MAX_FRAME_PIXELS, Images, check_size, seconds

_FORMATS = ("PNG", "JPEG", "BMP", "GIF")
_VIEWERS_DURATION = Fraction(1, 10)
"""How long viewers show a frame that states no time."""


def read_picture(path: Path) -> Images:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            # A JPEG's further images are previews.
            count = getattr(image, "n_frames", 1) if image.format in ("PNG", "GIF") else 1
            check_size(image.size[::-1], count)
            # The base class's method reads only the header; PNG's own would decode the pixels.
            orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
            if image.format == "GIF":
                _check_gif_ends(path)
            images = _describe(path, image, count)
            return upright(from_inks(images) if image.mode == "CMYK" else images, orientation)
    except Image.DecompressionBombError as error:
        raise ArrayError(f"over the limit of {MAX_FRAME_PIXELS:,} pixels") from error


def _check_gif_ends(path: Path) -> None:
    """A GIF does not say how many frames it has, so Pillow takes those before a cut for all."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 512))
        if not file.read().rstrip(b"\0\r\n").endswith(b"\0;"):
            raise EOFError("it lacks the mark that ends a GIF")


def _describe(path: Path, image: Image.Image, count: int) -> Images:
    info, shape = dict(image.info), image.size[::-1]
    # An animation may begin with a still for viewers that cannot play it.
    indices = range(1 if info.get("default_image") and count > 1 else 0, count)
    mode = _mode(image)
    channels, dtype = Image.getmodebands(mode), np.dtype("u2" if mode == "I;16" else "u1")
    deep_colour = False
    if image.format == "PNG" and mode != "I;16":
        with path.open("rb") as file:
            bits, colour_type = file.read(26)[24:]
        if deep_colour := bits == 16:
            channels, dtype = 2 if colour_type == 4 else channels, np.dtype("u2")
    if deep_colour and count > 1:
        raise ArrayError("an animated PNG in colour must have 8 bits; save it as a TIFF")

    def decode() -> Iterator[NDArray]:
        if deep_colour:  # Pillow would cut it to 8 bits
            yield imagecodecs.png_decode(path.read_bytes())
            return
        with Image.open(path, formats=_FORMATS) as frames:
            for index in indices:
                frames.seek(index)
                yield np.asarray(frames if frames.mode == mode else frames.convert(mode))

    dpi = tuple(map(float, info.get("dpi", (0, 0))))
    return Images(
        shape,
        channels,
        dtype,
        len(indices),
        decode,
        durations=_durations(image, indices) if count > 1 else None,
        dpi=(dpi[1], dpi[0]) if min(dpi) > 0 else None,
        profile=info.get("icc_profile") or None,
    )


def _mode(image: Image.Image) -> str:
    """One that keeps all there is in the image."""
    if image.mode in ("I;16", "CMYK"):
        return image.mode
    if image.format == "GIF":  # most name a transparent colour only to mark what stays unchanged
        return "RGB" if np.asarray(image.convert("RGBA"))[..., 3].all() else "RGBA"
    colours = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return colours + "A" * image.has_transparency_data


def _durations(image: Image.Image, indices: range) -> list[Fraction]:
    durations = []
    for index in indices:
        image.seek(index)
        durations.append(seconds(image.info.get("duration", 0), 1000) or _VIEWERS_DURATION)
    return durations
