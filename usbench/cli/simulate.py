"""`usbench simulate`."""

import re
from pathlib import Path

import click

from usbench.plumbing.errors import UsbenchError


@click.command()
@click.option(
    "--scan",
    "scan_name",
    default="wide",
    show_default=True,
    metavar="wide|narrow|field-ii-cyst|FILE.toml",
    help="A preset, or your own scan file.",
)
@click.option(
    "--scatterers",
    "scatterer_file",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .npz with positions (N x 3, metres) and amplitudes, or a Field II .mat.",
)
@click.option(
    "--engine",
    type=click.Choice(["fast", "exact"]),
    default="fast",
    show_default=True,
    help="The fast engine needs an aperture that slides one element a line.",
)
@click.option("--lines", default=":", metavar="A:B", help="A Python slice.  [default: all]")
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The .npz to write: rf (samples x lines, from time 0, before depth gain) and fs.",
)
@click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
def simulate(
    scan_name: str, scatterer_file: Path, engine: str, lines: str, out: Path, overwrite: bool
) -> None:
    """Simulate beamformed RF lines from point scatterers."""
    import numpy as np

    from usbench.plumbing.files import atomic_write
    from usbench.simulation.exact import simulate_exact
    from usbench.simulation.fast import simulate_fast
    from usbench.simulation.scan import load_scan
    from usbench.simulation.scatterer_files import read_scatterers

    if out.suffix.lower() != ".npz":
        raise UsbenchError(f"--out {out} must end in .npz.")
    if out.exists() and not overwrite:
        raise UsbenchError(f"{out} exists. Choose another name, or add --overwrite.")
    scan = load_scan(scan_name)
    chosen = _parse_lines(lines, scan.lines.count)
    scatterers = read_scatterers(scatterer_file)
    run = simulate_fast if engine == "fast" else simulate_exact
    # Opened first, so that a folder that cannot be written is found before a long simulation.
    with atomic_write(out) as file:
        rf = run(scan, scatterers, chosen)
        np.savez(file, rf=rf, fs=scan.sampling_rate)
    click.echo(f"Wrote {out}: rf is {rf.shape[0]} samples x {rf.shape[1]} lines.")


def _parse_lines(text: str, count: int) -> slice:
    match = re.fullmatch(r"(-?\d+)?:(-?\d+)?(?::(-?[1-9]\d*)?)?", text.replace(" ", ""))
    if not match:
        raise UsbenchError(f"--lines {text} is not a slice. Line 6 alone, counted from 0, is 6:7.")
    chosen = slice(*(int(part) if part else None for part in match.groups()))
    if not range(count)[chosen]:
        raise UsbenchError(f"--lines {text} selects none of the scan's lines, which are 0:{count}.")
    return chosen
