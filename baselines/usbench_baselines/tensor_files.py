"""Safetensors files with a typed header. Weights and checkpoints are both such files."""

import json
import os
import zlib
from collections.abc import Mapping
from pathlib import Path

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import atomic_write

FORMAT_VERSION = 1


def write_tensors(path: Path, header: object, tensors: Mapping[str, NDArray]) -> None:
    packed = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    described = {"format_version": FORMAT_VERSION, "header": header, "crc32": _checksum(packed)}
    metadata = {"usbench": msgspec.json.encode(described).decode()}
    with atomic_write(path) as file:
        file.write(safetensors.numpy.save(packed, metadata))
        # Hours of work should outlast a power cut too.
        file.flush()
        os.fsync(file.fileno())


def read_tensors[H](path: Path, kind: type[H], what: str) -> tuple[H, dict[str, NDArray]]:
    if not path.is_file():
        raise UsbenchError(f"{path} is not a file.")
    try:
        with safetensors.safe_open(path, "np") as file:
            described = json.loads((file.metadata() or {})["usbench"])
            if described["format_version"] > FORMAT_VERSION:
                raise UsbenchError(f"{path} was written by a newer usbench. Upgrade to read it.")
            header = msgspec.convert(described["header"], kind)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if _checksum(tensors) != described["crc32"]:
            raise ValueError("its checksum is wrong")
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise UsbenchError(
            f"{path} is damaged, or is not {what} of this method from usbench train-baseline "
            f"({error})."
        ) from error
    return header, tensors


def check_replaceable(path: Path) -> None:
    """Other libraries use the same file names. Even a damaged file of ours opens with our key."""
    with path.open("rb") as file:
        if b'"usbench":' not in file.read(64):
            raise UsbenchError(
                f"{path} was not written by usbench, which will not replace it. "
                "Move it, or choose another --out."
            )


def _checksum(tensors: Mapping[str, NDArray]) -> int:
    total = 0
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].tobytes(), total)
    return total
