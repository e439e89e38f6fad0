"""Commands about results and leaderboards."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from usbench.cli import options
from usbench.cli.models import print_results
from usbench.plumbing.errors import UsbenchError

if TYPE_CHECKING:
    from usbench.leaderboard.formats import Report
    from usbench.methods import TrainingData

_metrics = click.option(
    "--metric", "metrics", multiple=True, help="Repeatable.  [default: the one that ranks]"
)
_format = click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "latex", "markdown"]),
    default="table",
    show_default=True,
)


@click.command()
@click.argument("predictions", type=options.PATH)
@click.option("--name", required=True, help="What the boards call the method.")
@click.option(
    "--training-data",
    type=click.Choice(["official", "extra", "none"]),
    required=True,
    help="official: the train split alone. extra: anything more, pretraining included.",
)
@click.option("--parameters", type=click.IntRange(0), help="The model's size.")
@click.option("--recipe", help="A short name for how it was trained.")
@click.option("--steps", type=click.IntRange(0), help="Training steps.")
@click.option("--training-hours", type=click.FloatRange(0, 1e9), help="Training time.")
@click.option("--training-hardware", help="What it was trained on, such as '1 A100'.")
@click.option("--training-scales", type=click.FloatRange(1, 1e3), nargs=2, help="Least and most.")
@options.inferred_split
@options.conditions
@options.overwrite
def submit(
    predictions: Path,
    name: str,
    training_data: TrainingData,
    split: str | None,
    conditions: tuple[str, ...],
    overwrite: bool,
    **model: Any,
) -> None:
    """Score predictions and put them on the leaderboard."""
    from usbench.leaderboard.entries import name_fault
    from usbench.leaderboard.shelves import checkout_shelf
    from usbench.leaderboard.submit import free_path, submit
    from usbench.methods import ModelInfo
    from usbench.scoring.folder import split_held, task_folders
    from usbench.scoring.score import score
    from usbench.tasks import installed_tasks

    if fault := name_fault(name):
        raise UsbenchError(f"--name: {fault}.")
    for task, folder in task_folders(predictions).items():
        free_path(task, split or split_held(task, folder), name.strip(), overwrite)
    results = score(predictions, split, conditions)
    print_results(results)
    for path in submit(results, name, training_data, model=ModelInfo(**model), overwrite=overwrite):
        click.echo(f"Wrote {path}")
    if not any(result.task in installed_tasks() for result in results):
        click.echo("It is on the board of your own task, which stays in your data folder.")
    elif checkout_shelf():
        click.echo("To join the public board, run `make generated` and open a pull request.")
    else:
        click.echo(
            "It is on your own board. To publish it, copy it into a checkout's leaderboards/."
        )


@click.command()
@click.argument("names", metavar="[TASK]...", nargs=-1)
@click.option("--split", help="Only this split.  [default: test and lite]")
@click.option(
    "--method",
    "methods",
    multiple=True,
    help="Only this entry, result file or folder of predictions. Repeatable.",
)
@options.conditions
@_metrics
@click.option("--verified", is_flag=True, help="Rank the verified entries alone.")
@_format
@click.option("--html", type=options.PATH, metavar="DIR", help="Write a static site instead.")
@options.overwrite
def leaderboard(
    names: tuple[str, ...], form: str, html: Path | None, overwrite: bool, **choices: Any
) -> None:
    """Show the leaderboards, your own entries included."""
    from usbench.leaderboard.listing import board
    from usbench.tasks import installed_tasks

    listing = board(names, **choices)
    if html:
        from usbench.site.build import build_site

        # A site is for publishing, so the user's own tasks are on it only if they are named.
        views = [v for v in listing.views if names or v.board.task.name in installed_tasks()]
        if not views:
            raise UsbenchError("Those are on tasks of your own. To put one on a site, name it.")
        click.echo(f"Wrote {build_site(views, html, overwrite)}")
    else:
        _print(listing, form)


@click.command()
@click.argument("first", metavar="A")
@click.argument("rivals", metavar="B...", nargs=-1, required=True)
@click.option("--task", multiple=True, help="Only this task. Repeatable.")
@click.option("--split", help="Only this split.")
@options.conditions
@_metrics
@click.option("--subset", help="Only the targets of this class or organ.")
@_format
def compare(first: str, rivals: tuple[str, ...], form: str, **choices: Any) -> None:
    """Test A against each B: paired differences, intervals and Holm-corrected p-values.

    Each is an entry's name, a result file or a folder of predictions.
    """
    from usbench.leaderboard.compare import compare

    _print(compare(first, *rivals, **choices), form)


def _print(report: Report, form: str) -> None:
    if form == "table":
        from usbench.cli.terminal import print_table

        for table in report.tables():
            print_table(table, piped_width=100)
    else:
        click.echo(getattr(report, f"to_{form}")().encode(), nl=False)


@click.command()
@click.argument("methods", metavar="[METHOD]...", nargs=-1)
@click.option("--task", "names", multiple=True, help="Re-run only this task. Repeatable.")
@click.option("--split", help="Re-run only this split.")
@click.option("--add", is_flag=True, help="Write METHOD's entry for --task and --split.")
@options.conditions
@options.weights
@options.device
@options.overwrite
def verify(
    methods: tuple[str, ...],
    names: tuple[str, ...],
    split: str | None,
    add: bool,
    conditions: tuple[str, ...],
    weights: Path | None,
    device: str | None,
    overwrite: bool,
) -> None:
    """Check every result file. Re-run each METHOD, and mark its entries as verified."""
    from usbench.leaderboard import verify
    from usbench.tasks import get_task

    tasks = [get_task(name) for name in names]
    if add:
        if not (methods and tasks and split):
            raise click.UsageError("--add needs METHOD, --task and --split.")
        for method in methods:
            for task in tasks:
                path = verify.add_verified(
                    method, task, split, conditions, weights, device, overwrite
                )
                click.echo(f"Wrote and verified {path}")
        return
    if conditions or overwrite:
        raise click.UsageError("--condition and --overwrite go with --add.")
    click.echo(f"{verify.check_files()} result files are sound.")
    failures = []
    for method in methods:
        for outcome in verify.verify_entries(method, names, split, weights, device):
            if outcome.failed:
                failures.append(outcome.message)
            else:
                click.echo(outcome.message)
    if failures:
        raise UsbenchError("\n".join(failures))
