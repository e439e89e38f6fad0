"""The tasks. Other packages add theirs through the entry-point group `usbench.tasks`."""

from functools import cache
from importlib.metadata import entry_points

from usbench.plumbing.errors import unknown
from usbench.tasks.breast_usg import ZOOM_BREAST_USG
from usbench.tasks.clinical_tasks import ZOOM_BUSI, ZOOM_USENHANCE
from usbench.tasks.phantom_tasks import RF_RESOLUTION, RF_SPECKLE, ZOOM_SIM
from usbench.tasks.task import Task

BUILT_IN = (ZOOM_BUSI, ZOOM_BREAST_USG, ZOOM_USENHANCE, ZOOM_SIM, RF_SPECKLE, RF_RESOLUTION)


@cache
def all_tasks() -> dict[str, Task]:
    plugged_in = [entry.load() for entry in entry_points(group="usbench.tasks")]
    return {task.name: task for task in (*BUILT_IN, *plugged_in)}


def get_task(task: str | Task) -> Task:
    if isinstance(task, Task):
        return task
    if task not in all_tasks():
        raise unknown("task", task, all_tasks())
    return all_tasks()[task]
