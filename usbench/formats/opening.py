"""Telling what a file holds, and opening it.

    for path in find_files(folder).files:       # usbench.formats.folders
        if holds(path) == "image":
            frames = open_images(path).grey_frames()
        else:
            frames = open_rf(path).frames()     # usbench.formats.rf.recording

A file that cannot be used raises `ArrayError`, when it is opened or at the frame that is damaged.
"""

from pathlib import Path
from typing import Literal

from usbench.formats.arrays import decoding
from usbench.formats.images.frames import Images
from usbench.formats.rf.metaimage import MetaImage

DICOM = ".dcm"
PICTURES = (".png", ".apng", ".jpg", ".jpeg", ".bmp", ".gif")
TIFFS = (".tif", ".tiff")
VIDEOS = (".mp4", ".m4v", ".mov", ".avi")
IMAGE_SUFFIXES = (*PICTURES, *TIFFS, DICOM, *VIDEOS)
RF_SUFFIXES = (".npy", ".npz", ".mat", ".mha", ".mhd", ".rf")

_BARE_DICOM_STARTS = tuple(b"\x08\x00" + bytes([element, 0]) for element in (0, 5, 8, 0x16))
"""Old files have no preamble, and begin with one of these tags."""


def format_of(path: Path) -> str | None:
    """The suffix of a file's format, or None if it is not one of ours. DICOM may have any name."""
    suffix = path.suffix.lower()
    if suffix in (*IMAGE_SUFFIXES, *RF_SUFFIXES):
        return suffix
    try:
        with path.open("rb") as file:
            start = file.read(132)
    except PermissionError:
        return None if suffix[1:].isalpha() else DICOM  # so that opening it names the cause
    is_dicom = start[128:] == b"DICM" or (start.startswith(_BARE_DICOM_STARTS) and len(start) > 131)
    return DICOM if is_dicom or suffix == ".dicom" else None


def holds(path: Path) -> Literal["image", "rf"] | None:
    """The kind of frames in a file, or None if it has none that can be read."""
    suffix = format_of(path)
    if suffix == DICOM:
        from usbench.formats.images.dicom import is_image

        return "image" if is_image(path) else None
    return None if suffix is None else "rf" if suffix in RF_SUFFIXES else "image"


def parts(path: Path) -> list[Path]:
    """The files that hold a file's frames and header: itself, and a MetaImage's samples."""
    if path.suffix.lower() not in (".mha", ".mhd"):
        return [path]
    with decoding():
        return sorted({path, MetaImage(path).data_file})


def open_images(path: Path) -> Images:
    """Read the header of an image, a stack or a loop. Its frames are decoded as they are used."""
    # Each library is imported only for a file that needs it.
    suffix = format_of(path)
    if suffix == DICOM:
        from usbench.formats.images.dicom import read_dicom as read
    elif suffix in VIDEOS:
        from usbench.formats.images.video import read_video as read
    elif suffix in TIFFS:
        from usbench.formats.images.tiff import read_tiff as read
    else:
        from usbench.formats.images.pictures import read_picture as read
    with decoding():
        return read(path)
