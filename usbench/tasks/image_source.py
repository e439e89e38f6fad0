"""Finding a manifest's images in a folder or zip file, however it was wrapped."""

import hashlib
import io
import os
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from usbench.plumbing.errors import UsbenchError, some
from usbench.plumbing.parallel import parallel_map
from usbench.plumbing.progress import progress
from usbench.tasks.targets import Target

MAX_IMAGE_BYTES = 32 << 20
"""Ten times the largest listed image, uncompressed. An archive member is never read past it."""

_UNREADABLE = (
    OSError,
    EOFError,
    SyntaxError,
    ValueError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
    Image.DecompressionBombError,
)


@dataclass(frozen=True)
class ListedImage:
    """A line of a manifest."""

    target: Target
    file: str
    pixel_hash: str
    split: str
    lite: bool


def pixel_hash(grey: NDArray) -> str:
    """Of the 8-bit grey pixels, row by row, so that it ignores how the file was saved."""
    return hashlib.sha256(grey.tobytes()).hexdigest()[:32]


class Source:
    """Nothing is extracted, so no archive member can land outside a folder."""

    def __init__(self, label: str, files: Sequence[str], read: Callable[[str], bytes]) -> None:
        self._label, self._read = label, read
        self._by_name = defaultdict(list)
        for file in files:
            self._by_name[_parts(file)[-1]].append(file)

    def contents(self, name: str) -> Iterator[bytes]:
        """Of each file with that name, at any depth and in any letter case, that can be read."""
        for file in self._by_name.get(name.lower(), ()):
            with suppress(*_UNREADABLE):
                yield self._read(file)

    def verify(self, images: Sequence[ListedImage]) -> None:
        """Raise one error that names every image that is missing or altered."""
        faults = defaultdict(list)
        found = parallel_map(self._fault, images)
        checked = progress(found, "Checking images", len(images), "image")
        for image, fault in zip(images, checked, strict=True):
            if fault:
                faults[fault].append(image.file)
        if len(faults.get("missing", ())) == len(images):
            zips = [
                f for name, files in self._by_name.items() for f in files if name[-4:] == ".zip"
            ]
            hint = f" If they are in {zips[0]}, give that file as --source." if zips else ""
            raise UsbenchError(
                f"{self._label} holds none of the images, such as {images[0].file}.{hint}"
            )
        if faults:
            lines = (
                f"\n  {len(files)} {fault}: {some(files, 20)}" for fault, files in faults.items()
            )
            raise UsbenchError(f"{self._label} differs from the published dataset:{''.join(lines)}")

    def grey(self, image: ListedImage) -> NDArray:
        pixels = self._find(image)
        if isinstance(pixels, str):
            raise UsbenchError(f"{image.file} in {self._label} is now {pixels}.")
        return pixels

    def _fault(self, image: ListedImage) -> str | None:
        pixels = self._find(image)
        return pixels if isinstance(pixels, str) else None

    def _find(self, image: ListedImage) -> NDArray | str:
        """The pixels, or what is wrong. Any file of the right name and pixels will do."""
        expected = _parts(image.file)
        fault = "missing"
        for file in self._by_name.get(expected[-1], ()):
            try:
                with Image.open(io.BytesIO(self._read(file))) as picture:
                    if picture.size == image.target.shape[::-1]:
                        pixels = np.asarray(picture.convert("L"))
                        if pixel_hash(pixels) == image.pixel_hash:
                            return pixels
                problem = "altered"
            except _UNREADABLE:
                problem = "unreadable"
            # A namesake elsewhere, like a low-quality partner, is not an altered copy.
            if set(expected) <= set(_parts(file)):
                fault = problem
        return fault


@contextmanager
def open_source(path: Path, label: str | None = None) -> Iterator[Source]:
    label = label or str(path)
    if path.is_dir():
        files = [
            str(Path(folder, name))
            for folder, _, names in os.walk(path.absolute(), followlinks=True)
            for name in names
        ]
        yield Source(label, files, _read_file)
        return
    try:
        archive = zipfile.ZipFile(path)
    except FileNotFoundError as error:
        raise UsbenchError(f"{label} does not exist.") from error
    except zipfile.BadZipFile as error:
        raise UsbenchError(f"{label} is not a folder or a whole zip file.") from error

    def read_member(name: str) -> bytes:
        with archive.open(name) as member:
            return member.read(MAX_IMAGE_BYTES)

    with archive:
        yield Source(label, [name for name in archive.namelist() if _parts(name)], read_member)


def _read_file(name: str) -> bytes:
    with Path(name).open("rb") as file:
        return file.read(MAX_IMAGE_BYTES)


def _parts(file: str) -> tuple[str, ...]:
    return PurePosixPath(file.replace("\\", "/").lower()).parts
