"""A split as a `datasets.Dataset`."""

import glob
import shutil
from contextlib import suppress

import datasets
import pyarrow as pa

from usbench.data import store
from usbench.data.build import require
from usbench.plumbing.files import cache_folder, naming
from usbench.tasks import get_task
from usbench.tasks.task import Task


def load(task: str | Task, split: str = "test") -> datasets.Dataset:
    """The rows that `datasets.load_dataset` gives, as NumPy arrays. Prepares only this split."""
    task = get_task(task)
    require(task, split)
    cache = cache_folder() / "datasets" / task.name / store.built_splits(task)[split].digest
    files = [glob.escape(str(path)) for path in store.shard_paths(task, split)]

    def prepared() -> datasets.Dataset:
        with naming(cache):
            rows = datasets.Dataset.from_parquet(
                files, split=datasets.NamedSplit(split), cache_dir=str(cache)
            )
        return rows.with_format("numpy")

    if any(cache.rglob("*.arrow")):
        # A damaged copy is made again.
        with suppress(OSError, ValueError, pa.ArrowException):
            if len(rows := prepared()) == len(task.rows(split)):
                return rows
        shutil.rmtree(cache)
    # `datasets` does not check Parquet's checksums, so it would copy a damaged shard.
    if not store.is_intact(task, split):
        raise store.damaged(task, split, store.split_folder(task, split), "a shard has changed")
    return prepared()
