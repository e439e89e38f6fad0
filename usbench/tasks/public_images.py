"""Targets that are other people's published images, pinned by a committed manifest."""

import csv
import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from numpy.typing import NDArray

from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.fetch import is_url, retrieve
from usbench.plumbing.files import sha256_of
from usbench.tasks.image_source import ListedImage, open_source
from usbench.tasks.targets import (
    LITE_SUFFIX,
    Details,
    Pair,
    Reader,
    RowKey,
    SourceError,
    Target,
    Targets,
)

MANIFESTS = Path(__file__).with_name("manifests")
LITE_SIDE = 240


def pixels_digest(pairs: Iterable[Pair]) -> str:
    """Of every input and target of a split: target by target, conditions as they are declared."""
    digest = hashlib.sha256()
    for pair in pairs:
        for array in pair:
            digest.update(f"{array.dtype.name} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()[:32]


def central_crop(image: NDArray, shape: tuple[int, int]) -> NDArray:
    top, left = (image.shape[0] - shape[0]) // 2, (image.shape[1] - shape[1]) // 2
    return image[top : top + shape[0], left : left + shape[1]]


@dataclass(frozen=True)
class PublicImages(Targets):
    manifest: Path
    archive: str
    """The name of the zip file that its authors publish."""
    urls: tuple[str, ...]
    """Addresses of that file, tried in turn."""
    pages: tuple[str, ...]
    """Where a person can get it with a browser."""
    split_digests: Mapping[str, str] = field(default_factory=dict)
    """The `pixels_digest` of each split. Rows hold only crops, which no pixel hash can check."""
    shareable: bool = False

    @cached_property
    def images(self) -> dict[str, ListedImage]:
        with self.manifest.open(encoding="utf-8", newline="") as file:
            return {
                line["name"]: ListedImage(
                    Target(
                        line["name"],
                        line["group"],
                        (int(line["height"]), int(line["width"])),
                        line["subset"],
                    ),
                    line["file"],
                    line["pixel_hash"],
                    line["split"],
                    line["lite"] == "1",
                )
                for line in csv.DictReader(file)
            }

    def listing(self, split: str) -> list[Target]:
        if split == "lite":
            return [
                replace(image.target, name=name + LITE_SUFFIX, shape=(LITE_SIDE, LITE_SIDE))
                for name, image in self.images.items()
                if image.lite
            ]
        return [image.target for image in self.images.values() if image.split == split]

    def image_of(self, target: Target) -> ListedImage:
        """The image whose centre, or whole, `target` is."""
        return self.images[target.origin]

    def digest(self) -> str:
        return sha256_of(self.manifest)

    @contextmanager
    def open(
        self, wanted: Sequence[Target], source: str | Path | None, scratch: Path
    ) -> Iterator[Reader]:
        images = list(dict.fromkeys(map(self.image_of, wanted)))
        if source is None or is_url(source):
            source = self._fetch(self.urls if source is None else [str(source)], images, scratch)
        with open_source(Path(source).expanduser()) as opened:
            opened.verify(images)
            yield lambda target: (
                central_crop(opened.grey(self.image_of(target)), target.shape),
                {},
            )

    def fault(self, key: RowKey, pair: Pair, details: Details) -> str | None:
        return None  # `open` checks what is built here, and `split_fault` what is fetched

    def split_fault(self, split: str, pairs: Iterable[Pair]) -> str | None:
        same = pixels_digest(pairs) == self.split_digests.get(split)
        return None if same else "its pixels are not the benchmark's"

    def _fetch(self, urls: Sequence[str], images: Sequence[ListedImage], scratch: Path) -> Path:
        """The first archive that holds all of `images`. Mirrors repack it, so it has no hash."""
        lines = ["No source gave the images."]
        for url in urls:
            archive = scratch / f"{hashlib.sha256(url.encode()).hexdigest()[:16]}.zip"
            try:
                retrieve(url, archive)
                with open_source(archive, f"The file at {url}") as opened:
                    opened.verify(images)
                return archive
            except UsbenchError as error:
                lines.append(f"  {error}")
                archive.unlink(missing_ok=True)
        lines += [f"Get {self.archive} with a browser, from", *(f"  {p}" for p in self.pages)]
        raise SourceError("\n".join(lines), self.archive)
