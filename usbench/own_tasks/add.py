"""`usbench.add_task`: from a folder of images or RF to a task."""

import math
from pathlib import Path

from usbench.own_tasks.naming import FILE_TABLE, name_targets, write_file_table
from usbench.own_tasks.reading import FileReader
from usbench.own_tasks.report import describe
from usbench.own_tasks.storing import adding, install
from usbench.own_tasks.survey import find, survey
from usbench.plumbing.errors import UsbenchError
from usbench.signals import Signal
from usbench.tasks.kept_targets import kept_path
from usbench.tasks.own import TARGETS, OwnFrames, OwnImages
from usbench.tasks.task import Task

MOST_TEST_TARGETS = 20_000
"""A result of more would be too large to read."""
_JOURNAL = "reading.jsonl"


def add_task(
    name: str,
    folder: str | Path | None = None,
    *,
    scan: str | Path | None = None,
    test_only: bool = False,
    group_depth: int = 1,
    frames: int = 32,
    fs: float | None = None,
    fc: float | None = None,
    variable: str | None = None,
    axes: str | None = None,
) -> Task:
    """Make the task `name` from the images or RF in `folder`, and print what was made of them.

    `test_only` puts everything in `test`. Each subfolder `group_depth` levels down is a group, and
    with 0 none is. A file gives at most `frames` frames, evenly spaced. The rest are for RF, as in
    `enhance`: `fs` and `fc` are in Hz, `variable` names the array, and `axes` gives its layout.
    A run that was cut short resumes.

    In place of `folder`, `scan` names a scan file or preset under which phantoms are simulated:
    `frames` of them for `test`, and eight times as many for `train`.
    """
    if group_depth < 0 or frames < 1:
        raise UsbenchError("--group-depth must be 0 or more, and --frames 1 or more.")
    for option, value in (("fs", fs), ("fc", fc)):
        if value is not None and not 0 < value < math.inf:
            raise UsbenchError(f"--{option} must be a frequency in Hz, not {value:g}.")
    given = {"fs": fs, "fc": fc, "variable": variable, "axes": axes}
    rf_options = {option: value for option, value in given.items() if value is not None}
    if scan is not None:
        if folder is not None or rf_options or group_depth != 1:
            raise UsbenchError(
                "--scan takes no folder, and no option but --frames and --test-only."
            )
        from usbench.own_tasks.from_scan import add_scan_task

        return add_scan_task(name, scan, frames, test_only)
    if folder is None:
        raise UsbenchError("Give a folder of images or RF, or --scan FILE.toml.")
    source = Path(folder).expanduser().resolve()
    # Outside `adding`, so that a mistyped folder does not discard an unfinished run.
    found, signal = find(source, wants_rf=bool(rf_options))

    with adding(name) as own:
        reader = FileReader(signal, own / TARGETS, frames, rf_options)
        surveyed = survey(source, found, reader, own / _JOURNAL, group_depth, test_only)
        named = name_targets(name, surveyed)
        if (tested := sum(kept.split == "test" for kept in named.values())) > MOST_TEST_TARGETS:
            raise UsbenchError(
                f"{source} gives {tested:,} test targets, over the limit of {MOST_TEST_TARGETS:,}. "
                "Give fewer files, or lower --frames."
            )
        used = {kept_path(own / TARGETS, signal, kept.digest) for kept in named.values()}
        for unused in set((own / TARGETS).iterdir()) - used:
            unused.unlink()
        write_file_table(own / FILE_TABLE, named, surveyed)
        print("\n".join(describe(surveyed, frames)))
        print(
            f"The table of files, which leads from ids back to them: {own / FILE_TABLE}", flush=True
        )
        kind = OwnFrames if signal is Signal.RF else OwnImages
        task = install(name, kind(list(named.values())), [*surveyed.splits, "lite"])
        (own / _JOURNAL).unlink()
    return task
