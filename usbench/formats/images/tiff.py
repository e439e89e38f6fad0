"""TIFF images and stacks."""

import math
import struct
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import PHOTOMETRIC, RESUNIT

from usbench.formats.arrays import ArrayError
from usbench.formats.images.appearance import from_inks, upright
from usbench.formats.images.frames import Images, check_size, seconds

_PER_INCH: dict[int, float] = {RESUNIT.INCH: 1.0, RESUNIT.CENTIMETER: 2.54}
_IMAGEJ_PER_INCH = {"inch": 1.0, "cm": 2.54, "mm": 25.4, "um": 25400.0, "micron": 25400.0}
_IMAGEJ_PER_SECOND = {"ms": 1000, "msec": 1000, "us": 1_000_000}
_IMAGEJ_TYPES = [(1, "uint8"), (1, "uint16"), (1, "float32"), (3, "uint8")]
_LARGEST_CLASSIC = 4_000_000_000


def read_tiff(path: Path) -> Images:
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        shape = page.imagelength, page.imagewidth
        check_size(shape, len(file.pages))
        _check_whole(file)
        notes = file.imagej_metadata or (file.shaped_metadata or [{}])[0]
        if sum(notes.get(axis, 1) > 1 for axis in ("frames", "slices", "channels")) > 1:
            raise ArrayError("it holds several loops; save each channel or slice as its own file")
        # ImageJ describes only the first image of a very large stack, and the rest follow it.
        stated = notes.get("images") or math.prod(notes.get("shape", page.shape)) // page.size
        unlisted = len(file.pages) == 1 and stated > 1 and page.is_contiguous
        count = stated if unlisted else sum(1 for _ in _pages(file))
        check_size(shape, count)
        convert, channels, dtype = _conversion(page)
        stored_type = np.dtype(page.dtype).newbyteorder(file.byteorder)
        tags = page.tags
        orientation, profile = tags.valueof("Orientation"), tags.valueof("InterColorProfile")
        per_inch = _IMAGEJ_PER_INCH.get(notes.get("unit", ""), 0)
        per_inch = per_inch or _PER_INCH.get(page.resolutionunit, 0)
        across, down = page.resolution if "XResolution" in tags else (0, 0)

    def decode() -> Iterator[NDArray]:
        with tifffile.TiffFile(path) as file:
            if unlisted:
                file.filehandle.seek(page.dataoffsets[0])
                for _ in range(count):
                    stored = file.filehandle.read_array(stored_type, page.size)
                    yield convert(stored.reshape(page.shape))
            else:
                yield from (convert(each.asarray()) for each in _pages(file))

    duration = _duration(notes)
    images = Images(
        shape,
        channels,
        dtype,
        count,
        decode,
        durations=[duration] * count if duration else None,
        dpi=(down * per_inch, across * per_inch) if down * across * per_inch > 0 else None,
        profile=profile,
    )
    is_cmyk = page.photometric == PHOTOMETRIC.SEPARATED
    return upright(from_inks(images) if is_cmyk else images, orientation)


def _pages(file: tifffile.TiffFile) -> Iterator[Any]:
    """Without previews, and without keeping them all."""
    first = file.pages.first
    for index in range(len(file.pages)):
        page: Any = file.pages.get(index, cache=False)
        if index and (page.keyframe.is_reduced or page.keyframe.is_mask):
            continue
        if (page.shape, page.dtype) != (first.shape, first.dtype):
            raise ArrayError("its pages differ in size or type; save each as its own file")
        yield page


def _check_whole(file: tifffile.TiffFile) -> None:
    """tifffile takes the pages before a cut for all that there are."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    if any(struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))):
        raise EOFError(f"it ends after page {len(file.pages)}")


def _conversion(page: Any) -> tuple[Any, int, np.dtype]:
    """What makes a page's array a frame, and that frame's channels and type."""
    kind, channels, stored = page.photometric, page.samplesperpixel, page.dtype
    decoded_as_rgb = kind == PHOTOMETRIC.YCBCR and page.compression in (6, 7)  # JPEG
    if kind not in (0, 1, 2, 3, 5) and not decoded_as_rgb:
        raise ArrayError("a TIFF must be grey, RGB, CMYK or palette", PHOTOMETRIC(kind).name)
    if stored.kind not in "buif":
        raise ArrayError("an image must hold real numbers", stored.name)
    if channels > (2 if kind in (0, 1) else 5 if kind == PHOTOMETRIC.SEPARATED else 4):
        raise ArrayError("it has more channels than its colours and transparency", f"{channels}")
    if kind == PHOTOMETRIC.PALETTE:
        palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        return lambda pixels: palette.take(pixels, axis=0), 3, palette.dtype
    top, planar = 2**page.bitspersample - 1, page.axes == "SYX"

    def convert(pixels: NDArray) -> NDArray:
        pixels = np.moveaxis(pixels, 0, -1) if planar else pixels
        if top < 255:
            pixels = pixels * np.uint8(255 // top)
        if kind == PHOTOMETRIC.MINISWHITE:
            grey = np.atleast_3d(pixels)[..., 0]
            grey[...] = max(top, 255) - grey if stored.kind in "bu" else -grey
        return pixels

    return convert, channels, np.dtype(np.uint8) if top < 255 else stored


def _duration(notes: dict[str, Any]) -> Fraction | None:
    if notes.get("finterval", 0) > 0:
        return seconds(notes["finterval"], _IMAGEJ_PER_SECOND.get(notes.get("tunit", ""), 1))
    return seconds(1 / notes["fps"]) if notes.get("fps", 0) > 0 else None


def write_tiff(file: BinaryIO, images: Images, frames: Iterable[NDArray]) -> None:
    """A stack is uncompressed, which ImageJ needs, and has the mean time between its frames."""
    shape = images.shape if images.channels == 1 else (*images.shape, images.channels)
    planes = (frame.reshape(shape) for frame in frames)
    large = images.count * math.prod(shape) * images.dtype.itemsize > _LARGEST_CLASSIC
    options: dict[str, Any] = {
        "photometric": "minisblack" if images.colours == 1 else "rgb",
        "planarconfig": "contig" if images.channels > 1 else None,
        "extrasamples": ["unassalpha"] * (images.channels - images.colours),
        "resolution": images.dpi and images.dpi[::-1],
        "iccprofile": images.profile,
        "bigtiff": large,
    }
    if images.count == 1:
        (plane,) = planes
        tifffile.imwrite(file, plane, compression="zlib", compressionargs={"level": 1}, **options)
        return
    notes: dict[str, Any] = {"axes": "TYXS"[: 1 + len(shape)]}
    if images.durations:
        interval = float(sum(images.durations) / images.count)
        notes |= {"finterval": interval, "fps": 1 / interval}
    if images.dpi:
        notes["unit"] = "inch"
    options["imagej"] = not large and (images.channels, images.dtype.name) in _IMAGEJ_TYPES
    tifffile.imwrite(
        file, planes, shape=(images.count, *shape), dtype=images.dtype, metadata=notes, **options
    )
