"""A row's tissue mask, for users to train with and to look at."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from usbench.plumbing.errors import UsbenchError
from usbench.tasks import get_task
from usbench.tasks.task import Task


def tissue_mask(task: str | Task, target: ArrayLike) -> NDArray[np.bool_]:
    """True at the pixels that `task`'s tissue metrics count in a row's `target`."""
    rule, values = get_task(task).tissue_rule(), np.asarray(target)
    with np.errstate(invalid="ignore"):
        grey = values.astype(np.uint8)
    if values.ndim != 2 or not np.array_equal(grey, values):
        raise UsbenchError(
            "A mask is made from a row's target: height × width whole grey levels from 0 to 255, "
            f"not {' × '.join(map(str, values.shape))} values up to {values.max():g}."
        )
    return rule(grey)
