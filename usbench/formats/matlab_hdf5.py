"""MATLAB's -v7.3 files, which are HDF5 with the axes reversed."""

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np
from numpy.typing import NDArray

from usbench.formats.container import Container, Header, field_name
from usbench.formats.matlab import MAX_ARRAYS


class Hdf5MatFile(Container):
    def __init__(self, path: Path) -> None:
        self.path, self.headers = path, {}
        self._places: dict[str, str] = {}
        self._referrers: dict[str, tuple[str, tuple[int, ...]]] = {}
        """For an array in a cell or a struct array, the list that points to it, and where."""
        with h5py.File(path) as file:
            for name in _own(file):
                self._index(name, file[name])

    def _index(self, name: str, stored: Any) -> None:
        if len(self.headers) >= MAX_ARRAYS:
            raise ValueError(f"over the limit of {MAX_ARRAYS:,} arrays")
        self.headers[name] = _header(stored)
        self._places[name] = stored.name
        if self.headers[name].kind == "cell":
            for index, place in enumerate(np.ndindex(stored.shape)):
                self._follow(f"{name}{{{index + 1}}}", stored, place)
        elif isinstance(stored, h5py.Group) and self.headers[name].kind == "struct":
            for field in _own(stored):
                member = stored[field]
                if _header(member).kind == "references":
                    for index, place in enumerate(np.ndindex(member.shape)):
                        self._follow(field_name(name, field, index, member.size), member, place)
                else:
                    self._index(f"{name}.{field}", member)

    def _follow(self, name: str, references: Any, place: tuple[int, ...]) -> None:
        self._referrers[name] = references.name, place
        self._index(name, references.file[references[place]])

    def load(self, name: str) -> NDArray:
        with h5py.File(self.path) as file:
            values = np.asarray(file[self._places[name]][()])
        if values.dtype.names:
            values = values["real"] + values["imag"] * np.complex64(1j)
        return values.T

    def save(self, file: BinaryIO, changed: Mapping[str, NDArray]) -> None:
        with self.path.open("rb") as source:
            shutil.copyfileobj(source, file)
        file.flush()
        with h5py.File(file.name, "r+", locking=False) as copy:
            for name, array in changed.items():
                place, attributes = self._places.get(name, name), {}
                if place in copy:
                    attributes = dict(copy[place].attrs)
                    del copy[place]
                values, real = np.atleast_2d(array).T.copy(), array.real.dtype
                if np.iscomplexobj(values):
                    values = values.view([("real", real), ("imag", real)])
                copy[place] = values
                kind = "single" if real == np.float32 else "double"
                copy[place].attrs.update(attributes | {"MATLAB_class": np.bytes_(kind)})
                if name in self._referrers:
                    references, index = self._referrers[name]
                    copy[references][index] = copy[place].ref


def _own(group: Any) -> Iterator[str]:
    """Without MATLAB's bookkeeping, or links that could lead to another file."""
    for name in group:
        if not name.startswith("#") and isinstance(group.get(name, getlink=True), h5py.HardLink):
            yield name


def _header(stored: Any) -> Header:
    kind = np.bytes_(stored.attrs.get("MATLAB_class", "")).decode()
    if "MATLAB_object_decode" in stored.attrs:
        return Header((), f"{kind} object")
    if not isinstance(stored, h5py.Dataset):
        return Header((), "sparse" if "MATLAB_sparse" in stored.attrs else "struct")
    if stored.external or stored.is_virtual:
        return Header((), "a link to another file")
    if "MATLAB_empty" in stored.attrs:
        return Header((0, 0), "empty")
    if stored.dtype.names == ("real", "imag"):
        kind = f"complex {kind}"
    elif h5py.check_ref_dtype(stored.dtype):
        kind = kind or "references"
    elif stored.dtype.kind not in "fiu":
        kind = ""
    return Header(stored.shape[::-1], kind or stored.dtype.name)
