"""Reading an array from a user's file, never by unpickling, and never before its shape is known."""

import errno
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from usbench.formats.variables import Header, npy_header, read_mat

ShapeCheck = Callable[[tuple[int, ...]], object]

DAMAGED = "truncated, damaged or not the format that its extension says"
NOT_REAL = "the values are not real numbers"
PICTURE_SUFFIXES = (".png", ".tif", ".tiff")
SUFFIXES = (".npy", *PICTURE_SUFFIXES, ".mat")
"""Those that a prediction may have."""
_NO_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)


class ArrayError(Exception):
    """What is wrong with one array. Files with the same `cause` are reported together."""

    def __init__(self, cause: str, detail: str = "") -> None:
        super().__init__(f"{cause} ({detail})" if detail else cause)
        self.cause, self.detail = cause, detail


def read_array(path: Path, check_shape: ShapeCheck) -> NDArray:
    """The file's array, as stored. `check_shape` gets the declared shape first, and may raise."""
    with decoding():
        return _READERS[path.suffix.lower()](path, check_shape)


@contextmanager
def decoding() -> Iterator[None]:
    """Turn whatever a decoder raises into an `ArrayError`."""
    try:
        yield
    except ArrayError:
        raise
    except PermissionError as error:
        raise ArrayError("you may not read it") from error
    except MemoryError as error:
        raise ArrayError("too large for this machine's memory") from error
    # Each decoder has error types of its own, and a damaged file can provoke any of them.
    except Exception as error:
        if getattr(error, "errno", None) in _NO_ROOM:  # while copying a file, which is not at fault
            raise
        raise ArrayError(DAMAGED, str(error)[:100]) from error


def encode_png(pixels: NDArray) -> bytes:
    # On speckle, run-length coding is both smaller and faster than zlib's default search.
    strategy = imagecodecs.PNG.STRATEGY.RLE
    return bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels), level=1, strategy=strategy))


def _read_npy(path: Path, check_shape: ShapeCheck) -> NDArray:
    with path.open("rb") as file:
        header = npy_header(file)
        if header.kind == "object":
            raise ArrayError("an object array, which is never unpickled; save plain numbers")
        if not header.is_numeric:
            raise ArrayError(NOT_REAL, header.kind)
        check_shape(header.shape)
        file.seek(0)
        return np.load(file, allow_pickle=False)


def _check_upright(orientation: object) -> None:
    """Viewers follow the tag and most libraries do not, so either might be what was meant."""
    if orientation in range(2, 9):
        raise ArrayError("an orientation tag turns the image; save it upright")


def _read_png(path: Path, check_shape: ShapeCheck) -> NDArray:
    with path.open("rb") as file:
        header = file.read(24)
        if not imagecodecs.png_check(header):
            raise ValueError("no PNG signature")
        check_shape(struct.unpack(">II", header[16:])[::-1])
        # The base class's method reads only the header, where PNG's own would decode the pixels.
        _check_upright(Image.Image.getexif(Image.open(file)).get(ExifTags.Base.Orientation, 1))
        file.seek(0)
        # Pillow would cut 16-bit colour to 8 bits.
        return imagecodecs.png_decode(file.read())


def _read_tiff(path: Path, check_shape: ShapeCheck) -> NDArray:
    import tifffile

    kinds = tifffile.PHOTOMETRIC
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        if len(file.series) != 1:
            raise ArrayError("a TIFF file must hold one image", f"{len(file.series)} images")
        check_shape(file.series[0].shape)
        _check_upright(page.tags.valueof("Orientation", 1))
        pixels = file.asarray()
        if file.series[0].axes == "SYX":
            pixels = np.moveaxis(pixels, 0, -1)
        if page.photometric == kinds.PALETTE and page.colormap is not None:
            return (page.colormap.T[pixels] >> 8).astype(np.uint8)
        if pixels.dtype.kind == "u" and page.bitspersample not in (8, 16):
            raise ArrayError("an integer TIFF must have 8 or 16 bits", f"{page.bitspersample}")
        if page.photometric == kinds.MINISWHITE and pixels.dtype.kind == "u":
            return ~pixels
        decoded_as_rgb = page.photometric == kinds.YCBCR and page.compression == 7  # JPEG
        if page.photometric not in (kinds.MINISBLACK, kinds.RGB) and not decoded_as_rgb:
            raise ArrayError("a TIFF must be grey, RGB or palette", kinds(page.photometric).name)
        return pixels


def _read_mat(path: Path, check_shape: ShapeCheck) -> NDArray:
    def only_array(headers: dict[str, Header]) -> list[str]:
        if len(headers) != 1 or not all(header.is_numeric for header in headers.values()):
            held = ", ".join(f"{name}: {header.kind}" for name, header in headers.items())
            cause = "a MATLAB file must hold one numeric array, of real numbers, and nothing else"
            raise ArrayError(cause, held or "nothing")
        check_shape(next(iter(headers.values())).shape)
        return list(headers)

    return read_mat(path, only_array)[0]


_READERS = {
    ".npy": _read_npy,
    ".png": _read_png,
    ".tif": _read_tiff,
    ".tiff": _read_tiff,
    ".mat": _read_mat,
}
