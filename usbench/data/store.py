"""The Parquet store: one folder a task, laid out as a Hub repository.

A split's folder appears by one rename, index included, so it is either whole or absent.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import imagecodecs
import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from usbench.formats.arrays import encode_png
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import atomic_write, home, sha256_of, write_bytes
from usbench.tasks.task import Details, RowKey, Signal, Task

if TYPE_CHECKING:
    import datasets

FORMAT_VERSION = 1
INDEX_NAME = "index.json"
_ARRAYS = ("input", "target")


class Shard(msgspec.Struct, frozen=True):
    name: Annotated[str, msgspec.Meta(pattern=r"^[a-z]+-\d+-of-\d+\.parquet\Z")]
    size: int
    sha256: str


class Index(msgspec.Struct, frozen=True):
    format_version: int
    task: str
    split: str
    fingerprint: str
    shards: list[Shard]

    @property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:16]


@dataclass(frozen=True)
class Row:
    """Decodes its arrays when asked, so that the thread that needs one pays for it."""

    key: RowKey
    details: Details
    _stored: dict[str, Any]

    def input(self) -> NDArray:
        return _decode(self._stored["input"])

    def target(self) -> NDArray:
        return _decode(self._stored["target"])


def task_folder(task: Task) -> Path:
    return home() / task.name


def split_folder(task: Task, split: str) -> Path:
    return task_folder(task) / "data" / split


def parse_index(task: Task, split: str, path: Path) -> Index | None:
    """None unless the file is an index of this split under today's protocol."""
    try:
        index = msgspec.json.decode(path.read_bytes(), type=Index)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    if index.format_version > FORMAT_VERSION:
        raise UsbenchError(f"{path} was written by a newer usbench. Upgrade to read it.")
    return index if (index.split, index.fingerprint) == (split, task.fingerprint) else None


def read_index(task: Task, split: str) -> Index | None:
    """The index of a split that is built, with every shard in place."""
    folder = split_folder(task, split)
    try:
        index = parse_index(task, split, folder / INDEX_NAME)
        if index and all((folder / s.name).stat().st_size == s.size for s in index.shards):
            return index
    except (FileNotFoundError, NotADirectoryError):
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
    index = Index(FORMAT_VERSION, task.name, split, task.fingerprint, listed)
    write_bytes(folder / INDEX_NAME, msgspec.json.format(msgspec.json.encode(index)))


def features(task: Task) -> "datasets.Features":
    # Only writers pay for this import, which takes a second.
    import datasets

    text = datasets.Value("string")
    array: Any = datasets.Image()
    if task.signal is Signal.RF:
        array = datasets.Array2D(task.targets.listing("test")[0].shape, "float32")
    columns = {"id": text, "group": text, "condition": text, "input": array, "target": array}
    for name, column in task.columns.items():
        columns[name] = datasets.Value(column.dtype)
        for _ in range(column.nesting):
            columns[name] = datasets.List(columns[name])
    return datasets.Features(columns)


def encode_row(
    task: Task, key: RowKey, pair: tuple[NDArray, NDArray], details: Details
) -> dict[str, Any]:
    record = {"id": key.id, "group": key.target.group, "condition": key.condition.name}
    if task.subset_column:
        record[task.subset_column] = key.target.subset
    return record | dict(zip(_ARRAYS, map(_encode, pair), strict=True)) | dict(details)


def write_shard(task: Task, path: Path, groups: Iterable[list[dict[str, Any]]]) -> None:
    """Each list of encoded rows becomes a row group, which is what streaming fetches at once."""
    schema = features(task).arrow_schema
    options: dict[str, Any] = {"compression": "none"}  # PNG is compressed already
    if task.signal is Signal.RF:
        leaves = [f"{name}.list.element.list.element" for name in _ARRAYS]
        options = {"compression": "zstd", "use_byte_stream_split": leaves}
    with (
        atomic_write(path) as file,
        pq.ParquetWriter(
            file,
            schema,
            use_dictionary=False,
            write_statistics=False,
            write_page_checksum=True,
            **options,
        ) as writer,
    ):
        for records in groups:
            columns = [_column([record[f.name] for record in records], f.type) for f in schema]
            writer.write_table(pa.table(columns, schema=schema))


def shard_paths(task: Task, split: str) -> list[Path]:
    index = read_index(task, split)
    if index is None:
        raise UsbenchError(
            f"The {split} split of {task.name} is not in {home()}, or is incomplete. "
            f"Run: usbench download {task.name} --split {split}"
        )
    return [split_folder(task, split) / shard.name for shard in index.shards]


def read_rows(task: Task, split: str, keys: Collection[RowKey]) -> Iterator[Row]:
    """The rows with these keys, in stored order."""
    wanted = {key.id: key for key in keys}
    for path in shard_paths(task, split):
        try:
            yield from read_shard(task, path, wanted)
        except (OSError, pa.ArrowException) as error:
            raise damaged(task, split, path, str(error)) from error
    if wanted:
        raise damaged(task, split, split_folder(task, split), f"no row {next(iter(wanted))}")


def read_shard(task: Task, path: Path, wanted: dict[str, RowKey]) -> Iterator[Row]:
    """The shard's rows that are `wanted`, each of which is removed from it."""
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        for group in range(file.num_row_groups):
            ids = file.read_row_group(group, ["id"], use_threads=False)["id"].to_pylist()
            if wanted.keys().isdisjoint(ids):
                continue
            table = file.read_row_group(group, use_threads=False)
            for row, row_id in enumerate(ids):
                if key := wanted.pop(row_id, None):
                    details = {name: table[name][row].as_py() for name in task.columns}
                    yield Row(key, details, {name: table[name][row] for name in _ARRAYS})


def damaged(task: Task, split: str, path: Path, cause: str) -> UsbenchError:
    return UsbenchError(
        f"{path} is damaged ({cause.strip()}). "
        f"To build it again, run: usbench download {task.name} --split {split}"
    )


def _encode(array: NDArray) -> Any:
    if array.dtype != np.uint8:
        return array
    return {"bytes": encode_png(array), "path": None}


def _decode(stored: pa.Scalar) -> NDArray:
    if isinstance(stored, pa.StructScalar):
        return imagecodecs.png_decode(stored["bytes"].as_py())
    samples = (stored.value if isinstance(stored, pa.ExtensionScalar) else stored).values
    return samples.flatten().to_numpy().reshape(len(samples), -1).copy()


def _column(values: list[Any], kind: pa.DataType) -> pa.Array:
    if not isinstance(kind, pa.ExtensionType):
        return pa.array(values, kind)
    frames = np.stack(values).astype(np.float32)
    nested = pa.array(frames.ravel())
    for length in frames.shape[:0:-1]:
        nested = pa.ListArray.from_arrays(np.arange(0, len(nested) + 1, length), nested)
    return pa.ExtensionArray.from_storage(kind, nested)
