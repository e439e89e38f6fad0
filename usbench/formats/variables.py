"""Named arrays in NumPy's and MATLAB's files. Headers are read first, and nothing is unpickled."""

import shutil
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np
from numpy.typing import NDArray

from usbench.formats.container import Container, Header
from usbench.formats.matlab import MatFile

Chooser = Callable[[dict[str, Header]], Sequence[str]]
"""Given every variable's header, names those to load, or raises."""


def npy_header(file: IO[bytes]) -> Header:
    npy = np.lib.format
    first = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
    return Header(shape, dtype.name)


def read_npz(path: Path, choose: Chooser) -> list[NDArray]:
    file = NpzFile(path)
    return [file.load(name) for name in choose(file.headers)]


def add_to_npz(archive: zipfile.ZipFile, arrays: Mapping[str, NDArray]) -> None:
    """`np.savez` cannot add to an archive, or take an array called `file`."""
    for name, array in arrays.items():
        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            np.save(member, array)


def read_mat(path: Path, choose: Chooser) -> list[NDArray]:
    """`choose` is offered the top-level variables."""
    file = open_mat(path)
    variables = {name: header for name, header in file.headers.items() if not {*name} & {*".{"}}
    return [file.load(name) for name in choose(variables)]


def open_mat(path: Path) -> Container:
    """A MATLAB file of any version."""
    import h5py

    from usbench.formats.matlab_hdf5 import Hdf5MatFile

    with path.open("rb") as file:
        start = file.read(4)
    if h5py.is_hdf5(path):
        return Hdf5MatFile(path)
    # Later versions start with text.
    return Mat4File(path) if 0 in start else MatFile(path)


class NpyFile(Container):
    """Its one array is called `rf`."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self.path, self.headers = path, {"rf": npy_header(file)}

    def load(self, name: str) -> NDArray:
        return np.load(self.path, allow_pickle=False)

    def save(self, file: BinaryIO, changed: Mapping[str, NDArray]) -> None:
        np.save(file, changed["rf"])


class NpzFile(Container):
    def __init__(self, path: Path) -> None:
        self.path, self.headers = path, {}
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                if name.endswith(".npy"):
                    with archive.open(name) as member:
                        self.headers[name.removesuffix(".npy")] = npy_header(member)

    def load(self, name: str) -> NDArray:
        with np.load(self.path, allow_pickle=False) as arrays:
            return arrays[name]

    def save(self, file: BinaryIO, changed: Mapping[str, NDArray]) -> None:
        with zipfile.ZipFile(self.path) as source, zipfile.ZipFile(file, "w") as copy:
            add_to_npz(copy, changed)
            for entry in source.infolist():
                if entry.filename.removesuffix(".npy") not in changed:
                    with source.open(entry) as old, copy.open(entry, "w", force_zip64=True) as new:
                        shutil.copyfileobj(old, new)


class Mat4File(Container):
    """Holds only matrices and text, which SciPy writes back whole."""

    def __init__(self, path: Path) -> None:
        from scipy.io import whosmat

        self.path = path
        self.headers = {name: Header(shape, kind) for name, shape, kind in whosmat(path)}

    def load(self, name: str) -> NDArray:
        from scipy.io import loadmat

        return loadmat(self.path, variable_names=[name])[name]

    def save(self, file: BinaryIO, changed: Mapping[str, NDArray]) -> None:
        from scipy.io import loadmat, savemat

        savemat(file, {**loadmat(self.path), **changed}, format="4")
