"""Writing frames as they come, in any format that can hold them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from usbench.formats.arrays import ArrayError
from usbench.formats.images.frames import Images
from usbench.formats.opening import DICOM, TIFFS, VIDEOS
from usbench.ultrasound.geometry import Shape

_PNGS = (".png", ".apng")
_STILLS = (".jpg", ".jpeg", ".bmp")
_LARGEST_SIDES = {".jpg": 65_500, ".jpeg": 65_500, ".gif": 65_535, DICOM: 65_535}
_LARGEST_SIDES |= dict.fromkeys(VIDEOS, 16_000)


def resized(images: Images, shape: Shape, how: str) -> Images:
    """What is true of `images` once their frames have `shape`. `how` goes into a DICOM header."""
    down, across = (new / old for new, old in zip(shape, images.shape, strict=True))
    dpi = images.dpi and (images.dpi[0] * down, images.dpi[1] * across)
    if images.dicom is None:
        return replace(images, shape=shape, dpi=dpi)
    from usbench.formats.images.dicom_writing import derived_header

    return replace(images, shape=shape, dicom=derived_header(images.dicom, shape, how))


def write_images(file: BinaryIO, suffix: str, images: Images, frames: Iterable[NDArray]) -> None:
    """Write the `frames` that `images` describes. A format that would lose any is refused first."""
    _check_holds(suffix, images)
    if images.channels > images.colours and suffix not in (*_PNGS, *TIFFS):
        images, frames = replace(images, channels=images.colours), _opaque(frames, suffix)
    # Each library is imported only for a file that needs it.
    if suffix == DICOM:
        from usbench.formats.images.dicom_writing import write_dicom

        write_dicom(file, images, frames)
    elif suffix in VIDEOS:
        from usbench.formats.images.video import write_video

        write_video(file, suffix, images, frames)
    elif suffix in TIFFS:
        from usbench.formats.images.tiff import write_tiff

        write_tiff(file, images, frames)
    else:
        from usbench.formats.images.picture_writing import write_gif, write_png, write_still

        if suffix in _STILLS:
            write_still(file, "bmp" if suffix == ".bmp" else "jpeg", images, frames)
        else:
            (write_png if suffix in _PNGS else write_gif)(file, images, frames)


def _check_holds(suffix: str, images: Images) -> None:
    advice = "name a .tif as --out"
    if suffix == DICOM and images.dicom is None:
        raise ArrayError(f"only DICOM can be written as DICOM; {advice}")
    if suffix in _STILLS and images.count > 1:
        raise ArrayError(f"{suffix} cannot hold its {images.count} frames; {advice}")
    # Video holds 10 bits. Other files' 16 would lose some, and often come out black.
    video_to_video = suffix in VIDEOS and images.pixel_aspect is not None
    depths = ("uint8", "uint16") if suffix in _PNGS or video_to_video else ("uint8",)
    if images.dtype.name not in depths and suffix not in (DICOM, *TIFFS):
        values = "16 bits" if images.dtype.name == "uint16" else f"{images.dtype.name} values"
        raise ArrayError(f"{suffix} cannot hold its {values}; {advice}")
    if max(images.shape) > _LARGEST_SIDES.get(suffix, 2**31):
        raise ArrayError("{} cannot hold {} × {} pixels; {}".format(suffix, *images.shape, advice))


def _opaque(frames: Iterable[NDArray], suffix: str) -> Iterator[NDArray]:
    for frame in frames:
        if frame[..., -1].min() < np.iinfo(frame.dtype).max:
            raise ArrayError(f"{suffix} cannot hold its transparency; name a .png or .tif as --out")
        yield frame[..., :-1]
