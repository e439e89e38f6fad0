"""A split as a `datasets.Dataset`."""

import glob

import datasets

from usbench.data import store
from usbench.data.build import require
from usbench.files import cache_folder
from usbench.tasks import get_task
from usbench.tasks.task import Task


def load(task: str | Task, split: str = "test") -> datasets.Dataset:
    """The rows that `datasets.load_dataset` gives, as NumPy arrays. Prepares only this split."""
    task = get_task(task)
    require(task, split)
    cache = cache_folder() / "datasets" / store.built_splits(task)[split].digest
    files = [glob.escape(str(path)) for path in store.shard_paths(task, split)]
    rows = datasets.Dataset.from_parquet(
        files,
        split=datasets.NamedSplit(split),
        cache_dir=str(cache),
    )
    return rows.with_format("numpy")
