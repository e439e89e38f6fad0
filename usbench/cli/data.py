"""Commands about tasks and their data."""

from pathlib import Path

import click

from usbench.cli import options
from usbench.plumbing.errors import UsbenchError


@click.command()
def tasks() -> None:
    """List the tasks, and which splits are downloaded."""
    from usbench.cli.terminal import print_table
    from usbench.data.store import built_splits
    from usbench.plumbing.files import home
    from usbench.plumbing.table import Table
    from usbench.tasks import all_tasks

    rows = [
        [
            task.name,
            task.about.summary,
            ", ".join(f"{split} {len(task.targets.listing(split))}" for split in task.splits),
            " ".join(c.name if c.ranked else f"({c.name})" for c in task.conditions("test")),
            task.rank_by.name,
            ", ".join(built_splits(task)) or "nothing",
        ]
        for task in all_tasks().values()
    ]
    header = ["task", "what it is", "targets", "conditions (unranked)", "ranked by", "downloaded"]
    print_table(Table(f"Tasks, with data in {home()}", header, rows))


@click.command()
@click.argument("names", metavar="[TASK]...", nargs=-1)
@click.option("--split", "splits", multiple=True, help="Only this split. Repeatable.")
@click.option("--source", help="A folder, zip file or zip file's URL that holds the data.")
@click.option("--from", "namespace", help="Fetch what `usbench publish` put in this Hub namespace.")
def download(
    names: tuple[str, ...], splits: tuple[str, ...], source: str | None, namespace: str | None
) -> None:
    """Get and verify the data of some tasks, or of all."""
    from usbench.data import build
    from usbench.data.card import loading_example
    from usbench.data.store import built_splits
    from usbench.plumbing.errors import unknown
    from usbench.tasks import all_tasks, get_task

    if source and namespace:
        raise click.UsageError("Give --source or --from, not both.")
    chosen = [get_task(name) for name in names]
    if not chosen:
        known = dict.fromkeys(split for task in all_tasks().values() for split in task.splits)
        for split in set(splits) - set(known):
            raise unknown("split", split, known)
        chosen = [t for t in all_tasks().values() if not splits or t.splits.keys() & set(splits)]
    # Beside tasks that need it, a source is not meant for those that are simulated.
    sourced = [task for task in chosen if not task.targets.generated] or chosen
    failed = []
    for task in chosen:
        wanted = [split for split in splits if names or split in task.splits]
        try:
            if namespace:
                from usbench.hub.fetch import download_from_hub

                folder = download_from_hub(task, namespace, wanted)
            else:
                folder = build.download(task, wanted, source if task in sourced else None)
        except UsbenchError as error:
            failed.append(task.name)
            state = "left as it was" if built_splits(task) else "missing"
            click.echo(f"{task.name}: {state}. {error}", err=True)
            continue
        built = list(built_splits(task))
        click.echo(f"{task.name}: ready ({', '.join(built)})")
        shown = wanted[0] if wanted and "test" not in wanted else "test"
        if not splits and "train" in task.splits.keys() - built:
            click.echo(f"  For the large train split: usbench download {task.name} --split train")
        click.echo(f"  {loading_example(task, folder.as_posix(), shown)}")
    if failed:
        raise UsbenchError(f"Not downloaded: {', '.join(failed)}.")


@click.command()
@click.argument("task")
def path(task: str) -> None:
    """Print a task's folder, for datasets.load_dataset."""
    from usbench.data.build import upgrade
    from usbench.data.store import built_splits, task_folder
    from usbench.tasks import get_task

    if not built_splits(get_task(task)):
        raise UsbenchError(f"{task} is not downloaded. Run: usbench download {task}")
    upgrade(get_task(task))
    click.echo(task_folder(get_task(task)))


@click.command()
@click.argument("task")
@click.option("--out", type=options.PATH, required=True, help="Writes OUT/TASK/ID.ext.")
@click.option(
    "--format",
    "suffix",
    type=click.Choice(["png", "npy", "mat"]),
    help="[default: png, and npy for RF]",
)
@click.option("--masks", is_flag=True, help="Also write each row's tissue mask, to look at.")
@options.split
@options.conditions
@options.overwrite
def export(
    task: str,
    out: Path,
    suffix: str | None,
    masks: bool,
    split: str,
    conditions: tuple[str, ...],
    overwrite: bool,
) -> None:
    """Write a split's inputs as files, with their output shapes in index.csv."""
    from usbench.data.export import export

    folder = export(task, out, split, conditions, suffix, overwrite, masks)
    click.echo(f"Wrote the inputs to {folder}. index.csv gives the shape of each prediction.")
