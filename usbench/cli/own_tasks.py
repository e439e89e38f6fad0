"""Commands that add and remove tasks of the user's own."""

from pathlib import Path
from typing import Any

import click

from usbench.cli import options
from usbench.plumbing.errors import command_line


@click.command("add-task")
@click.argument("name")
@click.argument("folder", type=options.PATH, required=False)
@click.option(
    "--scan",
    metavar="PRESET|FILE.toml",
    help="Simulate phantoms under this scan, in place of FOLDER.",
)
@click.option("--test-only", is_flag=True, help="Put everything in the test split.")
@click.option(
    "--group-depth",
    default=1,
    show_default=True,
    help="How far down the subfolders that are patients lie; 0 if none are.",
)
@click.option(
    "--frames",
    default=32,
    show_default=True,
    help="The most to take from a file, evenly spaced. With --scan, how many to test on.",
)
@click.option("--fs", type=float, metavar="HZ", help="The sampling rate of RF. Only IQ needs it.")
@click.option("--fc", type=float, metavar="HZ", help="The carrier of IQ.")
@click.option("--variable", help="The array that holds the RF, where a file has several.")
@click.option("--axes", help="The order of the RF's axes, as in lines,samples,frames.")
def add_task(name: str, folder: Path | None, **settings: Any) -> None:
    """Make a task of a folder of images, DICOM, loops or RF. A rerun resumes.

    Folders named train, validation and test are kept as the splits. Otherwise groups are split
    70/10/20: each subfolder is one, as is a DICOM patient. Nothing leaves USBENCH_HOME.
    """
    from usbench.own_tasks.add import add_task

    task = add_task(name, folder, **settings)
    click.echo(
        f"Added {name}, with {task.reference} on its boards. "
        f"Next: {command_line('evaluate', 'METHOD', name)}"
    )


@click.command("remove-task")
@click.argument("name")
def remove_task(name: str) -> None:
    """Delete usbench's copy of a task that you added, and its board's entries."""
    from usbench.own_tasks.storing import remove_task

    remove_task(name)
    click.echo(f"Removed {name} and its board. The folder that it was made from is untouched.")
