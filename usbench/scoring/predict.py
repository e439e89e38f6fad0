"""Writing a method's predictions to a folder, resumably, and never beside another's."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np

from usbench.data.build import require
from usbench.data.rows import read_rows
from usbench.formats.arrays import ArrayError
from usbench.methods import Method, Model
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import atomic_write, locked, remove_partial_files
from usbench.plumbing.progress import progress
from usbench.scoring.folder import prediction_files
from usbench.scoring.run_file import RUN_FILE, Run, read_run
from usbench.scoring.runner import Runner
from usbench.scoring.score import read_prediction
from usbench.tasks import get_task
from usbench.tasks.targets import RowKey
from usbench.tasks.task import Task


def predict(
    model: str | Method | Model,
    task: str | Task,
    out: str | Path,
    split: str = "test",
    conditions: Iterable[str] = (),
    *,
    weights: str | Path | None = None,
    device: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Path:
    """Write `out/TASK/ID.npy` for each row, and return that folder."""
    task = get_task(task)
    runner = Runner(model, task, split, weights, device, seed)
    keys = task.rows(split, runner.conditions(conditions))
    require(task, split)
    folder = Path(out) / task.name
    with locked(folder):
        remove_partial_files(folder)
        if overwrite:
            _clear(task, folder)
        earlier = _resumable_run(runner, task, folder)
        times = earlier.provenance.inference if earlier else None
        todo = [key for key in keys if not _is_written(task, key, folder)]
        seconds: dict[RowKey, float] = {}
        if todo:
            Run(runner.identity, runner.provenance(seconds, times), complete=False).write(folder)
        for row in progress(read_rows(task, split, todo), f"Predicting {task.name}", len(todo)):
            values, dtype, seconds[row.key] = runner.predict(row)
            with atomic_write(_path(folder, row.key)) as file:
                # Integers stay integers, so that the result records that they were rounded.
                np.save(file, values.astype(dtype) if dtype.kind in "iu" else values)
        if todo or not (earlier and earlier.complete):
            Run(runner.identity, runner.provenance(seconds, times), complete=True).write(folder)
    return folder


def _path(folder: Path, key: RowKey) -> Path:
    return folder / f"{key.id}.npy"


def _is_written(task: Task, key: RowKey, folder: Path) -> bool:
    try:
        return (
            _path(folder, key).exists() and read_prediction(task, key, _path(folder, key)).size > 0
        )
    except ArrayError:
        return False


def _own_files(task: Task, folder: Path) -> list[Path]:
    ids = {key.id for split in task.splits for key in task.rows(split)}
    return [
        path for name, paths in prediction_files(folder).items() if name in ids for path in paths
    ]


def _clear(task: Task, folder: Path) -> None:
    for path in _own_files(task, folder):
        path.unlink()
    (folder / RUN_FILE).unlink(missing_ok=True)


def _resumable_run(runner: Runner, task: Task, folder: Path) -> Run | None:
    """The run to go on with, None for an empty folder, and an error for anything else."""
    if not _own_files(task, folder):
        return None
    run = read_run(folder)
    if run is None:
        held = "predictions that usbench did not make"
    elif run.identity != runner.identity:
        theirs, ours = msgspec.to_builtins(run.identity), msgspec.to_builtins(runner.identity)
        changes = (f"{name} {value}" for name, value in theirs.items() if value != ours[name])
        held = f"another run's predictions ({', '.join(changes)})"
    elif changed := _changed_row(runner, task, folder):
        held = f"predictions that {run.identity.method} no longer gives ({changed.id} differs)"
    else:
        return run
    raise UsbenchError(f"{folder} holds {held}. Choose another --out, or pass --overwrite.")


def _changed_row(runner: Runner, task: Task, folder: Path) -> RowKey | None:
    """A function keeps its name when its code or weights change, so try a row of each condition."""
    if runner.identity.weights_sha256:
        return None
    probes: dict[str, RowKey] = {}
    for key in task.rows(runner.identity.split):
        if key.condition.name not in probes and _is_written(task, key, folder):
            probes[key.condition.name] = key
    for row in read_rows(task, runner.identity.split, probes.values()):
        fresh = runner.predict(row).values
        stored = read_prediction(task, row.key, _path(folder, row.key))
        # GPUs do not repeat themselves to the last bit.
        if np.abs(fresh - stored).max() > 1e-5 * np.abs(fresh).max():
            return row.key
    return None
