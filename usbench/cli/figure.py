"""The command that draws a paper's figure."""

from pathlib import Path
from typing import Any

import click

from usbench.cli import options


@click.command()
@click.argument("task")
@click.argument("methods", metavar="A [B]...", nargs=-1, required=True)
@click.option("--condition", required=True, help="Such as x4 or snr30.")
@click.option("--out", type=options.PATH, required=True, help="A .png or .pdf file.")
@click.option("--split", help="[default: that of the ids or a folder, or test]")
@click.option("--id", "ids", multiple=True, help="This row. Repeatable.  [default: the first]")
@click.option("--best", default=0, metavar="N", help="The N rows where A leads B by most.")
@click.option("--worst", default=0, metavar="N", help="The N rows where A leads B by least.")
@click.option(
    "--crop",
    type=float,
    nargs=4,
    metavar="LEFT TOP WIDTH HEIGHT",
    help="In pixels, or for RF in the axes' units.  [default: found in tissue]",
)
@click.option("--errors", is_flag=True, help="Add error maps.")
@click.option("--metric", "metrics", multiple=True, help="Show this score. Repeatable.")
@click.option("--label", "labels", multiple=True, help="What to call A, then B, and so on.")
@options.device
@options.overwrite
def figure(task: str, methods: tuple[str, ...], condition: str, out: Path, **choices: Any) -> None:
    """Draw methods side by side, for a paper.

    Each is an installed method, package.module:function or a folder of predictions.
    """
    from usbench.figures.figure import figure

    for shown in figure(task, methods, condition, out, **choices):
        click.echo(f"--id {shown.id} --crop {' '.join(f'{side:.5g}' for side in shown.crop)}")
    click.echo(f"Wrote {out}")
