"""Checking shards from elsewhere against what the task commits to."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from usbench.data import store
from usbench.plumbing.parallel import parallel_map
from usbench.plumbing.progress import progress
from usbench.tasks.public_images import PublicImages
from usbench.tasks.simulated import Simulated
from usbench.tasks.task import Task

Pair = tuple[NDArray, NDArray]


class _WrongRow(Exception):
    pass


def pixels_digest(pairs: Iterable[Pair]) -> str:
    """Of every input and target of a split, in order: what `PublicImages.split_digests` holds."""
    digest = hashlib.sha256()
    for pair in pairs:
        for array in pair:
            digest.update(f"{array.dtype.name} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()[:32]


def split_fault(task: Task, split: str, paths: Sequence[Path]) -> str | None:
    keys = task.rows(split)

    def checked(row: store.Row) -> Pair:
        pair = row.input(), row.target()
        stated = dict(row.key.condition.details(row.key.target.shape))
        if task.subset_column:
            stated[task.subset_column] = row.key.target.subset
        if pair[1].shape != row.key.shape or any(row.details[k] != v for k, v in stated.items()):
            raise _WrongRow(f"{row.key.id} has the wrong shape or columns")
        if isinstance(task.targets, Simulated) and (
            fault := task.targets.fault(row.key, pair, row.details)
        ):
            raise _WrongRow(fault)
        return pair

    try:
        schema = store.features(task).arrow_schema
        if not all(pq.read_schema(path).equals(schema) for path in paths):
            return "its columns are not the task's"
        labels = [
            tuple(row.values())
            for path in paths
            for row in pq.read_table(path, columns=["id", "group", "condition"]).to_pylist()
        ]
        if labels != [(key.id, key.target.group, key.condition.name) for key in keys]:
            return "its ids, groups or conditions are not the task's"
        wanted = {key.id: key for key in keys}
        rows = (row for path in paths for row in store.read_shard(task, path, wanted))
        digest = pixels_digest(
            progress(parallel_map(checked, rows), f"Checking {split}", len(keys))
        )
    except _WrongRow as error:
        return str(error)
    except (OSError, pa.ArrowException, RuntimeError, TypeError, ValueError) as error:
        return f"a shard cannot be read ({type(error).__name__})"
    if isinstance(task.targets, PublicImages) and digest != task.targets.split_digests.get(split):
        return "its pixels are not the benchmark's"
    return None
