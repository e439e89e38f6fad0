"""Reading rows from the store."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from math import prod
from operator import itemgetter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from usbench.data import store
from usbench.tasks.targets import Details, MadeRow, RowKey
from usbench.tasks.task import Task


@dataclass(frozen=True)
class Row:
    """Decodes its arrays when asked, so that the thread that needs one pays for it."""

    key: RowKey
    details: Details
    input: Callable[[], NDArray]
    target: Callable[[], NDArray]

    def decoded(self) -> MadeRow:
        return self.key, (self.input(), self.target()), self.details


def read_rows(task: Task, split: str, keys: Collection[RowKey]) -> Iterator[Row]:
    """The rows with these keys: targets in stored order, and each one's rows in that of `keys`."""
    for rows in read_shards(task, split, store.shard_paths(task, split), keys):
        yield from _decoding_once(rows)


def read_shards(
    task: Task, split: str, paths: Iterable[Path], keys: Collection[RowKey]
) -> Iterator[list[Row]]:
    """As `read_rows`, from any shards: a list for each target, and each row as it is stored."""
    order = {key.id: place for place, key in enumerate(keys)}
    wanted = {key.id: key for key in keys}
    twinned = {key.twin.id: key for key in keys if key.twin}
    for path in paths:
        try:
            for _, rows in groupby(
                _read_shard(task, path, wanted, twinned), lambda row: row.key.target
            ):
                yield sorted(rows, key=lambda row: order[row.key.id])
        except (OSError, pa.ArrowException) as error:
            raise store.damaged(task, split, path, str(error)) from error
    if wanted:
        cause = f"no row {next(iter(wanted))}"
        raise store.damaged(task, split, store.split_folder(task, split), cause)


def _read_shard(
    task: Task, path: Path, wanted: dict[str, RowKey], twinned: Mapping[str, RowKey]
) -> Iterator[Row]:
    """The shard's rows that are `wanted`, each of which is removed from it.

    A row that was added after the shard was written is made from its twin, found in `twinned`.
    """
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        for group in range(file.num_row_groups):
            ids = file.read_row_group(group, ["id"], use_threads=False)["id"].to_pylist()
            places = {twinned[each].id: row for row, each in enumerate(ids) if each in twinned}
            places |= {each: row for row, each in enumerate(ids)}
            if wanted.keys().isdisjoint(places):
                continue
            table = file.read_row_group(group, use_threads=False)
            for row_id, row in sorted(places.items(), key=itemgetter(1)):
                if key := wanted.pop(row_id, None):
                    details = {name: table[name][row].as_py() for name in task.columns}
                    input, target = (
                        partial(task.signal.from_arrow, table[a][row]) for a in store.ARRAYS
                    )
                    if ids[row] != row_id:
                        input = partial(_made_input, key, target)
                    yield Row(key, details, input, target)


def _made_input(key: RowKey, target: Callable[[], NDArray]) -> NDArray:
    return key.pair(target())[0]


def _decoding_once(rows: Sequence[Row]) -> list[Row]:
    """A target's rows all show its top left, so most are cut from one that is decoded anyway."""
    shapes = [row.key.shape for row in rows]
    largest_first = sorted(
        zip(shapes, (cache(row.target) for row in rows), strict=True), key=lambda s: -prod(s[0])
    )

    def target(height: int, width: int) -> NDArray:
        whole = next(read for (h, w), read in largest_first if h >= height and w >= width)
        return whole()[:height, :width].copy()

    return [
        Row(row.key, row.details, row.input, partial(target, *shape))
        for row, shape in zip(rows, shapes, strict=True)
    ]
