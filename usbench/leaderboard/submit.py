"""Putting a result on a board."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from usbench.leaderboard.entries import sample_fault
from usbench.leaderboard.shelves import project_shelf, writable_shelf
from usbench.methods import ModelInfo, TrainingData
from usbench.plumbing.errors import UsbenchError, unknown
from usbench.plumbing.files import locked, write_bytes
from usbench.scoring.results import Result
from usbench.tasks import get_task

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
    shelf = writable_shelf()
    files = {}
    with locked(shelf.folder):
        for result in [results] if isinstance(results, Result) else results:
            recorded = result.model.training_data
            if _LEAST_FIRST.index(training_data) < _LEAST_FIRST.index(recorded or "none"):
                raise UsbenchError(
                    f"{name!r} cannot be submitted with the training data '{training_data}': "
                    f"its method recorded '{recorded}'."
                )
            info = replace(result.model, **(stated | {"training_data": training_data}))
            entry = replace(result, name=name.strip(), model=info)
            if fault := sample_fault(entry, get_task(entry.task), entry.split):
                raise UsbenchError(f"{name!r} cannot be submitted: {fault}.")
            files[free_path(entry.task, entry.split, entry.name, overwrite)] = entry.to_json()
        for path, content in files.items():
            write_bytes(path, content)
    for path in files:
        shelf.set_verified(path, False)
    return list(files)


def free_path(task: str, split: str, name: str, overwrite: bool) -> Path:
    """Where a new entry goes. Raises if it would replace or impersonate another."""
    path = writable_shelf().path_for(task, split, name)
    shipped = project_shelf().path_for(task, split, name)
    if shipped != path and shipped.exists():
        raise UsbenchError(f"{name} is one of usbench's own entries. Choose another name.")
    if path.exists() and not overwrite:
        raise UsbenchError(f"{path} exists. Choose another name, or pass --overwrite.")
    return path
