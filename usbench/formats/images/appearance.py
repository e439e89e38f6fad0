"""Making stored pixels look as a viewer shows them."""

import io
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from usbench.formats.images.frames import Images


def upright(images: Images, orientation: object) -> Images:
    """Turned and mirrored as an EXIF or TIFF `orientation`, from 1 to 8, says."""
    if orientation not in range(2, 9):
        return images
    transposed = orientation in (5, 6, 7, 8)
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1

    def turn(frame: NDArray) -> NDArray:
        return (frame.swapaxes(0, 1) if transposed else frame)[::down, ::across]

    turned = replace(images, decode=lambda: map(turn, images.decode()))
    if not transposed:
        return turned
    return replace(
        turned,
        shape=images.shape[::-1],
        dpi=images.dpi and images.dpi[::-1],
        pixel_aspect=images.pixel_aspect and 1 / images.pixel_aspect,
    )


def from_inks(images: Images) -> Images:
    """CMYK as RGB: through its profile to sRGB, if it has one."""

    def convert(frame: NDArray) -> NDArray:
        inks = (frame[..., :4] >> 8 * (frame.itemsize - 1)).astype(np.uint8)
        image = Image.frombytes("CMYK", inks.shape[1::-1], inks.tobytes())
        if not images.profile:
            return np.asarray(image.convert("RGB"))
        profiles = (
            ImageCms.getOpenProfile(io.BytesIO(images.profile)),
            ImageCms.createProfile("sRGB"),
        )
        return np.asarray(ImageCms.profileToProfile(image, *profiles, outputMode="RGB"))

    return replace(
        images,
        channels=3,
        dtype=np.dtype(np.uint8),
        profile=None,
        decode=lambda: map(convert, images.decode()),
    )
