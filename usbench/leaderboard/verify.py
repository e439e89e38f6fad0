"""Checking result files, and re-running methods to earn the verified tier."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
import numpy as np

from usbench.leaderboard.entries import protocol_fault, sample_fault, summary_fault
from usbench.leaderboard.shelves import Shelf, shelves, writable_shelf
from usbench.leaderboard.submit import free_path, submit
from usbench.methods import get_method
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import sha256_of
from usbench.scoring.evaluate import evaluate
from usbench.scoring.results import Result, read_result
from usbench.tasks import get_task
from usbench.tasks.task import Task

TOLERANCE = 0.01
"""In dB, for any one sample: more than machines differ by, and the last digit that boards show."""


def check_files() -> int:
    """How many result files there are. Raises one error that names every unsound one."""
    faults, count = [], 0
    for shelf in shelves():
        hashes = shelf.verified_hashes()
        for path in sorted({*shelf.paths(), *hashes}):
            count += 1
            try:
                if fault := _file_fault(shelf, path, hashes.get(path)):
                    faults.append(f"{path}: {fault}")
            except UsbenchError as error:
                faults.append(str(error) if str(path) in str(error) else f"{path}: {error}")
    if faults:
        raise UsbenchError("\n  ".join([f"{len(faults)} of {count} result files fail:", *faults]))
    return count


def _file_fault(shelf: Shelf, path: Path, verified_hash: str | None) -> str | None:
    if not path.exists():
        return "it is listed as verified, but is missing"
    if verified_hash not in (None, sha256_of(path)):
        return "it was edited after it was verified"
    result = read_result(path)
    task, split = get_task(path.parent.parent.name), path.parent.name
    if result.protocol_version < task.protocol_version:
        return None  # kept as a record, and shown apart
    if fault := protocol_fault(result, task) or sample_fault(result, task, split):
        return fault
    if path != (proper := shelf.path_for(task.name, split, result.name)):
        return f"an entry of its name belongs in {proper.name}"
    if result.model.training_data is None:
        return "it does not say what it was trained on"
    return summary_fault(result)


def rerun(shelf: Shelf, path: Path, method: str, device: str | None = None) -> None:
    """Run `method`, which the caller chose and the file did not, and compare it with the entry."""
    if fault := _file_fault(shelf, path, shelf.verified_hashes().get(path)):
        raise UsbenchError(f"{path}: {fault}")
    stored = read_result(path)
    task = get_task(stored.task)
    fresh = evaluate(method, task, stored.split, stored.conditions, device=device)
    if fault := protocol_fault(stored, task) or _disagreement(task, stored, fresh):
        raise UsbenchError(f"{path} does not match a new run of {method}: {fault}.")
    if shelf == writable_shelf():
        shelf.set_verified(path, True)


def entries_of(
    method: str, tasks: Sequence[str] = (), split: str | None = None
) -> list[tuple[Shelf, Path]]:
    name = get_method(method).name
    found = [
        (shelf, path)
        for shelf in shelves()
        for path in shelf.paths()
        if (result := read_result(path)).method == name
        and (not tasks or result.task in tasks)
        and split in (None, result.split)
        and result.protocol_version == get_task(result.task).protocol_version
    ]
    if not found:
        raise UsbenchError(f"{name} has no such entry. Make one with usbench submit, or --add.")
    return found


def add_verified(
    method: str,
    task: Task,
    split: str,
    conditions: Iterable[str] = (),
    device: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Run a method and write its entry. One run is enough, since no file is taken on trust."""
    found = get_method(method)
    free_path(task.name, split, found.name, overwrite)
    result = evaluate(found, task, split, conditions, device=device)
    if result.model.training_data is None:
        raise UsbenchError(f"{method} does not say what it was trained on. Use usbench submit.")
    (path,) = submit(result, result.name, result.model.training_data, overwrite=overwrite)
    writable_shelf().set_verified(path, True)
    return path


def _disagreement(task: Task, stored: Result, fresh: Result) -> str | None:
    for field, actual in msgspec.structs.asdict(fresh.model).items():
        if actual not in (None, getattr(stored.model, field)):
            return f"its {field} is {actual}"
    for condition, metrics in fresh.samples.scores.items():
        for metric in task.metrics:
            errors = np.abs(stored.samples.values([condition], metric.name) - metrics[metric.name])
            # The other metrics include counts, which a rounding error can tip in one sample.
            error = errors.max() if metric == task.rank_by else errors.mean()
            if error > (TOLERANCE if metric == task.rank_by else 10.0**-metric.decimals):
                return f"{metric.name} under {condition} differs by {error:.3g}"
    return None
