"""From a folder to a plan: which files are used, in which groups and splits, and which are not."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from usbench.formats.folders import Found, find_files
from usbench.own_tasks.grouping import Group, Readings, leaks, split_groups
from usbench.own_tasks.layout import Place, places_of
from usbench.own_tasks.reading import FileReader
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import home
from usbench.signals import Signal
from usbench.tasks.own import OWN_TASKS

OUTSIDE = "files outside the split folders"
LEAK = "files that repeat an image or a patient of a more held-out split"
OTHER_SIGNAL = {
    Signal.IMAGE: "arrays among images (for a task of RF, pass --fs)",
    Signal.RF: "images among RF",
}


@dataclass(frozen=True)
class Survey:
    folder: Path
    signal: Signal
    found: Found
    readings: Readings
    places: Mapping[Path, Place]
    """Of the files that are used."""
    splits: Mapping[str, list[Group]]
    skipped: Mapping[Path, str]
    """Why each other file of images or RF is not."""


def find(folder: Path, wants_rf: bool) -> tuple[Found, Signal]:
    """The folder's files, and the signal that most of them hold, unless the user `wants_rf`."""
    if not folder.is_dir():
        cause = "is not a folder; unpack any archive first" if folder.exists() else "does not exist"
        raise UsbenchError(f"{folder} {cause}.")
    found = find_files(folder)
    ours = (home() / OWN_TASKS).resolve()
    for file in [file for file in found.files if file.is_relative_to(ours)]:
        del found.files[file]
    kinds: list[str] = list(found.files.values())
    if wants_rf and Signal.RF not in kinds:
        raise UsbenchError(f"--fs, --fc, --variable and --axes are for RF, and {folder} has none.")
    if not kinds:
        others = f", only {found.summary}" if found.skipped else ""
        raise UsbenchError(f"{folder} holds no images or RF that usbench reads{others}.")
    mostly_rf = kinds.count(Signal.RF) > len(kinds) / 2
    return found, Signal.RF if wants_rf or mostly_rf else Signal.IMAGE


def survey(
    folder: Path, found: Found, reader: FileReader, journal: Path, depth: int, test_only: bool
) -> Survey:
    """Read the files that were `found` in `folder`, and group and split those that can be used."""
    signal = reader.signal
    skipped = {file: OTHER_SIGNAL[signal] for file, kind in found.files.items() if kind != signal}

    def placed() -> dict[Path, Place]:
        files = [file for file in found.files if file not in skipped]
        places = places_of(files, folder, depth, test_only)
        skipped.update((file, OUTSIDE) for file in files if file not in places)
        return places

    # A wrong layout is refused before the long part. It is worked out again after it, since a
    # folder of masks is no group.
    readings = reader.read_all(list(placed()), journal)
    faults = {file: reading.fault for file, reading in readings.items() if reading.fault}
    if len(faults) == len(readings):
        lines = [f"{file}: {fault}." for file, fault in faults.items()]
        raise UsbenchError("\n  ".join([f"No file in {folder} can be used:", *lines[:10]]))
    skipped |= faults
    places = placed()
    skipped |= dict.fromkeys(sorted(leaks(readings, places)), LEAK)
    places = {file: place for file, place in places.items() if file not in skipped}
    return Survey(folder, signal, found, readings, places, split_groups(readings, places), skipped)
