"""Building a task's splits from its source, resumably."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import batched, islice
from math import prod
from pathlib import Path

import numpy as np

from usbench.data import store
from usbench.data.card import has_current_card, write_local_card
from usbench.data.rows import Row, read_shards
from usbench.plumbing.errors import UsbenchError, command_line
from usbench.plumbing.files import building_folder, home, locked, remove_partial_files
from usbench.plumbing.parallel import parallel_map
from usbench.plumbing.progress import progress
from usbench.tasks import get_task
from usbench.tasks.fingerprint import earned_fingerprint
from usbench.tasks.targets import MadeRow, Reader, RowKey, SourceError, Target
from usbench.tasks.task import Task

RowsOf = Callable[[Sequence[Target]], Iterable[Iterable[MadeRow]]]
"""The rows of each of some targets. The work is done as they are iterated, on other threads."""
Make = Callable[[Sequence[str], Sequence[str], Path], None]
"""From the splits that are wanted, those that are missing, and a folder for unfinished work."""


def download(
    task: str | Task, splits: Iterable[str] = (), source: str | Path | None = None
) -> Path:
    """Build the task's splits, or those named, and return its folder.

    `source` is a folder, a zip file or a zip file's URL, and is checked even if nothing is missing.
    Splits that are intact are left alone. A large simulated `train` split is built only when named.
    """
    declared = get_task(task)
    if source is not None and declared.targets.generated:
        raise UsbenchError(f"{declared.name} is made here, so it takes no source.")
    return complete(declared, splits, partial(_build, declared, source), always=source is not None)


def default_splits(task: Task) -> list[str]:
    return [split for split in task.splits if not (task.targets.generated and split == "train")]


def complete(task: Task, splits: Iterable[str], make: Make, always: bool = False) -> Path:
    """Have `make` install those splits that are not intact, and upgrade the others.

    `always` calls it even if there are none, so that it can check where they would come from.
    """
    wanted = list(dict.fromkeys([splits] if isinstance(splits, str) else splits))
    for split in wanted:
        task.conditions(split)
    wanted = wanted or default_splits(task)
    sound = all(store.is_intact(task, split) for split in wanted)
    if always or not sound or (_writable(task) and (_outdated(task) or not has_current_card(task))):
        with _workspace(task) as scratch:
            # Another process may have done the work while this one waited.
            missing = [split for split in wanted if not store.is_intact(task, split)]
            if missing or always:
                make(wanted, missing, scratch)
            _upgrade(task, scratch)
    return store.task_folder(task)


def require(task: Task, split: str) -> None:
    """Make sure that the split can be read, by simulating it, or say how to get it."""
    task.conditions(split)
    if task.targets.generated and not store.read_index(task, split):
        download(task, split)
    store.shard_paths(task, split)
    upgrade(task)


def upgrade(task: Task) -> None:
    """Rewrite the splits that an earlier usbench stored. A read-only folder is read as it is."""
    if _outdated(task) and _writable(task):
        with _workspace(task) as scratch:
            _upgrade(task, scratch)


def _outdated(task: Task) -> list[str]:
    built = store.built_splits(task)
    return [split for split, index in built.items() if not store.is_current(task, index)]


def _writable(task: Task) -> bool:
    return all(os.access(folder, os.W_OK) for folder in (home(), store.task_folder(task)))


@contextmanager
def _workspace(task: Task) -> Iterator[Path]:
    """The task's lock, and a folder for unfinished work that only a failure leaves behind."""
    workspace = building_folder(task.name)
    with locked(workspace):
        scratch = workspace / task.fingerprint
        scratch.mkdir(exist_ok=True)
        yield scratch
        write_local_card(task)
        shutil.rmtree(scratch)


def _upgrade(task: Task, scratch: Path) -> None:
    for split in _outdated(task):
        # A damaged split is left for the reader to name, and for `download` to build again.
        if store.is_intact(task, split):
            rewrite_split(task, split, store.shard_paths(task, split), scratch)


