"""Building a task's splits from its source, resumably."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from usbench.data import store
from usbench.data.card import write_local_card
from usbench.errors import UsbenchError
from usbench.files import home, locked, remove_partial_files
from usbench.parallel import parallel_map
from usbench.progress import progress
from usbench.tasks import get_task
from usbench.tasks.fingerprint import earned_fingerprint
from usbench.tasks.public_images import PublicImages, central_crop
from usbench.tasks.task import RowKey, Target, Task

_SHARD_SAMPLES = 100_000_000
"""Target pixels or RF samples in a shard, which is the most work that a kill can lose."""

TargetReader = Callable[[Target], NDArray]


def download(
    task: str | Task, splits: Iterable[str] = (), source: str | Path | None = None
) -> Path:
    """Build the task's splits, or those named, and return its folder.

    `source` is a folder, a zip file or a zip file's URL. Splits that are intact are left alone.
    """
    task = get_task(task)
    wanted = list(dict.fromkeys([splits] if isinstance(splits, str) else splits))
    for split in wanted:
        task.conditions(split)
    wanted = wanted or list(task.splits)
    if not all(store.is_intact(task, split) for split in wanted):
        with workspace(task) as scratch:
            # Another process may have done the work while this one waited.
            missing = [split for split in wanted if not store.is_intact(task, split)]
            if missing:
                _build(task, missing, source, scratch)
    write_local_card(task)
    return store.task_folder(task)


def require(task: Task, split: str) -> None:
    """Make sure that the split can be read, or say how to get it."""
    task.conditions(split)
    store.shard_paths(task, split)


@contextmanager
def workspace(task: Task) -> Iterator[Path]:
    """Lock the task and give a folder for unfinished work, which is kept only after a failure."""
    folder = home() / ".building" / task.name
    with locked(folder):
        scratch = folder / task.fingerprint
        scratch.mkdir(exist_ok=True)
        yield scratch
        shutil.rmtree(scratch)


def install_split(task: Task, split: str, staged: Path) -> None:
    """Move a finished split from the workspace into the task's folder."""
    folder = store.split_folder(task, split)
    folder.parent.mkdir(parents=True, exist_ok=True)
    if folder.exists():
        replaced = staged.with_name(f"{split}-replaced")
        shutil.rmtree(replaced, ignore_errors=True)
        folder.rename(replaced)
    staged.rename(folder)
    write_local_card(task)


def _build(task: Task, splits: Sequence[str], source: str | Path | None, scratch: Path) -> None:
    earned = earned_fingerprint(task)
    if earned != task.fingerprint:
        raise UsbenchError(
            f"{task.name} would get the fingerprint {earned} here, not {task.fingerprint}: its "
            "manifest was edited, or this Pillow resizes differently. Reinstall usbench and Pillow."
        )
    with _target_reader(task, splits, source, scratch) as read:
        for split in splits:
            _write_split(task, split, read, scratch / split)
            install_split(task, split, scratch / split)


@contextmanager
def _target_reader(
    task: Task, splits: Sequence[str], source: str | Path | None, scratch: Path
) -> Iterator[TargetReader]:
    # Scoring imports this module, and should not wait for an HTTP client to load.
    from usbench.data.fetch import verified_source

    public = task.targets
    assert isinstance(public, PublicImages)
    images = {public.image_of(target): None for split in splits for target in public.listing(split)}
    with verified_source(task.name, public, list(images), source, scratch) as opened:
        yield lambda target: central_crop(opened.grey(public.image_of(target)), target.shape)


def _write_split(task: Task, split: str, read: TargetReader, folder: Path) -> None:
    def encode(target: Target) -> list[dict[str, Any]]:
        whole = read(target)
        keys = [RowKey(target, condition) for condition in task.splits[split]]
        return [
            store.encode_row(task, key, key.pair(whole), key.condition.details(target.shape))
            for key in keys
        ]

    targets = task.targets.listing(split)
    largest = max(height * width for height, width in (target.shape for target in targets))
    per_shard = max(1, _SHARD_SAMPLES // (largest * len(task.splits[split])))
    batches = [targets[start : start + per_shard] for start in range(0, len(targets), per_shard)]
    paths = [folder / f"{split}-{n:05}-of-{len(batches):05}.parquet" for n in range(len(batches))]
    remove_partial_files(folder)
    todo = {path: batch for path, batch in zip(paths, batches, strict=True) if not path.exists()}
    remaining = [target for batch in todo.values() for target in batch]
    label = f"Building {task.name} {split}"
    groups = iter(progress(parallel_map(encode, remaining), label, len(remaining), "target"))
    for path, batch in todo.items():
        store.write_shard(task, path, islice(groups, len(batch)))
    next(groups, None)  # closes the bar and the threads
    store.write_index(task, split, folder, paths)
