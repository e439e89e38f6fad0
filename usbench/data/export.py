"""A split's inputs as plain files, for models that don't run in Python."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import scipy.io
from PIL import Image

from usbench.data.build import require
from usbench.data.rows import Row, read_rows
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import locked, remove_partial_files, write_bytes
from usbench.plumbing.parallel import parallel_map
from usbench.plumbing.progress import progress
from usbench.tasks import get_task
from usbench.tasks.task import Task


def export(
    task: str | Task,
    out: str | Path,
    split: str = "test",
    conditions: Iterable[str] = (),
    format: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write `out/TASK/ID.ext` for each row and, last, `index.csv` with the output shapes."""
    task = get_task(task)
    suffix = format or task.signal.formats[0]
    if suffix not in task.signal.formats:
        raise UsbenchError(
            f"{suffix} files cannot hold {task.name}'s inputs. "
            f"Use --format {' or '.join(task.signal.formats)}."
        )
    keys = task.rows(split, conditions)
    require(task, split)
    folder = Path(out) / task.name

    def write(row: Row) -> None:
        content = io.BytesIO()
        if suffix == "png":
            Image.fromarray(row.input()).save(content, "png", compress_level=1)
        elif suffix == "npy":
            np.save(content, row.input().astype(np.float32))
        else:
            scipy.io.savemat(content, {"input": row.input().astype(np.float32)})
        path = folder / f"{row.key.id}.{suffix}"
        # A .mat file starts with the time it was written.
        start = 128 if suffix == "mat" else 0
        if overwrite or not path.exists():
            write_bytes(path, content.getvalue())
        elif path.read_bytes()[start:] != content.getvalue()[start:]:
            raise UsbenchError(
                f"{path} exists and is not this input; it may be a prediction. "
                "Choose another --out, or pass --overwrite."
            )

    with locked(folder):
        remove_partial_files(folder)
        written = parallel_map(write, read_rows(task, split, keys))
        for _ in progress(written, f"Exporting {task.name}", len(keys)):
            pass
        text = io.StringIO()
        table = csv.writer(text, lineterminator="\n")
        table.writerow(["id", "file", "condition", "height", "width"])
        table.writerows([k.id, f"{k.id}.{suffix}", k.condition.name, *k.shape] for k in keys)
        write_bytes(folder / "index.csv", text.getvalue().encode())
    return folder
