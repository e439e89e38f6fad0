"""Options that several commands take."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)

split = click.option("--split", default="test", show_default=True, help="Which split.")
inferred_split = click.option("--split", help="Which split.  [default: inferred from the ids]")
conditions = click.option(
    "--condition", "conditions", multiple=True, help="Only this condition. Repeatable."
)
weights = click.option("--weights", type=PATH, help="Weights to use in place of the shipped ones.")
device = click.option("--device", help="cpu, cuda, cuda:N or mps.  [default: the best there is]")
seed = click.option("--seed", default=0, show_default=True, help="Seeds all random draws.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace what is already there.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
