"""Writing a method's predictions to a folder, resumably, and never beside another's."""

import hashlib
import io
import shutil
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec.structs import asdict, replace

from usbench.data.build import require
from usbench.data.rows import read_rows
from usbench.formats.arrays import ArrayError
from usbench.methods import Method, Model
from usbench.plumbing.errors import UsbenchError, some
from usbench.plumbing.files import locked, remove_partial_files, sha256_of, write_bytes
from usbench.plumbing.progress import progress
from usbench.scoring.folder import prediction_files
from usbench.scoring.ledger import LEDGER, Ledger, Written
from usbench.scoring.run_file import Run, read_run
from usbench.scoring.runner import Runner
from usbench.scoring.score import read_prediction
from usbench.tasks import get_task
from usbench.tasks.targets import RowKey
from usbench.tasks.task import Task

_STAGING = ".replacement"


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
    """Write `out/TASK/ID.npy` for each row, and return that folder. Arguments are as `evaluate`'s.

    Rows that this model has already written there are kept. `overwrite` replaces all that usbench
    wrote there, once the new rows are ready. Nobody else's file is ever touched.
    """
    task = get_task(task)
    runner = Runner(model, task, split, weights, device, seed)
    keys = task.rows(split, runner.conditions(conditions))
    require(task, split)
    folder = Path(out) / task.name
    with locked(folder):
        if overwrite:
            _replace(runner, task, keys, folder)
        else:
            _extend(runner, task, keys, folder)
    return folder


def _extend(runner: Runner, task: Task, keys: Sequence[RowKey], folder: Path) -> None:
    """Add to the folder whichever of `keys` it lacks."""
    remove_partial_files(folder)
    earlier = read_run(folder)
    ledger = Ledger(folder, earlier)
    own, changed = _sort_files(task, folder, ledger)
    if not (own or changed):
        earlier = None
    elif earlier is None or earlier.identity != runner.identity:
        raise _held(folder, f"another run's predictions{_differences(earlier, runner)}")
    proven = {path for path, entry in own.items() if runner.proof and entry.proof == runner.proof}
    seconds = _check_stored(runner, task, folder, {*own, *changed} - proven, changed)
    kept = [*own, *changed]
    if seconds:
        ledger.restart([Written(path.name, sha256_of(path), runner.proof) for path in kept])

    times = earlier.provenance.inference if earlier else None
    held = set(kept)
    todo = [key for key in keys if _path(folder, key) not in held]
    if todo:
        Run(runner.identity, runner.provenance(seconds, times), complete=False).write(folder)
    rows = read_rows(task, runner.identity.split, todo)
    for row in progress(rows, f"Predicting {task.name}", len(todo)):
        values, dtype, seconds[row.key] = runner.predict(row)
        content, path = io.BytesIO(), _path(folder, row.key)
        # Integers stay integers, so that the result records that they were rounded.
        np.save(content, values.astype(dtype) if dtype.kind in "iu" else values)
        digest = hashlib.sha256(content.getbuffer()).hexdigest()
        ledger.add(Written(path.name, digest, runner.proof))
        write_bytes(path, content.getvalue())
    if todo or not (earlier and earlier.complete):
        Run(runner.identity, runner.provenance(seconds, times), complete=True).write(folder)


def _replace(runner: Runner, task: Task, keys: Sequence[RowKey], folder: Path) -> None:
    """Predict into a hidden folder, and then put that in place of what usbench wrote before."""
    staged = folder / _STAGING
    _replaceable(task, folder)
    staged.mkdir(exist_ok=True)
    # What an interrupted replacement left is kept only if it is provably this model's.
    wanted = {_path(staged, key) for key in keys}
    fresh = Ledger(staged, None)
    for path in _row_files(task, staged):
        entry = fresh.entry(path)
        if not (path in wanted and entry and runner.proof and entry.proof == runner.proof):
            path.unlink()
    _extend(runner, task, keys, staged)

    run, old = read_run(staged), _replaceable(task, folder)
    assert run
    fresh, ledger = Ledger(staged, run), Ledger(folder, None)
    new = {path: entry for path in wanted if (entry := fresh.entry(path))}
    ledger.restart([*filter(None, old.values()), *new.values()])
    replace(run, complete=False).write(folder)
    for path in old:
        path.unlink()
    for path in new:
        path.replace(folder / path.name)
    ledger.restart(list(new.values()))
    run.write(folder)
    shutil.rmtree(staged)


