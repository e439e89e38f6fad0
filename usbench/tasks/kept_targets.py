"""Targets that `add-task` copied into the data folder, so that their source is not needed."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from usbench.formats.arrays import ArrayError, encode_png, read_array
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import atomic_write
from usbench.signals import Signal
from usbench.tasks.public_images import central_crop
from usbench.tasks.targets import LITE_SUFFIX, Details, Pair, Reader, RowKey, Target, Targets
from usbench.ultrasound.geometry import Shape

Digest = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{32}\Z")]


class Kept(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    group: str
    split: str
    shape: Shape
    digest: Digest
    lite: Shape | None = None
    """The shape of its centre in `lite`, if it is there."""


def digest_of(array: NDArray) -> str:
    return hashlib.sha256(str(array.shape).encode() + array.tobytes()).hexdigest()[:32]


def kept_path(folder: Path, signal: Signal, digest: str) -> Path:
    return folder / f"{digest}.{signal.formats[0]}"


def keep(folder: Path, signal: Signal, array: NDArray) -> str:
    """Write a target into `folder`, named by its digest, which is returned."""
    digest = digest_of(array)
    with atomic_write(kept_path(folder, signal, digest)) as file:
        if signal is Signal.IMAGE:
            file.write(encode_png(array))
        else:
            np.save(file, array)
    return digest


@dataclass(frozen=True)
class KeptTargets(Targets):
    generated = True

    folder: Path
    signal: Signal
    kept: Sequence[Kept]

    def listing(self, split: str) -> list[Target]:
        if split == "lite":
            return [Target(k.name + LITE_SUFFIX, k.group, k.lite) for k in self.kept if k.lite]
        return [Target(k.name, k.group, k.shape) for k in self.kept if k.split == split]

    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self.kept)).hexdigest()

    def open(
        self, wanted: Sequence[Target], source: str | Path | None, scratch: Path
    ) -> AbstractContextManager[Reader]:
        return nullcontext(lambda target: (central_crop(self.whole(target), target.shape), {}))

    def whole(self, target: Target) -> NDArray:
        digest = self._digests[target.origin]
        path = kept_path(self.folder, self.signal, digest)
        with suppress(ArrayError):
            if digest_of(array := read_array(path, lambda shape: None)) == digest:
                return array
        raise UsbenchError(f"{path} is damaged or missing. Remove the task, and add it again.")

    def fault(self, key: RowKey, pair: Pair, details: Details) -> str | None:
        return None  # `whole` checks what is built here, and nothing else is accepted

    def split_fault(self, split: str, pairs: Iterable[Pair]) -> str | None:
        return "a task of your own is built only from its copy here, so leave out --from"

    @cached_property
    def _digests(self) -> dict[str, str]:
        return {kept.name: kept.digest for kept in self.kept}
