"""Putting files that are not independent into one group, and each group into one split."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Mapping
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from usbench.own_tasks.layout import Place
from usbench.own_tasks.reading import Reading

_TEST_SHARE, _VALIDATION_SHARE = 0.2, 0.1
_MOST_HELD_OUT_FIRST = ("test", "validation", "train")

Group = list[Path]
Readings = Mapping[Path, Reading]


def leaks(readings: Readings, places: Mapping[Path, Place]) -> set[Path]:
    """The files with a frame or a patient that the user's folders put in a more held-out split."""
    held_out: set[str] = set()
    found = set()
    for split in _MOST_HELD_OUT_FIRST:
        members = {f: _identities(readings[f]) for f in places if places[f].split == split}
        found |= {file for file, identities in members.items() if identities & held_out}
        held_out.update(*(members[file] for file in members.keys() - found))
    return found


def split_groups(readings: Readings, places: Mapping[Path, Place]) -> dict[str, list[Group]]:
    """The groups of each split that has any, in an order that only their pixels decide."""

    def lot(group: Group) -> bytes:
        # The least digest alone would put large groups first.
        least = min(frame.digest for file in group for frame in readings[file].frames)
        return hashlib.sha256(least.encode()).digest()

    groups = sorted(_groups(readings, places), key=lot)
    test = max(1, round(len(groups) * _TEST_SHARE))
    validation = max(1, round(len(groups) * _VALIDATION_SHARE)) if len(groups) > 2 else 0
    splits: dict[str, list[Group]] = {"train": [], "validation": [], "test": []}
    for index, group in enumerate(groups):
        drawn = "test" if index < test else "validation" if index < test + validation else "train"
        splits[places[group[0]].split or drawn].append(group)
    return {split: members for split, members in splits.items() if members}


def _identities(reading: Reading) -> set[str]:
    """The hashes of a file's frames and of its patient."""
    patient = {reading.patient} if reading.patient else set()
    return {frame.digest for frame in reading.frames} | patient


def _groups(readings: Readings, places: Mapping[Path, Place]) -> list[Group]:
    joined = DisjointSet(places)
    first_with: dict[Hashable, Path] = {}
    for file, place in places.items():
        for shared in (*_identities(readings[file]), *([place] if place.subfolder else [])):
            joined.merge(file, first_with.setdefault(shared, file))
    groups = defaultdict(list)
    for file in places:
        groups[joined[file]].append(file)
    return list(groups.values())
