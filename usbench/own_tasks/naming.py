"""Ids that say nothing of the files, and the local table that leads back to them."""

import csv
import io
from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from usbench.own_tasks.survey import Survey
from usbench.plumbing.files import write_bytes
from usbench.signals import Signal
from usbench.tasks.kept_targets import Kept
from usbench.tasks.public_images import LITE_SIDE

FILE_TABLE = "files.csv"
_LITE_COUNT = {Signal.IMAGE: 32, Signal.RF: 8}

Origin = tuple[Path, int]
"""A file, and a frame's number in it."""


def name_targets(task: str, survey: Survey) -> dict[Origin, Kept]:
    """Numbered in an order that the pixels decide, so that renaming a file changes nothing."""
    named: dict[Origin, Kept] = {}
    groups = [(split, group) for split, groups in survey.splits.items() for group in groups]
    for index, (split, group) in enumerate(groups, 1):
        frames = [(frame, file) for file in group for frame in survey.readings[file].frames]
        for frame, file in sorted(frames, key=lambda pair: pair[0].digest):
            name = f"{task}-{len(named) + 1:05}"
            kept = Kept(name, f"group-{index:05}", split, frame.shape, frame.digest)
            named[file, frame.number] = kept
    return named | _lite(named, survey.signal)


def _lite(named: dict[Origin, Kept], signal: Signal) -> dict[Origin, Kept]:
    """Some of `test`, with a second target from a group only once each has given one."""
    given: Counter[str] = Counter()
    turns = {}
    for origin, kept in named.items():
        if kept.split == "test":
            given[kept.group] += 1
            turns[origin] = given[kept.group]
    lite = {}
    for origin in sorted(turns, key=turns.__getitem__)[: _LITE_COUNT[signal]]:
        height, width = named[origin].shape
        centre = min(height, LITE_SIDE), min(width, LITE_SIDE)
        lite[origin] = replace(
            named[origin], lite=(height, width) if signal is Signal.RF else centre
        )
    return lite


def write_file_table(path: Path, named: dict[Origin, Kept], survey: Survey) -> None:
    """Its paths are absolute, so a spreadsheet takes none for a formula."""
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["id", "group", "split", "file", "frame", "skipped"])
    table.writerows([k.name, k.group, k.split, *origin, ""] for origin, k in named.items())
    table.writerows(["", "", "", file, "", why] for file, why in survey.skipped.items())
    write_bytes(path, text.getvalue().encode(errors="backslashreplace"))
