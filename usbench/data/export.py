"""A split's inputs as plain files, for models that don't run in Python."""

import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import scipy.io
from numpy.typing import NDArray
from PIL import Image

from usbench.data.build import require
from usbench.data.rows import Row, read_rows
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import locked, remove_partial_files, write_bytes
from usbench.plumbing.parallel import parallel_map
from usbench.plumbing.progress import progress
from usbench.tasks import get_task
from usbench.tasks.targets import RowKey
from usbench.tasks.task import Task
from usbench.ultrasound.grey import WHITE

_INDEX = "index.csv"
_HEADER = "id,file,condition,height,width"
_MAT_HEADER_BYTES = 128
"""A .mat file starts with the time at which it was written."""


def export(
    task: str | Task,
    out: str | Path,
    split: str = "test",
    conditions: Iterable[str] = (),
    format: str | None = None,
    overwrite: bool = False,
    masks: bool = False,
) -> Path:
    """Write `out/TASK/ID.ext` for each row and, last, `index.csv` with the output shapes.

    `format` is png, npy or mat. `masks` also writes `masks/ID.png`, white where a row has tissue.
    Unless told to `overwrite`, it replaces no file that differs from what it would write.
    """
    task = get_task(task)
    suffix = format or task.signal.formats[0]
    if suffix not in task.signal.formats:
        raise UsbenchError(
            f"{suffix} files cannot hold {task.name}'s inputs. "
            f"Use --format {' or '.join(task.signal.formats)}."
        )
    keys = task.rows(split, conditions)
    tissue = task.tissue_rule() if masks else None
    require(task, split)
    folder = Path(out) / task.name

    def write(path: Path, array: NDArray) -> None:
        content, start = _encoded(array, path.suffix), 0
        if path.suffix == ".mat":
            start = _MAT_HEADER_BYTES
        if overwrite or not path.exists():
            write_bytes(path, content)
        elif path.read_bytes()[start:] != content[start:]:
            raise _in_the_way(path, "is not this export's; it may be a prediction")

    def write_row(row: Row) -> None:
        write(folder / f"{row.key.id}.{suffix}", row.input())
        if tissue:
            write(folder / "masks" / f"{row.key.id}.png", tissue(row.target()) * np.uint8(WHITE))

    with locked(folder):
        if not overwrite and (folder / _INDEX).exists() and not _is_index(task, folder / _INDEX):
            raise _in_the_way(folder / _INDEX, "is not one that export wrote")
        remove_partial_files(folder)
        remove_partial_files(folder / "masks")
        written = parallel_map(write_row, read_rows(task, split, keys))
        for _ in progress(written, f"Exporting {task.name}", len(keys)):
            pass
        lines = [_HEADER, *(_index_line(key, suffix) for key in keys), ""]
        write_bytes(folder / _INDEX, "\n".join(lines).encode())
    return folder


def _encoded(array: NDArray, suffix: str) -> bytes:
    content = io.BytesIO()
    if suffix == ".png":
        Image.fromarray(array).save(content, "png", compress_level=1)
    elif suffix == ".npy":
        np.save(content, array.astype(np.float32))
    else:
        scipy.io.savemat(content, {"input": array.astype(np.float32)})
    return content.getvalue()


def _index_line(key: RowKey, suffix: str) -> str:
    """Ids are safe file names, so nothing needs quoting."""
    return ",".join(map(str, [key.id, f"{key.id}.{suffix}", key.condition.name, *key.shape]))


def _is_index(task: Task, path: Path) -> bool:
    """Whether every line of the file is one that an export of the task writes."""
    keys = (key for split in task.splits for key in task.rows(split))
    ours = {_index_line(key, suffix) for key in keys for suffix in task.signal.formats}
    return set(path.read_text("utf-8", "replace").splitlines()) <= ours | {_HEADER}


def _in_the_way(path: Path, cause: str) -> UsbenchError:
    return UsbenchError(f"{path} exists and {cause}. Choose another --out, or pass --overwrite.")
