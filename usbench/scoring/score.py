"""Scoring a folder of prediction files."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from numpy.typing import NDArray

from usbench.data.build import require
from usbench.data.rows import Row, read_rows
from usbench.formats.arrays import PICTURE_SUFFIXES, ArrayError, read_array
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.parallel import parallel_map
from usbench.plumbing.progress import progress
from usbench.scoring.folder import match_files, task_folders
from usbench.scoring.problems import Problems
from usbench.scoring.results import Provenance, Result, Scores, make_result
from usbench.scoring.run_file import RUN_FILE, read_run
from usbench.tasks.targets import RowKey
from usbench.tasks.task import Task


def score(
    predictions: str | Path, split: str | None = None, conditions: Iterable[str] = ()
) -> list[Result]:
    """A result for each task in the folder, or one error that lists every problem in it."""
    names = [conditions] if isinstance(conditions, str) else list(conditions)
    results, failures = [], []
    for task, folder in task_folders(Path(predictions)).items():
        try:
            results.append(_score_task(task, folder, split, names))
        except UsbenchError as error:
            failures.append(str(error))
    if failures:
        raise UsbenchError("\n".join(failures))
    return results


def read_prediction(task: Task, key: RowKey, path: Path) -> NDArray:
    return read_array(path, partial(task.signal.channel_axis, shape=key.shape))


def conformed_prediction(
    task: Task, key: RowKey, path: Path, target: NDArray
) -> tuple[NDArray, str]:
    """A file's prediction as the metrics take it, and the name of its stored type."""
    array, picture = read_prediction(task, key, path), path.suffix.lower() in PICTURE_SUFFIXES
    return task.signal.conform(array, key.shape, target, picture), array.dtype.name


def _score_task(task: Task, folder: Path, split: str | None, conditions: list[str]) -> Result:
    problems = Problems(str(folder))
    run = read_run(folder)
    if run and not run.complete:
        problems.add("`usbench predict` did not finish; run it again", RUN_FILE)
    if run and run.identity.fingerprint != task.lineage:
        problems.add(f"predicted from other data than today's {task.name}", RUN_FILE)
    submission = match_files(task, folder, split, conditions, problems)
    if not submission.files:
        problems.raise_any()
    require(task, submission.split)

    def score_file(row: Row) -> tuple[RowKey, tuple[Scores, str] | ArrayError]:
        path = submission.files[row.key]
        try:
            target = row.target()
            values, dtype = conformed_prediction(task, row.key, path, target)
            return row.key, (task.scores(row.key, values, target, row.details), dtype)
        except ArrayError as error:
            return row.key, error

    scores, dtypes = {}, set()
    outcomes = parallel_map(score_file, read_rows(task, submission.split, submission.files))
    for key, outcome in progress(outcomes, f"Scoring {task.name}", len(submission.files)):
        if isinstance(outcome, ArrayError):
            problems.add(outcome.cause, submission.files[key].name, outcome.detail)
        else:
            scores[key.id] = outcome[0]
            dtypes.add(outcome[1])
    problems.raise_any()
    provenance = run.provenance if run else Provenance()
    return make_result(task, submission.split, submission.conditions, scores, dtypes, provenance)
