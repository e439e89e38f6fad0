"""`usbench simulate`."""

import re
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from usbench.plumbing.errors import UsbenchError

if TYPE_CHECKING:
    from usbench.simulation import Scan, Scatterers

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.option(
    "--scan",
    "scan_name",
    default="wide",
    show_default=True,
    metavar="PRESET|FILE.toml",
    help="wide, narrow, linear-128, field-ii-cyst, or your own scan file.",
)
@click.option(
    "--scatterers",
    "scatterer_file",
    type=_FILE,
    help="A .npz with positions (N x 3, metres) and amplitudes, or a Field II .mat.",
)
@click.option(
    "--phantom",
    type=click.Choice(["speckle", "points"]),
    help="Fill the scan's field with a phantom, in place of --scatterers.",
)
@click.option("--seed", type=click.IntRange(0), help="Which phantom.  [default: 0]")
@click.option(
    "--engine",
    type=click.Choice(["fast", "exact"]),
    default="fast",
    show_default=True,
    help="The fast engine is within -35 dB of the exact one.",
)
@click.option("--lines", default=":", metavar="A:B", help="A Python slice.  [default: all]")
@click.option(
    "--out",
    type=_FILE,
    help="The .npz to write: rf (samples x lines, from time 0, before depth gain) and fs.",
)
@click.option("--picture", type=_FILE, help="A B-mode to write, as .png, .pdf or .svg.")
@click.option("--overwrite", is_flag=True, help="Replace the outputs if they exist.")
def simulate(
    scan_name: str,
    scatterer_file: Path | None,
    phantom: str | None,
    seed: int | None,
    engine: str,
    lines: str,
    out: Path | None,
    picture: Path | None,
    overwrite: bool,
) -> None:
    """Simulate beamformed RF lines from point scatterers."""
    import numpy as np

    from usbench.plumbing.files import atomic_write
    from usbench.simulation import load_scan, read_scatterers, simulate_exact, simulate_fast
    from usbench.simulation.pictures import save_bmode

    if (scatterer_file is None) == (phantom is None):
        raise UsbenchError("Give either --scatterers FILE, or --phantom speckle or points.")
    if seed is not None and not phantom:
        raise UsbenchError("--seed chooses a phantom, so it does not go with --scatterers.")
    if not (out or picture):
        raise UsbenchError("Give --out FILE.npz, --picture FILE.png, or both.")
    inputs = [Path(scan_name), *filter(None, [scatterer_file])]
    _check_output("--out", out, (".npz",), inputs, overwrite)
    _check_output("--picture", picture, (".png", ".pdf", ".svg"), inputs, overwrite)
    scan = load_scan(scan_name)
    chosen = _parse_lines(lines, scan.lines.count)
    if scatterer_file:
        scatterers = read_scatterers(scatterer_file)
    else:
        scatterers = _phantom(scan, phantom, seed or 0)
    source = scatterer_file or "the phantom"
    if not _are_within(scan, scatterers, scan.deepest_heard + scan.aperture_size):
        raise _out_of_view(scan, scatterers, source)

    run = simulate_fast if engine == "fast" else simulate_exact
    with ExitStack() as stack:
        # Opened first, so that a folder that cannot be written is found before a long simulation.
        files = {path: stack.enter_context(atomic_write(path)) for path in (out, picture) if path}
        rf = run(scan, scatterers, chosen)
        # Some lines of a frame may well be silent.
        if not rf.any() and (
            rf.shape[1] == scan.lines.count or not _are_within(scan, scatterers, 0)
        ):
            raise _out_of_view(scan, scatterers, source)
        if out:
            np.savez(files[out], rf=rf, fs=scan.sampling_rate)
        if picture:
            save_bmode(files[picture], picture.suffix[1:].lower(), scan, rf, chosen)
    written = " and ".join(map(str, files))
    click.echo(f"Wrote {written}: rf is {rf.shape[0]} samples x {rf.shape[1]} lines.")


def _check_output(
    option: str, path: Path | None, suffixes: tuple[str, ...], inputs: list[Path], overwrite: bool
) -> None:
    if path is None:
        return
    if path.suffix.lower() not in suffixes:
        raise UsbenchError(f"{option} {path} must end in {' or '.join(suffixes)}.")
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise UsbenchError(f"{option} {path} is also an input. Choose another name.")
    if path.exists() and not overwrite:
        raise UsbenchError(f"{path} exists. Choose another name, or add --overwrite.")


def _phantom(scan: Scan, kind: str | None, seed: int) -> Scatterers:
    from usbench.randomness import stream
    from usbench.simulation import resolution_phantom, speckle_phantom

    random = stream("simulate", seed)
    if kind == "points":
        return resolution_phantom(random, scan).scatterers
    # The evaluation photographs stay unseen by anything that is trained on these frames.
    return speckle_phantom(random, "training", scan).scatterers


def _are_within(scan: Scan, scatterers: Scatterers, aside: float) -> bool:
    """Whether any that can be heard lies within `aside` of the scan's lines."""
    from usbench.simulation.exact import is_audible

    x, lines = scatterers.positions[:, 0], scan.line_positions
    near = (x >= lines[0] - aside) & (x <= lines[-1] + aside)
    return bool((near & is_audible(scan, scatterers)).any())


def _out_of_view(scan: Scan, scatterers: Scatterers, source: Path | str) -> UsbenchError:
    if not scatterers.amplitudes.any():
        return UsbenchError(f"{source} has no scatterer with an amplitude other than 0.")
    (left, _, top), (right, _, bottom) = (
        1e3 * scatterers.positions.min(0),
        1e3 * scatterers.positions.max(0),
    )
    first, last = 1e3 * scan.line_positions[[0, -1]]
    return UsbenchError(
        f"No scatterer of {source} is in view, so the frame would be all zeros. They lie at x from "
        f"{left:.3g} to {right:.3g} mm and z from {top:.3g} to {bottom:.3g} mm, but the scan shows "
        f"x from {first:.3g} to {last:.3g} mm and z to {1e3 * scan.sample_depths[-1]:.3g} mm. "
        "Positions are x, y and z, in metres."
    )


def _parse_lines(text: str, count: int) -> slice:
    match = re.fullmatch(r"(-?\d+)?:(-?\d+)?(?::(-?[1-9]\d*)?)?", text.replace(" ", ""))
    if not match:
        raise UsbenchError(f"--lines {text} is not a slice. Line 6 alone, counted from 0, is 6:7.")
    chosen = slice(*(int(part) if part else None for part in match.groups()))
    if not range(count)[chosen]:
        raise UsbenchError(f"--lines {text} selects none of the scan's lines, which are 0:{count}.")
    return chosen
