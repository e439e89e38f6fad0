"""Reading scatterers from `.npz` files and from Field II's `.mat` files."""

import math
from functools import partial
from pathlib import Path

import numpy as np

from usbench.formats.variables import Header, read_mat, read_npz
from usbench.plumbing.errors import UsbenchError, some
from usbench.simulation.scatterers import MAX_SCATTERERS, Scatterers

# Ours, then those of Field II's examples.
_NAMES = (("positions", "amplitudes"), ("phantom_positions", "phantom_amplitudes"))
_NOT_NUMBERS = "{path}: {name} must be an array of real numbers, not {kind}."


def read_scatterers(path: Path) -> Scatterers:
    """Sizes and types are checked from the headers, before any array is loaded."""
    readers = {".npz": read_npz, ".mat": read_mat}
    if path.suffix.lower() not in readers:
        raise UsbenchError(f"{path}: scatterers must be in a .npz or a .mat file.")
    if not path.is_file():
        raise UsbenchError(f"{path}: there is no such file.")
    try:
        positions, amplitudes = readers[path.suffix.lower()](path, partial(_choose, path))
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


def _choose(path: Path, headers: dict[str, Header]) -> tuple[str, str]:
    names = next((pair for pair in _NAMES if headers.keys() >= set(pair)), None)
    if names is None:
        wanted = ", or ".join(" and ".join(pair) for pair in _NAMES)
        raise UsbenchError(f"{path} must hold {wanted}. It holds: {some(headers) or 'nothing'}.")
    for name, columns in zip(names, (3, 1), strict=True):
        shape, kind = headers[name]
        if not headers[name].is_numeric:
            raise UsbenchError(_NOT_NUMBERS.format(path=path, name=name, kind=kind))
        if math.prod(shape) > MAX_SCATTERERS * columns:
            raise UsbenchError(
                f"{path}: {name} has the shape {shape}, over the limit of {MAX_SCATTERERS:,} "
                "scatterers. Simulate them in parts and add the frames."
            )
    return names
