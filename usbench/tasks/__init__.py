"""The tasks. Other packages add theirs through the entry-point group `usbench.tasks`."""

import os
from collections.abc import Collection
from functools import cache
from importlib.metadata import entry_points
from itertools import chain, count
from pathlib import Path

from usbench.plumbing.errors import UsbenchError, command_line, unknown
from usbench.plumbing.progress import say
from usbench.tasks.breast_usg import ZOOM_BREAST_USG
from usbench.tasks.clinical_tasks import ZOOM_BUSI, ZOOM_USENHANCE
from usbench.tasks.own import own_names, own_task, suggested_name
from usbench.tasks.phantom_tasks import RF_RESOLUTION, RF_SPECKLE, ZOOM_SIM
from usbench.tasks.rf_measured import RF_MEASURED
from usbench.tasks.task import Task

BUILT_IN = (
    ZOOM_BUSI,
    ZOOM_BREAST_USG,
    ZOOM_USENHANCE,
    ZOOM_SIM,
    RF_SPECKLE,
    RF_RESOLUTION,
    RF_MEASURED,
)


@cache
def installed_tasks() -> dict[str, Task]:
    plugged_in = [entry.load() for entry in entry_points(group="usbench.tasks")]
    return {task.name: task for task in (*BUILT_IN, *plugged_in)}


def all_tasks() -> dict[str, Task]:
    """The installed tasks, and then the user's own. One that cannot be read stops no other."""
    tasks = dict(installed_tasks())
    for name in own_names():
        try:
            tasks[name] = get_task(name)
        except UsbenchError as error:
            say(f"Leaving out {name}: {error}")
    return tasks


def get_task(task: str | Task) -> Task:
    if isinstance(task, Task):
        return task
    if task in installed_tasks():
        return installed_tasks()[task]
    if task in own_names():
        return own_task(task)
    names = [*installed_tasks(), *own_names()]
    if os.path.isdir(task):  # noqa: PTH112 (a Path raises if the name is too long)
        raise _not_added(task, names)
    raise unknown("task", str(task), names)


def _not_added(folder: str, taken: Collection[str]) -> UsbenchError:
    wanted = suggested_name(Path(folder).resolve().name)
    name = next(n for n in chain([wanted], (f"{wanted}-{k}" for k in count(2))) if n not in taken)
    guess = f" Did you mean the task {wanted}?" if name != wanted else ""
    return UsbenchError(
        f"{folder} is a folder, not a task.{guess} To make it one, run\n"
        f"  {command_line('add-task', name, folder)}\nand then give {name} in its place."
    )