def _replaceable(task: Task, folder: Path) -> dict[Path, Written | None]:
    """The folder's predictions, or an error unless usbench wrote them all as they are."""
    try:
        run = read_run(folder)
    except UsbenchError:
        if not (folder / LEDGER).exists():
            raise
        run = None
    own, changed = _sort_files(task, folder, Ledger(folder, run))
    if changed:
        raise _not_ours(folder, changed)
    return {path: own.get(path) for path in _row_files(task, folder)}


def _sort_files(task: Task, folder: Path, ledger: Ledger) -> tuple[dict[Path, Written], list[Path]]:
    """The predictions that are as usbench wrote them, and those that may have been edited since.

    One that was cut short holds nothing, and is in neither. Anybody else's is an error.
    """
    own, changed, foreign = {}, [], []
    for path in _row_files(task, folder):
        if not ledger.lists(path):
            foreign.append(path)
        elif entry := ledger.entry(path):
            own[path] = entry
        elif not _is_cut(path):
            changed.append(path)
    if foreign:
        raise _not_ours(folder, foreign)
    return own, changed


def _check_stored(
    runner: Runner, task: Task, folder: Path, paths: Collection[Path], changed: Collection[Path]
) -> dict[RowKey, float]:
    """Predict the stored rows at `paths` again, raise if one differs, and give their times."""
    split, seconds = runner.identity.split, {}
    keys = [key for key in task.rows(split) if _path(folder, key) in paths]
    if len(keys) < len(paths):
        raise _held(folder, "predictions of another split")
    for row in progress(read_rows(task, split, keys), "Checking stored predictions", len(keys)):
        fresh, _, seconds[row.key] = runner.predict(row)
        path = _path(folder, row.key)
        with suppress(ArrayError):
            error = np.abs(fresh - read_prediction(task, row.key, path)).max()
            # GPUs do not repeat themselves to the last bit.
            if error <= 1e-5 * np.abs(fresh).max():
                continue
        if path in changed:
            raise _not_ours(folder, [path])
        method = runner.identity.method
        raise _held(folder, f"predictions that {method} no longer gives ({row.key.id} differs)")
    return seconds


def _path(folder: Path, key: RowKey) -> Path:
    return folder / f"{key.id}.npy"


def _row_files(task: Task, folder: Path) -> list[Path]:
    """The files that `score` would take for the task's rows."""
    ids = {key.id.lower() for split in task.splits for key in task.rows(split)}
    named = prediction_files(folder).items()
    return [path for name, paths in named if name in ids for path in paths]


def _is_cut(path: Path) -> bool:
    try:
        np.load(path, mmap_mode="r")
    except EOFError, ValueError:
        return True
    return False


def _differences(run: Run | None, runner: Runner) -> str:
    theirs, ours = asdict(run.identity) if run else {}, asdict(runner.identity)
    changes = [f"{name} {value}" for name, value in theirs.items() if value != ours[name]]
    return f" ({', '.join(changes)})" if changes else ""


def _held(folder: Path, what: str) -> UsbenchError:
    return UsbenchError(f"{folder} holds {what}. Choose another --out, or pass --overwrite.")


def _not_ours(folder: Path, paths: Iterable[Path]) -> UsbenchError:
    return UsbenchError(
        f"{folder} holds predictions that usbench did not make, or that were changed since: "
        f"{some((path.name for path in paths), 3)}. Move them away, or choose another --out."
    )
