"""Checking result files, and re-running methods to earn the verified tier."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from usbench.leaderboard.entries import result_fault, summary_fault
from usbench.leaderboard.shelves import Shelf, shelves, writable_shelf
from usbench.leaderboard.submit import free_path, submit
from usbench.methods import get_method
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import sha256_of
from usbench.scoring.alone import scores_alone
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
    if fault := result_fault(result, task, split):
        return fault
    proper = shelf.path_for(task.name, split, result.name)
    if path not in (proper, shelf.path_for(task.name, split, result.name, result.protocol_version)):
        return f"an entry of its name belongs in {proper.name}"
    if result.model.training_data is None:
        return "it does not say what it was trained on"
    return summary_fault(result)


class Outcome(NamedTuple):
    message: str
    failed: bool = False


def verify_entries(
    method: str,
    tasks: Sequence[str] = (),
    split: str | None = None,
    weights: Path | None = None,
    device: str | None = None,
) -> Iterator[Outcome]:
    """Re-run each of the method's entries that were made with these weights, or its own."""
    found = get_method(method)
    entries = [
        (shelf, path, result)
        for shelf in shelves()
        for path in shelf.paths()
        if (result := read_result(path)).method == found.name
        and (not tasks or result.task in tasks)
        and split in (None, result.split)
    ]
    if not entries:
        raise UsbenchError(f"{method} has no such entry. Make one with usbench submit, or --add.")
    loaded = found.ready(weights, device).info.weights_sha256
    if all(result.model.weights_sha256 != loaded for *_, result in entries):
        raise UsbenchError(
            f"No such entry of {method} was made with {weights or 'its installed weights'}. "
            "Pass those that made it as --weights."
        )
    for shelf, path, result in entries:
        if result.model.weights_sha256 != loaded:
            yield Outcome(f"Skipped {path}: made with other weights. Pass them as --weights.")
            continue
        try:
            rerun(shelf, path, method, weights, device)
            yield Outcome(f"Verified {path}")
        except UsbenchError as error:
            yield Outcome(str(error), failed=True)


def rerun(
    shelf: Shelf, path: Path, method: str, weights: Path | None = None, device: str | None = None
) -> None:
    """Run `method`, which the caller chose and the file did not, and compare it with the entry."""
    if fault := _file_fault(shelf, path, shelf.verified_hashes().get(path)):
        raise UsbenchError(f"{path}: {fault}")
    stored = read_result(path)
    task = get_task(stored.task)
    fresh = _independent_result(method, task, stored.split, stored.conditions, weights, device)
    if fault := _disagreement(task.under(stored.protocol_version), stored, fresh):
        raise UsbenchError(f"{path} does not match a new run of {method}: {fault}.")
    if shelf == writable_shelf(task.name):
        shelf.set_verified(path, True)


def _independent_result(
    method: str,
    task: Task,
    split: str,
    conditions: Iterable[str],
    weights: Path | None,
    device: str | None,
) -> Result:
    """The method's result, or an error if a row scores otherwise when it is predicted alone."""
    # Before the whole run, so that nothing which that leaves on disk can help.
    alone = scores_alone(method, task, split, conditions, weights, device)
    result = evaluate(method, task, split, conditions, weights=weights, device=device)
    metric = task.rank_by.name
    for key, scores in alone.items():
        place = result.samples.targets.index(key.target.name)
        in_run = result.samples.scores[key.condition.name][metric][place]
        if abs(in_run - scores[metric]) > TOLERANCE:
            raise UsbenchError(
                f"{method} cannot be verified on {task.name} {split}: {key.id} has a {metric} of "
                f"{in_run:.3f} after other rows, and {scores[metric]:.3f} alone. A prediction "
                "may depend only on its own row, and on the generators that usbench seeds."
            )
    return result


def add_verified(
    method: str,
    task: Task,
    split: str,
    conditions: Sequence[str] = (),
    weights: Path | None = None,
    device: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Run a method and write its entry. One run is enough, since no file is taken on trust."""
    found = get_method(method)
    found.check_suits(task)
    free_path(task, split, found.name, overwrite)
    result = _independent_result(method, task, split, conditions, weights, device)
    if result.model.training_data is None:
        raise UsbenchError(f"{method} does not say what it was trained on. Use usbench submit.")
    (path,) = submit(result, result.name, result.model.training_data, overwrite=overwrite)
    writable_shelf(task.name).set_verified(path, True)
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
