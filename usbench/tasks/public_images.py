"""Targets that are other people's published images, pinned by a committed manifest."""

import csv
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from numpy.typing import NDArray

from usbench.plumbing.files import sha256_of
from usbench.tasks.task import LITE_SUFFIX, Target

LITE_SIDE = 240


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


def central_crop(image: NDArray, shape: tuple[int, int]) -> NDArray:
    top, left = (image.shape[0] - shape[0]) // 2, (image.shape[1] - shape[1]) // 2
    return image[top : top + shape[0], left : left + shape[1]]


@dataclass(frozen=True)
class PublicImages:
    manifest: Path
    archive: str
    """The name of the zip file that its authors publish."""
    urls: tuple[str, ...]
    """Addresses of that file, tried in turn."""
    pages: tuple[str, ...]
    """Where a person can get it with a browser."""
    split_digests: Mapping[str, str] = field(default_factory=dict)
    """Of each split's rows, which hold only crops of the images. Checks a copy from the Hub."""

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
