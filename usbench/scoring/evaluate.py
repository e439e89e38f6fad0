"""Predicting and scoring with no files between."""

from collections.abc import Iterable
from pathlib import Path

from usbench.data.build import require
from usbench.data.rows import Row, read_rows
from usbench.methods import Method, Model
from usbench.methods.calling import Prediction
from usbench.plumbing.parallel import parallel_map
from usbench.plumbing.progress import progress
from usbench.scoring.journal import ScoredRow, journal
from usbench.scoring.results import Result, make_result
from usbench.scoring.runner import Runner
from usbench.tasks import get_task
from usbench.tasks.task import Task


def evaluate(
    model: str | Method | Model,
    task: str | Task,
    split: str = "test",
    conditions: Iterable[str] = (),
    *,
    weights: str | Path | None = None,
    device: str | None = None,
    seed: int = 0,
) -> Result:
    """Score a function, a wrapped network or a method's name on a task's split.

    `conditions` are those to run, by default all that fit the model. `weights` replaces a method's
    own, `device` is a name that torch knows, and `seed` seeds the generators for each row.
    """
    declared = get_task(task)
    runner = Runner(model, declared, split, weights, device, seed)
    names = runner.conditions(conditions)
    keys = declared.rows(split, names)
    require(declared, split)

    def measure(predicted: tuple[Row, Prediction]) -> ScoredRow:
        row, (values, dtype, seconds) = predicted
        scores = declared.scores(row.key, values, row.target(), row.details)
        return ScoredRow(row.key.id, scores, dtype.name, seconds)

    with journal(runner, declared) as (done, add):
        todo = [key for key in keys if key.id not in done]
        # The model runs in this thread, while others score what it has returned.
        predictions = ((row, runner.predict(row)) for row in read_rows(declared, split, todo))
        label = f"Evaluating {runner.identity.method} on {declared.name}"
        for scored in progress(parallel_map(measure, predictions), label, len(todo)):
            add(scored)
    return make_result(
        declared,
        split,
        names,
        {key.id: done[key.id].scores for key in keys},
        (done[key.id].dtype for key in keys),
        runner.provenance({key: done[key.id].seconds for key in keys}),
    )