def rewrite_split(task: Task, split: str, shards: Sequence[Path], scratch: Path) -> None:
    """Install the split from sound `shards` in any layout, adding the rows that they lack."""
    _check_fingerprint(task)

    def rows_of(targets: Sequence[Target]) -> Iterator[Iterable[MadeRow]]:
        wanted = set(targets)
        keys = [key for key in task.rows(split) if key.target in wanted]
        return (map(Row.decoded, rows) for rows in read_shards(task, split, shards, keys))

    _write_split(task, split, rows_of, scratch, "Upgrading")


def install_split(task: Task, split: str, staged: Path) -> None:
    """Move a finished split into the task's folder."""
    folder = store.split_folder(task, split)
    folder.parent.mkdir(parents=True, exist_ok=True)
    if not store.built_splits(task):
        # With no card, `datasets` would guess the splits, and might call this one `train`.
        write_local_card(task, coming=split)
    if folder.exists():
        replaced = staged.with_name(f"{split}-replaced")
        shutil.rmtree(replaced, ignore_errors=True)
        folder.rename(replaced)
    staged.rename(folder)
    write_local_card(task)


def _check_fingerprint(task: Task) -> None:
    earned = earned_fingerprint(task)
    if earned != task.fingerprint:
        raise UsbenchError(
            f"{task.name} would get the fingerprint {earned} here, not {task.fingerprint}: its "
            "manifest or checks were edited, or this Pillow resizes differently. "
            "Reinstall usbench and Pillow."
        )


def _build(
    task: Task,
    source: str | Path | None,
    wanted: Sequence[str],
    missing: Sequence[str],
    scratch: Path,
) -> None:
    _check_fingerprint(task)
    targets = [target for split in missing or wanted for target in task.targets.listing(split)]
    try:
        with task.targets.open(targets, source, scratch) as read:
            for split in missing:
                rows_of = partial(map, partial(made_rows, task, split, read))
                _write_split(task, split, rows_of, scratch, "Building")
    except SourceError as error:
        again = command_line("download", task.name, "--source", error.source)
        raise UsbenchError(f"{error}\nand then run\n  {again}") from error


def made_rows(task: Task, split: str, read: Reader, target: Target) -> Iterator[MadeRow]:
    """The rows of one target in a split, each checked against what the task commits to."""
    whole, details = read(target)
    for condition in task.hardest_first(split):
        key = RowKey(target, condition)
        pair = key.pair(whole)
        height, width = key.shape
        if pair[1].shape != key.shape or not np.array_equal(pair[1], whole[:height, :width]):
            raise UsbenchError(
                f"{task.name}: the target of {key.id} must be the top left {height} × {width} of "
                f"its whole target, whose shape is listed as {target.shape} and is {whole.shape}."
            )
        twinned = condition.twin in task.splits[split]
        if not twinned and (fault := task.targets.fault(key, pair, details)):
            raise UsbenchError(
                f"This machine did not make the benchmark's data: {fault}. Reinstall usbench. "
                "If that does not help, please report your platform and your library versions."
            )
        yield key, pair, details


def _write_split(task: Task, split: str, rows_of: RowsOf, scratch: Path, verb: str) -> None:
    folder = scratch / f"{split}-{store.layout_of(task, split)}"
    targets = task.targets.listing(split)
    largest = max(prod(target.shape) for target in targets)
    per_shard = max(1, task.signal.shard_samples // (largest * len(task.splits[split])))
    batches = list(batched(targets, per_shard, strict=False))
    paths = [folder / f"{split}-{n:05}-of-{len(batches):05}.parquet" for n in range(len(batches))]
    remove_partial_files(folder)
    todo = {path: batch for path, batch in zip(paths, batches, strict=True) if not path.exists()}
    remaining = [target for batch in todo.values() for target in batch]
    label = f"{verb} {task.name} {split}"
    store.schema_of(task)  # imports `datasets` on this thread
    encoded = parallel_map(partial(store.encode_rows, task), rows_of(remaining))
    groups = iter(progress(encoded, label, len(remaining), "target"))
    for path, batch in todo.items():
        store.write_shard(task, path, islice(groups, len(batch)))
    next(groups, None)  # closes the bar and the threads
    store.write_index(task, split, folder, paths)
    install_split(task, split, folder)
