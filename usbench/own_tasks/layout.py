"""What the folders above a file say of it: its split, and whose it is."""

from collections import Counter
from collections.abc import Collection
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from usbench.plumbing.errors import UsbenchError

_SPLIT_OF_NAME = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "val", "valid"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


class Place(NamedTuple):
    split: str | None
    """None unless a folder names it."""
    subfolder: str | None
    """The one that makes a group of its files. None for a file that stands alone."""


def places_of(
    files: Collection[Path], folder: Path, depth: int, test_only: bool
) -> dict[Path, Place]:
    """The place of each file in `folder`, without any file that lies outside its split folders.

    Groups are the subfolders `depth` levels down. Split folders are no level, and nor are
    folders that hold every file, as those of an unpacked archive do.
    """
    parted = {file: _without_split(file.relative_to(folder).parent.parts) for file in files}
    counts = Counter(split for split, _ in parted.values())
    if not test_only and counts.keys() - {None}:
        _check_splits(counts, folder)
        parted = {file: (split, parts) for file, (split, parts) in parted.items() if split}
    levels = zip(*(parts for _, parts in parted.values()), strict=False)
    wrapping = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return {
        file: Place("test" if test_only else split, _subfolder(parts[wrapping:], depth))
        for file, (split, parts) in parted.items()
    }


def _without_split(parts: tuple[str, ...]) -> tuple[str | None, tuple[str, ...]]:
    for level, part in enumerate(parts):
        if split := _SPLIT_OF_NAME.get(part.lower()):
            return split, parts[:level] + parts[level + 1 :]
    return None, parts


def _subfolder(parts: tuple[str, ...], depth: int) -> str | None:
    return "/".join(parts[:depth]) if 0 < depth <= len(parts) else None


def _check_splits(counts: Counter[str | None], folder: Path) -> None:
    named = " and ".join(sorted(split for split in counts if split))
    if counts[None] > counts.total() / 2:
        raise UsbenchError(
            f"{folder} has folders that name splits ({named}), but {counts[None]} of its "
            f"{counts.total()} files are outside them. Move those files in, or rename the folders."
        )
    if not counts["test"]:
        raise UsbenchError(
            f"{folder} has folders that name splits ({named}), but no usable file in one named "
            "test. Rename one to test, give one of them as the folder to have it split, or pass "
            "--test-only."
        )
