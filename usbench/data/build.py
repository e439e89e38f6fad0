"""Building a task's splits from its source, resumably."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from usbench.data import store
from usbench.data.card import has_current_card, write_local_card
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import home, locked, remove_partial_files
from usbench.plumbing.parallel import parallel_map
from usbench.plumbing.progress import progress
from usbench.tasks import get_task
from usbench.tasks.fingerprint import earned_fingerprint
from usbench.tasks.public_images import PublicImages, central_crop
from usbench.tasks.simulated import Simulated
from usbench.tasks.task import Details, RowKey, Signal, Target, Task

_SHARD_SAMPLES = {Signal.IMAGE: 100_000_000, Signal.RF: 16_000_000}
"""Of targets: up to about 120 MB a shard, which is the most work that a kill can lose."""

MadeRow = tuple[RowKey, tuple[NDArray, NDArray], Details]
RowMaker = Callable[[str, Target], Iterator[MadeRow]]
"""The rows of one target in a split."""


def download(
    task: str | Task, splits: Iterable[str] = (), source: str | Path | None = None
) -> Path:
    """Build the task's splits, or those named, and return its folder.

    `source` is a folder, a zip file or a zip file's URL. Splits that are intact are left alone.
    A simulated task's `train` split is large, so it is built only when named.
    """
    declared = get_task(task)
    return complete(declared, splits, partial(_build, declared, source))


def default_splits(task: Task) -> list[str]:
    simulated = isinstance(task.targets, Simulated)
    return [split for split in task.splits if not (simulated and split == "train")]


def complete(task: Task, splits: Iterable[str], make: Callable[[list[str], Path], None]) -> Path:
    """Have `make` install those splits that are not intact, given a folder for unfinished work."""
    wanted = list(dict.fromkeys([splits] if isinstance(splits, str) else splits))
    for split in wanted:
        task.conditions(split)
    wanted = wanted or default_splits(task)
    if not (all(store.is_intact(task, split) for split in wanted) and has_current_card(task)):
        workspace = home() / ".building" / task.name
        with locked(workspace):
            scratch = workspace / task.fingerprint
            scratch.mkdir(exist_ok=True)
            # Another process may have done the work while this one waited.
            if missing := [split for split in wanted if not store.is_intact(task, split)]:
                make(missing, scratch)
            write_local_card(task)
            shutil.rmtree(scratch)
    return store.task_folder(task)


def require(task: Task, split: str) -> None:
    """Make sure that the split can be read, by simulating it, or say how to get it."""
    task.conditions(split)
    if isinstance(task.targets, Simulated) and not store.read_index(task, split):
        download(task, split)
    store.shard_paths(task, split)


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


def _build(task: Task, source: str | Path | None, splits: Sequence[str], scratch: Path) -> None:
    earned = earned_fingerprint(task)
    if earned != task.fingerprint:
        raise UsbenchError(
            f"{task.name} would get the fingerprint {earned} here, not {task.fingerprint}: its "
            "manifest or checks were edited, or this Pillow resizes differently. "
            "Reinstall usbench and Pillow."
        )
    with _row_maker(task, splits, source, scratch) as make:
        for split in splits:
            _write_split(task, split, make, scratch / split)
            install_split(task, split, scratch / split)


def simulated_rows(task: Task, split: str, target: Target) -> Iterator[MadeRow]:
    """Each is checked against the committed projections."""
    assert isinstance(task.targets, Simulated)
    for key, pair, details in _rows(task, split, target, *task.targets.make(target)):
        if fault := task.targets.fault(key, pair, details):
            raise UsbenchError(
                f"This machine did not simulate the benchmark's data: {fault}. Reinstall usbench. "
                "If that does not help, please report your platform and your library versions."
            )
        yield key, pair, details


def _rows(
    task: Task, split: str, target: Target, whole: NDArray, details: Details
) -> Iterator[MadeRow]:
    for condition in task.splits[split]:
        key = RowKey(target, condition)
        yield key, key.pair(whole), {**details, **condition.details(target.shape)}


@contextmanager
def _row_maker(
    task: Task, splits: Sequence[str], source: str | Path | None, scratch: Path
) -> Iterator[RowMaker]:
    public = task.targets
    if not isinstance(public, PublicImages):
        yield partial(simulated_rows, task)
        return
    # Scoring imports this module, and should not wait for an HTTP client to load.
    from usbench.data.fetch import verified_source

    def make(split: str, target: Target) -> Iterator[MadeRow]:
        whole = central_crop(opened.grey(public.image_of(target)), target.shape)
        return _rows(task, split, target, whole, {})

    images = {public.image_of(target): None for split in splits for target in public.listing(split)}
    with verified_source(task.name, public, list(images), source, scratch) as opened:
        yield make


def _write_split(task: Task, split: str, make: RowMaker, folder: Path) -> None:
    def encode(target: Target) -> list[dict[str, Any]]:
        return [store.encode_row(task, *row) for row in make(split, target)]

    targets = task.targets.listing(split)
    largest = max(height * width for height, width in (target.shape for target in targets))
    per_shard = max(1, _SHARD_SAMPLES[task.signal] // (largest * len(task.splits[split])))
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
