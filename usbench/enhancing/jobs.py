"""Which files `enhance` reads and writes. No output is ever an input."""

from pathlib import Path
from typing import NamedTuple

from usbench.formats.folders import COMPARISON, find_files, identity
from usbench.formats.opening import DICOM, IMAGE_SUFFIXES, RF_SUFFIXES, format_of
from usbench.formats.rf.writing import FOR_ANY_RF, own_suffix
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.progress import say
from usbench.signals import Signal

_READABLE = f"DICOM, or a file that ends in {', '.join([*IMAGE_SUFFIXES, *RF_SUFFIXES])}"


class Job(NamedTuple):
    signal: Signal
    source: Path
    out: Path
    suffix: str
    """That of the output's format. A DICOM file's name need not end in it."""
    picture: Path | None

    @property
    def outputs(self) -> list[Path]:
        return [self.out, self.picture] if self.picture else [self.out]


def names_one_file(source: Path, out: Path) -> bool:
    """Otherwise `out` is a folder."""
    return source.is_file() and bool(out.suffix) and not out.is_dir()


def plan(source: Path, out: Path, picture: bool) -> list[Job]:
    if names_one_file(source, out):
        jobs = [_job(source, out, picture)]
    else:
        mirrored = {path: out / _mirrored(name) for path, name in _inputs(source).items()}
        jobs = [_job(path, target, picture) for path, target in mirrored.items()]
    inputs, sources = {identity(job.source) for job in jobs}, dict[Path, Path]()
    for job in jobs:
        if (other := sources.setdefault(job.out, job.source)) != job.source:
            raise UsbenchError(f"{other} and {job.source} would both become {job.out}. Rename one.")
        for output in job.outputs:
            if output.exists() and identity(output) in inputs:
                raise UsbenchError(
                    f"{output} is an input, which is never overwritten. Choose another --out."
                )
    return jobs


def _inputs(source: Path) -> dict[Path, Path]:
    """Each with its path within `source`."""
    if source.is_file():
        return {source: Path(source.name)}
    if not source.is_dir():
        raise UsbenchError(f"{source}: there is no such file or folder.")
    found = find_files(source)
    if found.skipped:
        say(f"Skipped in {source}: {found.summary}.")
    if not found.files:
        raise UsbenchError(f"{source} holds no images or RF. Each must be {_READABLE}.")
    return {path: path.relative_to(source) for path in found.files}


def _mirrored(name: Path) -> Path:
    return name.with_name(name.stem + own_suffix(name.suffix))


def _job(source: Path, out: Path, picture: bool) -> Job:
    own, suffix = format_of(source), out.suffix.lower()
    if own is None:
        raise UsbenchError(f"{source} is not {_READABLE}. Convert it to one of these.")
    if own == DICOM and (suffix == ".dicom" or out.name == source.name):
        suffix = DICOM
    signal, choices = Signal.IMAGE, [s for s in IMAGE_SUFFIXES if s != DICOM or own == DICOM]
    if own in RF_SUFFIXES:
        signal, choices = Signal.RF, sorted({*FOR_ANY_RF, own_suffix(own)})
    if suffix not in choices:
        raise UsbenchError(f"{out} must be a folder, or end in {', '.join(choices)}.")
    return Job(
        signal, source, out, suffix, out.with_name(out.name + COMPARISON) if picture else None
    )
