"""Commands that run and score models."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from usbench.cli import options
from usbench.plumbing.errors import UsbenchError, command_line

if TYPE_CHECKING:
    from usbench.methods import Method
    from usbench.scoring.results import Result
    from usbench.tasks.task import Task


@click.command()
def methods() -> None:
    """List the installed methods."""
    from usbench.methods import method_names

    click.echo("\n".join(method_names()))


@click.command()
@click.argument("method")
@click.argument("names", metavar="[TASK]...", nargs=-1)
@click.option("--out", type=options.PATH, default="predictions", help="Writes OUT/TASK/ID.npy.")
@options.split
@options.conditions
@options.weights
@options.device
@options.seed
@options.overwrite
def predict(
    method: str,
    names: tuple[str, ...],
    out: Path,
    split: str,
    conditions: tuple[str, ...],
    **settings: Any,
) -> None:
    """Write a method's predictions. A rerun resumes.

    METHOD is an installed method or package.module:function. With no TASK, it runs on each
    downloaded task that it suits.
    """
    from usbench.scoring.predict import predict

    found, tasks = _method_and_tasks(method, names, split, conditions)
    for task in tasks:
        click.echo(f"Wrote {predict(found, task, out, split, conditions, **settings)}")
    click.echo(f"Next: {command_line('score', out)}")


@click.command()
@click.argument("predictions", type=options.PATH)
@options.inferred_split
@options.conditions
@options.as_json
def score(predictions: Path, split: str | None, conditions: tuple[str, ...], as_json: bool) -> None:
    """Score PREDICTIONS/TASK/ID.npy, .png, .tif or .mat."""
    from usbench.scoring.score import score

    print_results(score(predictions, split, conditions), as_json)


@click.command()
@click.argument("method")
@click.argument("names", metavar="[TASK]...", nargs=-1)
@options.split
@options.conditions
@options.weights
@options.device
@options.seed
@options.as_json
def evaluate(
    method: str,
    names: tuple[str, ...],
    split: str,
    conditions: tuple[str, ...],
    as_json: bool,
    **settings: Any,
) -> None:
    """Predict and score, with no files between.

    METHOD is an installed method or package.module:function. With no TASK, it runs on each
    downloaded task that it suits.
    """
    from usbench.scoring.evaluate import evaluate

    found, tasks = _method_and_tasks(method, names, split, conditions)
    print_results([evaluate(found, task, split, conditions, **settings) for task in tasks], as_json)


@click.command()
@click.argument("method")
@click.option("--task", help="[default: the recipe's]")
@click.option("--recipe", default="cpu", show_default=True, help="cpu, paper or a TOML file.")
@click.option(
    "--start-from",
    metavar="METHOD_OR_FILE",
    help="Train these weights further: METHOD for its shipped ones, a file or a run's folder.",
)
@click.option("--steps", type=click.IntRange(1), help="Stretch or shrink the schedule to this.")
@click.option("--out", type=options.PATH, help="[default: runs/METHOD-TASK]")
@options.device
@options.seed
@options.overwrite
def train_baseline(method: str, **request: Any) -> None:
    """Train a method, writing OUT/model.safetensors. A rerun resumes."""
    from usbench.methods import Training, get_method

    found = get_method(method)
    if found.train is None:
        raise UsbenchError(f"{found.name} has nothing to train. Run: usbench evaluate {method}")
    found.train(Training(**request))


def print_results(results: Sequence[Result], as_json: bool = False) -> None:
    for result in results:
        if result.lacking:
            click.echo(f"{result.task} is not scored on {' '.join(result.lacking)}.", err=True)
    if as_json:
        click.echo(json.dumps([result.to_dict() for result in results], indent=2, allow_nan=False))
        return
    from usbench.cli.terminal import print_table
    from usbench.leaderboard.board import Board
    from usbench.leaderboard.tables import score_table
    from usbench.tasks import get_task

    for result in results:
        print_table(score_table(result, Board.load(get_task(result.task), result.split)))


def _method_and_tasks(
    method: str, names: Sequence[str], split: str, conditions: Sequence[str]
) -> tuple[Method, list[Task]]:
    """Everything is checked before the first task starts, which may take an hour."""
    from usbench.data.build import require
    from usbench.data.store import built_splits
    from usbench.methods import get_method
    from usbench.signals import Signal
    from usbench.tasks import all_tasks, get_task

    tasks = [get_task(name) for name in dict.fromkeys(names)]
    found = get_method(method)
    suitable = [
        task
        for task in all_tasks().values()
        if found.fits(task, split)
        and set(conditions) <= {condition.name for condition in task.splits[split]}
    ]
    # Simulated RF takes seconds to make. The zoom demo is run only if it was asked for.
    is_rf = found.signal is Signal.RF
    tasks = tasks or [
        task
        for task in suitable
        if split in built_splits(task) or (is_rf and task.targets.generated)
    ]
    if not tasks:
        wanted = " and ".join([f"the split '{split}'", *conditions])
        raise UsbenchError(
            f"No downloaded task suits {found.name} and has {wanted}. "
            "Name a TASK, or run: usbench download"
        )
    for task in tasks:
        found.check_suits(task)
        task.conditions(split, conditions)
    for task in tasks:
        require(task, split)
    return found, tasks
