"""Write the checks of simulated and measured tasks. A different output is a new protocol version.

python scripts/make_checks.py TASK [SOURCE]
"""

import sys
import tempfile
from pathlib import Path

from usbench.plumbing.progress import progress
from usbench.tasks import get_task
from usbench.tasks.fingerprint import earned_fingerprint
from usbench.tasks.projected import checked_arrays, projections
from usbench.tasks.targets import RowKey
from usbench.tasks.task import Task


def write_checks(task: Task, source: str | None = None) -> None:
    splits = task.splits.keys() - {"lite"}
    targets = {target: split for split in splits for target in task.targets.listing(split)}
    lines = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        task.targets.open(list(targets), source, Path(scratch)) as read,
    ):
        for target, split in progress(targets.items(), task.name, unit="target"):
            whole, details = read(target)
            for key in (RowKey(target, c) for c in task.splits[split] if not c.twin):
                arrays = checked_arrays(key.pair(whole), details).values()
                values = (value for array in arrays for value in projections(key.id, array))
                lines.append(",".join([key.id, *(f"{value:.7g}" for value in values)]) + "\n")
    task.targets.checks.write_text("".join(sorted(lines)), newline="\n")


if __name__ == "__main__":
    task = get_task(sys.argv[1])
    write_checks(task, *sys.argv[2:])
    print(f"{task.name} has the fingerprint {earned_fingerprint(task)}")
