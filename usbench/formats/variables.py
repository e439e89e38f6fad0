"""Named arrays in `.mat` and `.npz` files. Headers are read first, and nothing is unpickled."""

import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Header(NamedTuple):
    shape: tuple[int, ...]
    kind: str
    """A NumPy type's name or a MATLAB class."""

    @property
    def is_numeric(self) -> bool:
        return self.kind.startswith(("float", "int", "uint", "double", "single"))


Chooser = Callable[[dict[str, Header]], Sequence[str]]
"""Given every variable's header, names those to load, or raises."""


def npy_header(file: IO[bytes]) -> Header:
    npy = np.lib.format
    first = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
    return Header(shape, dtype.name)


def read_npz(path: Path, choose: Chooser) -> list[NDArray]:
    headers = {}
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith(".npy"):
                with archive.open(name) as member:
                    headers[name.removesuffix(".npy")] = npy_header(member)
    with np.load(path, allow_pickle=False) as arrays:
        return [arrays[name] for name in choose(headers)]


def read_mat(path: Path, choose: Chooser) -> list[NDArray]:
    import h5py
    from scipy.io import loadmat, whosmat

    if not h5py.is_hdf5(path):
        names = choose({name: Header(shape, kind) for name, shape, kind in whosmat(path)})
        arrays = loadmat(path, variable_names=names)
        return [arrays[name] for name in names]
    # MATLAB's -v7.3 files are HDF5, with the axes reversed.
    with h5py.File(path) as file:
        own = (name for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink))
        headers = {name: _hdf5_header(file[name]) for name in own if not name.startswith("#")}
        return [file[name][()].T for name in choose(headers)]


def _hdf5_header(stored: Any) -> Header:
    if not hasattr(stored, "dtype"):
        return Header((), "struct")
    if stored.external or stored.is_virtual:
        return Header((), "a link to another file")
    kind = "complex" if stored.dtype.names == ("real", "imag") else stored.dtype.name
    if stored.dtype.kind in "fiu":
        kind = np.bytes_(stored.attrs.get("MATLAB_class", kind)).decode()
    return Header(stored.shape[::-1], kind)
