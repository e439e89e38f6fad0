"""Scoring a few rows in new processes, where a model can remember nothing of their targets."""

import multiprocessing
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from usbench.data.build import require
from usbench.data.rows import read_rows
from usbench.plumbing.errors import UsbenchError
from usbench.scoring.results import Scores
from usbench.scoring.runner import Runner
from usbench.tasks import get_task
from usbench.tasks.targets import RowKey
from usbench.tasks.task import Task


def scores_alone(
    method: str,
    task: Task,
    split: str,
    conditions: Iterable[str],
    weights: Path | None = None,
    device: str | None = None,
) -> dict[RowKey, Scores]:
    """A row of each condition. No process sees two rows of one target."""
    require(task, split)
    # The last targets are those that a whole run reaches with the most to remember.
    targets, chosen = task.targets.listing(split)[::-1], task.conditions(split, conditions)
    scores: dict[RowKey, Scores] = {}
    for start in range(0, len(chosen), len(targets)):
        keys = list(map(RowKey, targets, chosen[start:], strict=False))
        job = method, task.name, split, [key.id for key in keys], weights, device
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            try:
                by_id = process.submit(_scores, *job).result()
            except BrokenProcessPool as error:
                raise UsbenchError(f"The process that ran {method} on single rows died.") from error
        scores |= {key: by_id[key.id] for key in keys}
    return scores


def _scores(
    method: str, name: str, split: str, ids: Sequence[str], weights: Path | None, device: str | None
) -> dict[str, Scores]:
    task = get_task(name)
    runner = Runner(method, task, split, weights, device)
    rows = read_rows(task, split, [key for key in task.rows(split) if key.id in ids])
    return {
        row.key.id: task.scores(row.key, runner.predict(row).values, row.target(), row.details)
        for row in rows
    }
