"""Reading scatterers from `.npz` files and from Field II's `.mat` files."""

import math
import zipfile
from collections.abc import Collection
from pathlib import Path

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from usbench.errors import UsbenchError, some
from usbench.simulation.scatterers import Scatterers

MAX_SCATTERERS = 20_000_000

# Ours, then those of Field II's examples.
_NAMES = (("positions", "amplitudes"), ("phantom_positions", "phantom_amplitudes"))
_NOT_NUMBERS = "{path}: {name} must be an array of real numbers, not {kind}."


def read_scatterers(path: Path) -> Scatterers:
    """Sizes and types are checked from the headers, before any array is loaded."""
    readers = {".npz": _read_npz, ".mat": _read_mat}
    if path.suffix.lower() not in readers:
        raise UsbenchError(f"{path}: scatterers must be in a .npz or a .mat file.")
    if not path.is_file():
        raise UsbenchError(f"{path}: there is no such file.")
    try:
        positions, amplitudes = readers[path.suffix.lower()](path)
    except UsbenchError:
        raise
    # The parsers raise a dozen kinds of error on damaged files.
    except Exception as error:
        raise UsbenchError(
            f"{path} cannot be read as a {path.suffix} file ({error}). Save it again."
        ) from error
    for name, array in (("positions", positions), ("amplitudes", amplitudes)):
        if array.dtype.kind not in "fiu":
            raise UsbenchError(_NOT_NUMBERS.format(path=path, name=name, kind=array.dtype))
    # MATLAB has no vectors, only single rows and columns.
    if amplitudes.size == max(amplitudes.shape, default=1) or not amplitudes.size:
        amplitudes = amplitudes.ravel()
    try:
        return Scatterers(
            np.ascontiguousarray(np.atleast_2d(positions), np.float64),
            np.ascontiguousarray(amplitudes, np.float64),
        )
    except ValueError as error:
        raise UsbenchError(f"{path}: {error}.") from error


def _read_npz(path: Path) -> list[NDArray]:
    with zipfile.ZipFile(path) as archive:
        names = _find_names(path, [name.removesuffix(".npy") for name in archive.namelist()])
        for name in names:
            with archive.open(f"{name}.npy") as member:
                old = npy.read_magic(member) == (1, 0)
                read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
                shape, _, dtype = read_header(member)
            _check_header(path, name, shape, dtype.name)
    with np.load(path, allow_pickle=False) as arrays:
        return [arrays[name] for name in names]


def _read_mat(path: Path) -> list[NDArray]:
    import h5py
    from scipy.io import loadmat, whosmat

    # MATLAB's -v7.3 files are HDF5, with the axes reversed.
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            names = _find_names(path, list(file))
            for name in names:
                _check_header(path, name, file[name].shape, file[name].dtype.name)
            return [file[name][()].T for name in names]
    headers = {name: (shape, kind) for name, shape, kind in whosmat(path)}
    names = _find_names(path, headers)
    for name in names:
        _check_header(path, name, *headers[name])
    arrays = loadmat(path, variable_names=names)
    return [arrays[name] for name in names]


def _find_names(path: Path, present: Collection[str]) -> tuple[str, str]:
    for names in _NAMES:
        if all(name in present for name in names):
            return names
    wanted = ", or ".join(" and ".join(names) for names in _NAMES)
    raise UsbenchError(f"{path} must hold {wanted}. It holds: {some(present) or 'nothing'}.")


def _check_header(path: Path, name: str, shape: tuple[int, ...], kind: str) -> None:
    if not kind.startswith(("float", "int", "uint", "double", "single")):
        raise UsbenchError(_NOT_NUMBERS.format(path=path, name=name, kind=kind))
    if math.prod(shape) > MAX_SCATTERERS * (3 if name.endswith("positions") else 1):
        raise UsbenchError(
            f"{path}: {name} has the shape {shape}, over the limit of {MAX_SCATTERERS:,} "
            "scatterers. Simulate them in parts and add the frames."
        )
