"""Putting a task of any kind into the data folder, and taking it out again.

A task exists from the moment that its declaration is written, which is the last step of adding it
and the first of removing it. Its folder without a declaration is unfinished work of either kind.
"""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import msgspec

from usbench.data.build import download
from usbench.leaderboard.shelves import local_shelf
from usbench.plumbing.errors import UsbenchError, command_line, unknown
from usbench.plumbing.files import (
    building_folder,
    cache_folder,
    home,
    locked,
    remove_partial_files,
    write_bytes,
)
from usbench.scoring.evaluate import evaluate
from usbench.tasks import get_task, installed_tasks
from usbench.tasks.fingerprint import earned_fingerprint
from usbench.tasks.own import DECLARATION, Declaration, name_fault, own_folder, own_names
from usbench.tasks.task import Task


@contextmanager
def adding(name: str) -> Iterator[Path]:
    """Reserve a new task's name, and give the folder for its own files. Call `install` inside."""
    if fault := name_fault(name):
        raise UsbenchError(f"{name!r} cannot name a task: {fault}.")
    if name in installed_tasks():
        raise UsbenchError(f"{name} is a built-in or installed task. Choose another name.")
    folder = own_folder(name)
    with _locked(name):
        if name in own_names():
            raise UsbenchError(
                f"There is already a task {name}. Choose another name, or first run: "
                f"{command_line('remove-task', name)}"
            )
        if not folder.exists() and (taken := [p for p in _named_for(name) if p.exists()]):
            raise UsbenchError(f"{taken[0]} is in the way. Choose another name, or move it.")
        folder.mkdir(parents=True, exist_ok=True)
        remove_partial_files(folder)
        try:
            yield folder
        except UsbenchError:
            # A run that is refused will not be resumed, so no copy of its data should stay.
            _remove(name)
            raise


def install(name: str, declaration: Declaration, splits: Iterable[str] = ()) -> Task:
    """Build the named `splits`, or those that `download` would, and then declare the task."""
    folder = own_folder(name)
    fingerprint = earned_fingerprint(declaration.task(name, folder))
    declaration = msgspec.structs.replace(declaration, fingerprint=fingerprint)
    task = declaration.task(name, folder)
    # An unfinished run may have been of other data.
    _delete(p for p in (home() / name).glob("data/*") if p.name not in task.splits)
    download(task, splits)
    _delete([building_folder(name)])
    _enter_reference(task)
    write_bytes(folder / DECLARATION, msgspec.json.encode(declaration))
    return get_task(name)


def _enter_reference(task: Task) -> None:
    """Start the task's boards with the entry that every gain is measured against."""
    for split in ("test", "lite"):
        result = evaluate(task.reference, task, split)
        path = local_shelf().path_for(task.name, split, result.name)
        write_bytes(path, result.to_json())
        local_shelf().set_verified(path, True)


def remove_task(name: str) -> None:
    """Delete usbench's copy of the task `name`, which `add_task` made, and its board's entries.

    The folder that it was made from is not touched.
    """
    if name_fault(name) or not own_folder(name).is_dir():
        if name in installed_tasks():
            raise UsbenchError(f"{name} is a built-in or installed task, which cannot be removed.")
        if not own_names():
            raise UsbenchError(f"There is no task '{name}' of your own in {home()}, nor any other.")
        raise unknown("task of your own", name, own_names())
    with _locked(name):
        _remove(name)


def _remove(name: str) -> None:
    (own_folder(name) / DECLARATION).unlink(missing_ok=True)
    rows, board = _named_for(name)
    caches = (cache_folder() / kind / name for kind in ("targets", "datasets"))
    entries = local_shelf().paths(name)
    for entry in entries:
        local_shelf().set_verified(entry, False)
    _delete([rows / "data", rows / "README.md", *entries, building_folder(name), *caches])
    for folder in (rows, *board.glob("*"), board):
        with suppress(OSError):  # the user has put something of theirs in it
            folder.rmdir()
    _delete([own_folder(name)])


def _named_for(name: str) -> tuple[Path, Path]:
    """The folders of the task's rows and of its board, in which a user may also keep files."""
    return home() / name, local_shelf().folder / name


def _locked(name: str) -> AbstractContextManager[None]:
    return locked(building_folder(f"{name}.own"))


def _delete(paths: Iterable[Path]) -> None:
    for path in list(paths):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
