"""Doing the jobs. An output is replaced only if it is provably ours, and once the new is whole."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from usbench.enhancing.jobs import Job
from usbench.enhancing.record import Checksum, Record, State, checksum
from usbench.formats.arrays import ArrayError, decoding
from usbench.formats.opening import parts
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import atomic_write, remove_partial_copies, remove_partial_files
from usbench.plumbing.progress import progress
from usbench.signals import Signal

Enhancer = Callable[[Path, str, BinaryIO, BinaryIO | None], None]
"""Given a source and the suffix of a format, writes the output and, if asked, a picture."""


def run(
    jobs: list[Job], enhancers: dict[Signal, Enhancer], record: Record | None, overwrite: bool
) -> None:
    """A bad file does not stop the rest. With a `record`, the caller must lock its folder."""
    outputs = [path for job in jobs for path in job.outputs]
    for path in outputs:
        if path.is_dir():
            raise UsbenchError(f"{path} is a folder, where a file must go. Choose another --out.")
        if path.exists() and not overwrite and not (record and record.knows(path)):
            raise UsbenchError(f"{path} exists. Choose another --out, or pass --overwrite.")
    if record:
        for folder in {path.parent for path in outputs}:
            remove_partial_files(folder)
    else:
        for path in outputs:
            remove_partial_copies(path)
    faults = []
    for job in progress(jobs, "Enhancing", unit="file", quiet=len(jobs) == 1):
        try:
            with decoding():
                source_sum = checksum(*parts(job.source)) if record else ()
            if overwrite or not record or _is_due(job, record, source_sum):
                _write(job, enhancers[job.signal], record, source_sum)
        except ArrayError as error:
            faults.append(f"{job.source}: {error}.")
    if faults:
        heading = [f"{len(faults)} of {len(jobs)} files were not enhanced:"] * (len(jobs) > 1)
        raise UsbenchError("\n  ".join([*heading, *faults]))


def _is_due(job: Job, record: Record, source_sum: Checksum) -> bool:
    states = {path: record.state(path, job.source, source_sum) for path in job.outputs}
    if set(states.values()) == {State.DONE}:
        return False
    for path, state in states.items():
        if state is State.NOT_OURS or (state is State.DONE and not record.can_vouch(path)):
            raise ArrayError(
                f"{path} may have been edited, so it is kept; delete it or pass --overwrite"
            )
    return True


def _write(job: Job, enhancer: Enhancer, record: Record | None, source_sum: Checksum) -> None:
    with ExitStack() as stack:
        picture = stack.enter_context(atomic_write(job.picture)) if job.picture else None
        out = stack.enter_context(atomic_write(job.out))
        enhancer(job.source, job.suffix, out, picture)
        for path, file in zip(job.outputs, (out, picture), strict=False):
            if record and file:
                file.flush()
                record.add(path, source_sum, checksum(Path(file.name)))
