"""Tasks of the user's own, each declared by a file that `add-task` left in the data folder."""

import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import msgspec

from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import WINDOWS_DEVICES, home
from usbench.signals import Signal
from usbench.tasks import rf, zoom
from usbench.tasks.kept_targets import Kept, KeptTargets
from usbench.tasks.own_scan import scan_task
from usbench.tasks.task import About, Task
from usbench.ultrasound.geometry import Shape

FORMAT_VERSION = 1
OWN_TASKS = "own-tasks"
DECLARATION = "task.json"
TARGETS = "targets"

_LICENCE = "It is its owner's private data, and may show or name patients."


class Declaration(msgspec.Struct, frozen=True, kw_only=True, tag_field="kind"):
    """What `task.json` holds. Each kind of task has a subclass, which `_Kinds` lists."""

    format_version: int = FORMAT_VERSION
    fingerprint: str = ""

    def task(self, name: str, folder: Path) -> Task:
        """The task that it declares, whose own files are in `folder`."""
        raise NotImplementedError


class OwnImages(Declaration, frozen=True, tag="images"):
    targets: list[Kept]

    def task(self, name: str, folder: Path) -> Task:
        targets = KeptTargets(folder / TARGETS, Signal.IMAGE, self.targets)
        about = About(
            summary="Zoom on images of your own",
            purpose="Enlarge an ultrasound image by any factor from 1.2 to 10.",
            provenance="A folder of images, made 8-bit grey by `usbench add-task`.",
            licence=_LICENCE,
            limits=(zoom.SYNTHETIC_INPUTS,),
            citations=(zoom.PAPER,),
        )
        splits = {split: each for split, each in zoom.SPLITS.items() if targets.listing(split)}
        return zoom.zoom_task(
            name=name, about=about, fingerprint=self.fingerprint, targets=targets, splits=splits
        )


class OwnFrames(Declaration, frozen=True, tag="rf"):
    targets: list[Kept]

    def task(self, name: str, folder: Path) -> Task:
        targets = KeptTargets(folder / TARGETS, Signal.RF, self.targets)
        about = About(
            summary="Bandwidth recovery on RF of your own",
            purpose="Recover a scanner's RF frame from a narrow-band, noisy copy.",
            provenance="RF frames, given the benchmark's band and level by `usbench add-task`.",
            licence=_LICENCE,
            limits=("A target holds the scanner's own noise, which a model is asked for too.",),
            citations=(rf.PAPER,),
        )
        splits = [s for s in ("train", "validation", "test", "lite") if targets.listing(s)]
        task = rf.task_on_frames(name, about, targets, splits, self.fingerprint)
        # Patches stack into a batch only if they share a size, so it is one that every frame has.
        shapes = [rf.FRAME_SHAPE, *(target.shape for target in targets.listing("train"))]
        samples, lines = map(min, zip(*shapes, strict=True))
        return replace(task, sampler_defaults={"samples": samples, "lines": lines, "widest": lines})


class OwnScan(Declaration, frozen=True, tag="scan"):
    scan: str
    """The text of its scan file."""
    shape: Shape
    counts: dict[str, int]

    def task(self, name: str, folder: Path) -> Task:
        return scan_task(name, self.scan, self.shape, self.counts, self.fingerprint)


_Kinds = OwnImages | OwnFrames | OwnScan


class _Versioned(msgspec.Struct):
    format_version: int


def name_fault(name: str) -> str | None:
    """Why a task cannot have this name, which also names its folder and begins its ids."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name):
        return f"use up to 40 lower-case letters, digits, - and _, as in {suggested_name(name)}"
    if re.fullmatch(f"{OWN_TASKS}|leaderboards|{WINDOWS_DEVICES}", name):
        return "that name is reserved"
    return None


def suggested_name(text: str) -> str:
    name = "-".join(re.findall("[a-z0-9]+", text.lower()))[:32]
    return name if name and not name_fault(name) else "my-data"


def own_folder(name: str) -> Path:
    return home() / OWN_TASKS / name


def own_names() -> list[str]:
    return sorted(path.parent.name for path in (home() / OWN_TASKS).glob(f"*/{DECLARATION}"))


def own_task(name: str) -> Task:
    path = own_folder(name) / DECLARATION
    return _declared(path, path.read_bytes())


@lru_cache(maxsize=64)
def _declared(path: Path, content: bytes) -> Task:
    """Cached, since tasks are compared by identity."""
    try:
        if msgspec.json.decode(content, type=_Versioned).format_version > FORMAT_VERSION:
            raise UsbenchError(f"{path} was written by a newer usbench. Upgrade to read it.")
        declaration: Declaration = msgspec.json.decode(content, type=_Kinds)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UsbenchError(
            f"{path} is damaged ({error}). Restore it, or remove the task and add it again."
        ) from error
    return declaration.task(path.parent.name, path.parent)
