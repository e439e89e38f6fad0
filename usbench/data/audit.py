"""Checking shards from elsewhere against what the task commits to."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from usbench.data import store
from usbench.data.rows import Row, read_shards
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.parallel import parallel_map
from usbench.plumbing.progress import progress
from usbench.tasks.targets import Pair, RowKey
from usbench.tasks.task import Task


class _WrongRow(Exception):
    pass


def split_fault(task: Task, split: str, paths: Sequence[Path], ordered: bool) -> str | None:
    """Why the shards at `paths` are not the task's split, if they are not.

    A target's rows are `ordered` hardest first, or else as the task declares its conditions.
    """
    targets = task.targets.listing(split)
    keys = [RowKey(target, condition) for target in targets for condition in task.splits[split]]
    try:
        if not all(pq.read_schema(path).equals(store.schema_of(task)) for path in paths):
            return "its columns are not the task's"
        labels = [store.labels_of(task, key) for key in (task.rows(split) if ordered else keys)]
        stored = pq.read_table(paths, columns=list(labels[0]), partitioning=None).to_pylist()
        if stored != labels:
            return "its ids, groups or conditions are not the task's"
        checked = parallel_map(
            partial(_checked, task, split), read_shards(task, split, paths, keys)
        )
        pairs = chain.from_iterable(progress(checked, f"Checking {split}", len(targets), "target"))
        fault = task.targets.split_fault(split, pairs)
        for _ in pairs:  # a kind of targets may have read none of them
            pass
    except _WrongRow as error:
        return str(error)
    except (OSError, pa.ArrowException, RuntimeError, TypeError, ValueError, UsbenchError) as error:
        return f"a shard cannot be read ({type(error).__name__})"
    return fault


def _checked(task: Task, split: str, rows: Sequence[Row]) -> list[Pair]:
    """The pairs of one target's rows that have no twin."""
    if len(rows) != len(task.splits[split]):
        raise _WrongRow(f"the rows of {rows[0].key.target.name} are not in one shard")
    decoded = {key: (pair, details) for key, pair, details in map(Row.decoded, rows)}
    for key, (pair, details) in decoded.items():
        if pair[1].shape != key.shape:
            raise _WrongRow(f"{key.id} has the wrong shape")
        if key.twin in decoded:
            (_, target), _ = decoded[key.twin]
            if not all(map(np.array_equal, pair, key.pair(target), strict=True)):
                raise _WrongRow(f"{key.id} is not made from the target of {key.twin.id}")
        elif fault := task.targets.fault(key, pair, details):
            raise _WrongRow(fault)
    return [pair for key, (pair, _) in decoded.items() if key.twin not in decoded]
