"""The Parquet store: one folder a task, laid out as a Hub repository.

A split's folder appears by one rename, index included, so it is either whole or absent.
"""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import atomic_write, home, sha256_of, write_bytes
from usbench.tasks.targets import MadeRow, RowKey
from usbench.tasks.task import Task

FORMAT_VERSION = 1
INDEX_NAME = "index.json"
ARRAYS = ("input", "target")


class Shard(msgspec.Struct, frozen=True):
    name: Annotated[str, msgspec.Meta(pattern=r"^[a-z]+-\d+-of-\d+\.parquet\Z")]
    size: int
    sha256: str


class Index(msgspec.Struct, frozen=True, omit_defaults=True):
    format_version: int
    task: str
    split: str
    fingerprint: str
    shards: list[Shard]
    layout: str | None = None
    """What `layout_of` gave. A split from before it was recorded is read, and then rewritten."""

    @property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:16]


def task_folder(task: Task) -> Path:
    return home() / task.name


def split_folder(task: Task, split: str) -> Path:
    return task_folder(task) / "data" / split


@cache
def layout_of(task: Task, split: str) -> str:
    """A digest of what a fingerprint leaves out: the split's size, shapes and columns."""
    targets = [(t.name, t.group, t.shape, t.subset) for t in task.targets.listing(split)]
    columns = [(name, column.dtype, column.nesting) for name, column in task.columns.items()]
    return hashlib.sha256(msgspec.json.encode([targets, columns])).hexdigest()[:16]


def parse_index(task: Task, split: str, path: Path) -> Index | None:
    """None unless the file is the index of shards from which this split can be read."""
    try:
        index = msgspec.json.decode(path.read_bytes(), type=Index)
    except msgspec.DecodeError, UnicodeDecodeError:
        return None
    if index.format_version > FORMAT_VERSION:
        raise UsbenchError(f"{path} was written by a newer usbench. Upgrade to read it.")
    same_rows = index.split == split and stored_version(task, index)
    return index if same_rows and index.layout in (None, layout_of(task, split)) else None


def stored_version(task: Task, index: Index) -> Task | None:
    """The version of the task whose rows the shards hold. Any others are made from their twins."""
    return next((each for each in task.versions if each.fingerprint == index.fingerprint), None)


def is_current(task: Task, index: Index | None) -> bool:
    """Whether a split is stored just as it would be today."""
    return index is not None and index.layout is not None and index.fingerprint == task.fingerprint


def read_index(task: Task, split: str) -> Index | None:
    """The index of a split that is built, with every shard in place."""
    folder = split_folder(task, split)
    try:
        index = parse_index(task, split, folder / INDEX_NAME)
        if index and all((folder / s.name).stat().st_size == s.size for s in index.shards):
            return index
    except FileNotFoundError, NotADirectoryError:
        pass
    return None


def built_splits(task: Task) -> dict[str, Index]:
    return {split: index for split in task.splits if (index := read_index(task, split))}


def is_intact(task: Task, split: str) -> bool:
    """Built, and every byte is as it was written."""
    index, folder = read_index(task, split), split_folder(task, split)
    return index is not None and all(sha256_of(folder / s.name) == s.sha256 for s in index.shards)


def write_index(task: Task, split: str, folder: Path, shards: Iterable[Path]) -> None:
    listed = [Shard(path.name, path.stat().st_size, sha256_of(path)) for path in shards]
    index = Index(
        FORMAT_VERSION, task.name, split, task.fingerprint, listed, layout_of(task, split)
    )
    write_bytes(folder / INDEX_NAME, msgspec.json.format(msgspec.json.encode(index)))


@cache
def schema_of(task: Task) -> pa.Schema:
    # Only writers pay for this import, which takes a second.
    import datasets

    text = datasets.Value("string")
    array = task.signal.feature({key.shape for split in task.splits for key in task.rows(split)})
    columns = {"id": text, "group": text, "condition": text, "input": array, "target": array}
    for name, column in task.columns.items():
        columns[name] = datasets.Value(column.dtype)
        for _ in range(column.nesting):
            columns[name] = datasets.Sequence(columns[name])
    schema = datasets.Features(columns).arrow_schema
    # datasets 4 renamed this type, and only the old name loads under every version.
    described = schema.metadata[b"huggingface"].replace(b'"_type": "List"', b'"_type": "Sequence"')
    return schema.with_metadata({"huggingface": described})


def labels_of(task: Task, key: RowKey) -> dict[str, Any]:
    """The columns of a row that follow from the task's declaration."""
    labels = {"id": key.id, "group": key.target.group, "condition": key.condition.name}
    subset = {task.subset_column: key.target.subset} if task.subset_column else {}
    return labels | subset | dict(key.condition.details(key.target.shape))


def encode_rows(task: Task, rows: Iterable[MadeRow]) -> pa.Table:
    schema, tables = schema_of(task), []
    for key, pair, details in rows:
        values = dict(details) | labels_of(task, key)
        arrays = dict(zip(ARRAYS, map(task.signal.to_arrow, pair), strict=True))
        columns = [arrays.get(f.name) or pa.array([values[f.name]], f.type) for f in schema]
        tables.append(pa.table(columns, schema=schema))
    return pa.concat_tables(tables)


def write_shard(task: Task, path: Path, groups: Iterable[pa.Table]) -> None:
    """Each table becomes a row group, which is what streaming fetches at once."""
    with (
        atomic_write(path) as file,
        pq.ParquetWriter(
            file,
            schema_of(task),
            use_dictionary=False,
            write_statistics=False,
            write_page_checksum=True,
            **task.signal.compression(ARRAYS),
        ) as writer,
    ):
        for table in groups:
            writer.write_table(table)


def shard_paths(task: Task, split: str) -> list[Path]:
    index = read_index(task, split)
    if index is None:
        raise UsbenchError(
            f"The {split} split of {task.name} is not in {home()}, or is incomplete. "
            f"Run: usbench download {task.name} --split {split}"
        )
    return [split_folder(task, split) / shard.name for shard in index.shards]


def damaged(task: Task, split: str, path: Path, cause: str) -> UsbenchError:
    return UsbenchError(
        f"{path} is damaged ({cause.strip()}). "
        f"To build it again, run: usbench download {task.name} --split {split}"
    )
