"""Putting a result on a board."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from usbench.leaderboard.entries import result_fault
from usbench.leaderboard.shelves import Shelf, project_shelf, writable_shelf
from usbench.methods import ModelInfo, TrainingData
from usbench.plumbing.errors import UsbenchError, unknown
from usbench.plumbing.files import locked, write_bytes
from usbench.scoring.results import Result, read_result
from usbench.tasks import get_task
from usbench.tasks.task import Task

_LEAST_FIRST = ("none", "official", "extra")


def submit(
    results: Result | Sequence[Result],
    name: str,
    training_data: TrainingData,
    *,
    model: ModelInfo | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write each result to the checkout's `leaderboards/` or, outside one, to the local board.

    The fields of `model` that are set replace those that the results recorded.
    """
    if training_data not in get_args(TrainingData):
        raise unknown("kind of training data", training_data, get_args(TrainingData))
    stated = {
        f: v for f in ModelInfo.__struct_fields__ if (v := getattr(model, f, None)) is not None
    }
    results = [results] if isinstance(results, Result) else results
    shelves = {result.task: writable_shelf(result.task) for result in results}
    files = {}
    with ExitStack() as stack:
        for folder in sorted({shelf.folder for shelf in shelves.values()}):
            stack.enter_context(locked(folder))
        for result in results:
            recorded = result.model.training_data
            if _LEAST_FIRST.index(training_data) < _LEAST_FIRST.index(recorded or "none"):
                raise UsbenchError(
                    f"{name!r} cannot be submitted with the training data '{training_data}': "
                    f"its method recorded '{recorded}'."
                )
            info = replace(result.model, **(stated | {"training_data": training_data}))
            entry = replace(result, name=name.strip(), model=info)
            if fault := result_fault(entry, get_task(entry.task), entry.split):
                raise UsbenchError(f"{name!r} cannot be submitted: {fault}.")
            task = get_task(entry.task).under(entry.protocol_version)
            files[free_path(task, entry.split, entry.name, overwrite)] = entry
        for path, entry in files.items():
            write_bytes(path, entry.to_json())
    for path, entry in files.items():
        shelves[entry.task].set_verified(path, False)
    return list(files)


def free_path(task: Task, split: str, name: str, overwrite: bool) -> Path:
    """Where a new entry goes. Raises if it would replace or impersonate another."""
    path, shipped = (
        _path(s, task, split, name) for s in (writable_shelf(task.name), project_shelf())
    )
    if shipped != path and shipped.exists():
        raise UsbenchError(f"{name} is one of usbench's own entries. Choose another name.")
    if path.exists() and not overwrite:
        raise UsbenchError(f"{path} exists. Choose another name, or pass --overwrite.")
    return path


def _path(shelf: Shelf, task: Task, split: str, name: str) -> Path:
    """An entry never takes the place of one under another protocol."""
    plain = shelf.path_for(task.name, split, name)
    versioned = shelf.path_for(task.name, split, name, task.protocol_version)
    with suppress(UsbenchError, FileNotFoundError):
        if read_result(plain).protocol_version != task.protocol_version:
            return versioned
    return versioned if versioned.exists() else plain
