"""Which files `enhance` reads and writes. No output is ever an input."""

from pathlib import Path
from typing import NamedTuple

from usbench.enhancing import images, rf_files
from usbench.enhancing.record import RECORD
from usbench.plumbing.errors import UsbenchError
from usbench.tasks.task import Signal

_SIGNALS = dict.fromkeys(images.SUFFIXES, Signal.IMAGE) | dict.fromkeys(
    rf_files.SUFFIXES, Signal.RF
)


class Job(NamedTuple):
    signal: Signal
    source: Path
    out: Path
    picture: Path | None

    @property
    def outputs(self) -> list[Path]:
        return [self.out, self.picture] if self.picture else [self.out]


def names_one_file(source: Path, out: Path) -> bool:
    """Otherwise `out` is a folder."""
    return source.is_file() and bool(out.suffix) and not out.is_dir()


def plan(source: Path, out: Path, picture: bool) -> list[Job]:
    formats = ", ".join(_SIGNALS)
    if source.is_dir():
        pairs = {path: out / path.relative_to(source) for path in _files_in(source, out)}
        if not pairs:
            raise UsbenchError(f"{source} holds no file that ends in {formats}.")
    elif not source.is_file():
        raise UsbenchError(f"{source}: there is no such file or folder.")
    elif source.suffix.lower() not in _SIGNALS:
        raise UsbenchError(f"{source} does not end in {formats}. Convert it to one of these.")
    else:
        pairs = {source: out if names_one_file(source, out) else out / source.name}

    inputs, jobs = {_identity(path) for path in pairs}, []
    for path, target in pairs.items():
        signal = _SIGNALS[path.suffix.lower()]
        if _SIGNALS.get(target.suffix.lower()) is not signal:
            choices = ", ".join(suffix for suffix, kind in _SIGNALS.items() if kind is signal)
            raise UsbenchError(f"{target} must be a folder, or end in {choices}.")
        compared = target.with_name(f"{target.name}.compared.png") if picture else None
        jobs.append(Job(signal, path, target, compared))
        for output in jobs[-1].outputs:
            if output.exists() and _identity(output) in inputs:
                raise UsbenchError(
                    f"{output} is an input, which is never overwritten. Choose another --out."
                )
    return jobs


def _files_in(folder: Path, out: Path) -> list[Path]:
    """At any depth, without hidden files or an earlier run's outputs."""
    paths = (path for path in sorted(folder.rglob("*")) if path.suffix.lower() in _SIGNALS)
    if (out / RECORD).exists() and folder.resolve() in out.resolve().parents:
        paths = (path for path in paths if out.resolve() not in path.resolve().parents)
    return [
        path
        for path in paths
        if path.is_file() and not any(p.startswith(".") for p in path.relative_to(folder).parts)
    ]


def _identity(path: Path) -> tuple[int, int]:
    """The same through links, and for names that differ in a case that the disk ignores."""
    status = path.stat()
    return status.st_dev, status.st_ino
