"""`usbench.add_task(name, scan=...)`: from a scan file to a task."""

from pathlib import Path

from usbench.own_tasks.storing import adding, install
from usbench.plumbing.errors import UsbenchError
from usbench.simulation.scan import load_scan, scan_path
from usbench.simulation.stages import stage_of
from usbench.tasks.own import OwnScan
from usbench.tasks.own_scan import task_scan
from usbench.tasks.task import Task


def add_scan_task(name: str, source: str | Path, frames: int, test_only: bool) -> Task:
    """`source` is a preset or a TOML file, and `frames` is the number of targets in `test`."""
    load_scan(source)  # Its errors name the file.
    text = scan_path(source).read_text(encoding="utf-8-sig")
    try:
        scan = task_scan(text)
    except ValueError as error:
        raise UsbenchError(
            f"{source}, at four samples a cycle of its excitation: {error}"
        ) from error
    stage = stage_of(scan)
    top, bottom = stage.imaged_depths
    # The smallest cyst's core is 3.5 mm across in the benchmark's phantoms.
    if 3.5e-3 * stage.size < 2 * max(scan.lines.spacing, scan.wavelength):
        raise UsbenchError(
            f"{source} shows {scan.lines.count} lines and {1e3 * (bottom - top):.3g} mm of depth, "
            "which is too little to measure a cyst in. Give it more lines or samples."
        )
    counts = {"test": frames, "lite": min(frames, 8)}
    if not test_only:
        counts = {"train": 8 * frames, "validation": -(-frames // 4)} | counts
    with adding(name):
        print(
            f"Frames of {scan.samples} samples x {scan.lines.count} lines at "
            f"{scan.sampling_rate / 1e6:g} MHz, from {stage.scatterers:,} scatterers: "
            + ", ".join(f"{count} in {split}" for split, count in counts.items()),
            flush=True,
        )
        return install(name, OwnScan(text, (scan.samples, scan.lines.count), counts))
