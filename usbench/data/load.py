"""A split as a `datasets.Dataset`."""

from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.parquet as pq

from usbench.data import store
from usbench.data.build import require
from usbench.plumbing.files import (
    PARTIAL_SUFFIX,
    cache_folder,
    locked,
    naming,
    remove_partial_files,
    sha256_of,
)
from usbench.tasks import get_task
from usbench.tasks.task import Task


def load(task: str | Task, split: str = "test") -> datasets.Dataset:
    """The rows that `datasets.load_dataset` gives, as NumPy arrays. Prepares only this split."""
    task = get_task(task)
    require(task, split)
    cache = cache_folder() / "datasets" / task.name / store.built_splits(task)[split].digest
    path = _sound_copy(cache)
    if path is None:
        with locked(cache):
            path = _sound_copy(cache) or _copy(task, split, cache)
    rows = datasets.Dataset.from_file(str(path), split=datasets.NamedSplit(split))
    return rows.with_format("numpy")


def _sound_copy(cache: Path) -> Path | None:
    """The copies that `datasets` makes have no checksum. Ours is named for its own."""
    return next((p for p in cache.glob("rows-*.arrow") if p.stem == f"rows-{sha256_of(p)}"), None)


def _copy(task: Task, split: str, cache: Path) -> Path:
    if not store.is_intact(task, split):
        raise store.damaged(task, split, store.split_folder(task, split), "a shard has changed")
    remove_partial_files(cache)
    partial, schema = cache / f".rows{PARTIAL_SUFFIX}", store.schema_of(task)
    with naming(cache), partial.open("wb") as file, pa.ipc.new_stream(file, schema) as writer:
        for shard in store.shard_paths(task, split):
            with pq.ParquetFile(shard) as rows:
                for group in range(rows.num_row_groups):
                    writer.write_table(rows.read_row_group(group).cast(schema))
    return partial.replace(cache / f"rows-{sha256_of(partial)}.arrow")
