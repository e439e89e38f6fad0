"""Reading an array from a user's file, never by unpickling, and never before its shape is known."""

import struct
from collections.abc import Callable
from pathlib import Path

import imagecodecs
import numpy as np
from numpy.typing import NDArray

ShapeCheck = Callable[[tuple[int, ...]], object]

PICTURE_SUFFIXES = (".png", ".tif", ".tiff")


class ArrayError(Exception):
    """What is wrong with one array. Files with the same `cause` are reported together."""

    def __init__(self, cause: str, detail: str = "") -> None:
        super().__init__(f"{cause} ({detail})" if detail else cause)
        self.cause, self.detail = cause, detail


def read_array(path: Path, check_shape: ShapeCheck) -> NDArray:
    """The file's array, as stored. `check_shape` gets the declared shape first, and may raise."""
    try:
        return _READERS[path.suffix.lower()](path, check_shape)
    except ArrayError:
        raise
    # Each decoder has error types of its own, and a damaged file can provoke any of them.
    except Exception as error:
        cause = "truncated, damaged or not the format that its extension says"
        raise ArrayError(cause, str(error)[:100]) from error


def _read_npy(path: Path, check_shape: ShapeCheck) -> NDArray:
    npy = np.lib.format
    with path.open("rb") as file:
        first = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
        if dtype.hasobject:
            raise ArrayError("an object array, which is never unpickled; save plain numbers")
        check_numeric(dtype)
        check_shape(shape)
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)


def _read_png(path: Path, check_shape: ShapeCheck) -> NDArray:
    with path.open("rb") as file:
        header = file.read(24)
        if not imagecodecs.png_check(header):
            raise ValueError("no PNG signature")
        check_shape(struct.unpack(">II", header[16:])[::-1])
        # Pillow would cut 16-bit colour to 8 bits.
        return imagecodecs.png_decode(header + file.read())


def _read_tiff(path: Path, check_shape: ShapeCheck) -> NDArray:
    import tifffile

    kinds = tifffile.PHOTOMETRIC
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        if len(file.series) != 1:
            raise ArrayError("a TIFF file must hold one image", f"{len(file.series)} images")
        check_shape(file.series[0].shape)
        if page.tags.valueof("Orientation", 1) != 1:
            raise ArrayError("a TIFF orientation tag turns the image; save it upright")
        pixels = file.asarray()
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
    import scipy.io

    with path.open("rb") as file:
        if scipy.io.matlab.matfile_version(file)[0] == 2:
            return _read_hdf5_mat(path, check_shape)
        variables = {name: (shape, kind) for name, shape, kind in scipy.io.whosmat(file)}
        name = _only_array({name: kind for name, (_, kind) in variables.items()})
        check_shape(variables[name][0])
        return scipy.io.loadmat(file, variable_names=[name])[name]


def _read_hdf5_mat(path: Path, check_shape: ShapeCheck) -> NDArray:
    import h5py

    with h5py.File(path) as file:
        kinds = {
            name: np.bytes_(file[name].attrs.get("MATLAB_class", b"unknown")).decode()
            for name in file
            if not name.startswith("#") and isinstance(file.get(name, getlink=True), h5py.HardLink)
        }
        stored = file[_only_array(kinds)]
        if stored.external or stored.is_virtual:
            raise ArrayError("the array's data is in another file")
        if stored.dtype.names == ("real", "imag"):
            check_numeric(np.dtype(complex))
        check_numeric(stored.dtype)
        # MATLAB stores columns first.
        check_shape(stored.shape[::-1])
        return stored[()].T


def _only_array(kinds: dict[str, str]) -> str:
    numeric = all(kind.startswith(("double", "single", "int", "uint")) for kind in kinds.values())
    if len(kinds) != 1 or not numeric:
        held = ", ".join(f"{name}: {kind}" for name, kind in kinds.items()) or "nothing"
        raise ArrayError("a MATLAB file must hold one numeric array and nothing else", held)
    return next(iter(kinds))


def check_numeric(dtype: np.dtype) -> None:
    if dtype.kind not in "fiu":
        raise ArrayError("the values are not real numbers", dtype.name)


_READERS = {
    ".npy": _read_npy,
    ".png": _read_png,
    ".tif": _read_tiff,
    ".tiff": _read_tiff,
    ".mat": _read_mat,
}
SUFFIXES = tuple(_READERS)
