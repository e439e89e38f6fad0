"""Write the checks of simulated tasks. A different output is a new protocol version.

python scripts/make_checks.py TASK...
"""

import sys

from usbench.plumbing.progress import progress
from usbench.tasks import get_task
from usbench.tasks.fingerprint import earned_fingerprint
from usbench.tasks.simulated import checked_arrays, projections
from usbench.tasks.targets import RowKey
from usbench.tasks.task import Task


def write_checks(task: Task) -> None:
    lines = []
    for split in task.splits.keys() - {"lite"}:
        for target in progress(task.targets.listing(split), f"{task.name} {split}", unit="target"):
            whole, details = task.targets.make(target)
            for key in (
                RowKey(target, condition) for condition in task.splits[split] if not condition.twin
            ):
                arrays = checked_arrays(key.pair(whole), details).values()
                values = (value for array in arrays for value in projections(key.id, array))
                lines.append(",".join([key.id, *(f"{value:.7g}" for value in values)]) + "\n")
    task.targets.checks.write_text("".join(sorted(lines)), newline="\n")


if __name__ == "__main__":
    for task in map(get_task, sys.argv[1:]):
        write_checks(task)
        print(f"{task.name} has the fingerprint {earned_fingerprint(task)}")
