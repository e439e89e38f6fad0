"""Checking shards from elsewhere against what the task commits to."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from usbench.data import store
from usbench.data.rows import Row, read_shards
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.parallel import parallel_map
from usbench.plumbing.progress import progress
from usbench.tasks.targets import Pair
from usbench.tasks.task import Task


class _WrongRow(Exception):
    pass


def split_fault(task: Task, split: str, paths: Sequence[Path]) -> str | None:
    """Why the shards at `paths` are not the task's split, if they are not."""
    keys = task.rows(split)

    def checked(row: Row) -> Pair:
        key, pair, details = row.decoded()
        if pair[1].shape != key.shape:
            raise _WrongRow(f"{key.id} has the wrong shape")
        if fault := task.targets.fault(key, pair, details):
            raise _WrongRow(fault)
        return pair

    try:
        if not all(pq.read_schema(path).equals(store.schema_of(task)) for path in paths):
            return "its columns are not the task's"
        labels = [store.labels_of(task, key) for key in keys]
        stored = pq.read_table(paths, columns=list(labels[0]), partitioning=None).to_pylist()
        if stored != labels:
            return "its ids, groups or conditions are not the task's"
        rows = (row for rows in read_shards(task, split, paths, keys) for row in rows)
        pairs: Iterator[Pair] = iter(
            progress(parallel_map(checked, rows), f"Checking {split}", len(keys))
        )
        fault = task.targets.split_fault(split, pairs)
        for _ in pairs:  # a kind of targets may have read none of them
            pass
    except _WrongRow as error:
        return str(error)
    except (OSError, pa.ArrowException, RuntimeError, TypeError, ValueError, UsbenchError) as error:
        return f"a shard cannot be read ({type(error).__name__})"
    return fault
