"""Targets that are made from other people's published RF files, each pinned by its hash."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from numpy.typing import NDArray

from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.fetch import is_url, retrieve
from usbench.plumbing.files import sha256_of, write_bytes
from usbench.tasks.image_source import open_source
from usbench.tasks.projected import Projected
from usbench.tasks.targets import Details, Reader, SourceError, Target


@dataclass(frozen=True)
class PublishedFrame:
    """The first frame of a file, and what `measured_target` needs to make a target of it."""

    target: Target
    url: str
    sha256: str
    depths: tuple[int, int]
    centre: float
    """As `echo_band` measured it. It is written down so that a better estimate changes no row."""

    @property
    def file(self) -> str:
        return self.url.rpartition("/")[2]


@dataclass(frozen=True)
class PublicFrames(Projected):
    frames: tuple[PublishedFrame, ...]
    checks: Path

    def listing(self, split: str) -> list[Target]:
        return [frame.target for frame in self.frames]

    @contextmanager
    def open(
        self, wanted: Sequence[Target], source: str | Path | None, scratch: Path
    ) -> Iterator[Reader]:
        # Listing the tasks should not wait for the readers and SciPy to load.
        from usbench.formats.rf.recording import open_rf
        from usbench.tasks.measured_target import measured_target

        frames = {frame.target: frame for frame in self.frames if frame.target in wanted}
        if source is None:
            _fetch(list(frames.values()), scratch)
        else:
            _copy(list(frames.values()), source, scratch)

        def read(target: Target) -> tuple[NDArray, Details]:
            frame = frames[target]
            rf = next(open_rf(scratch / frame.file).frames())
            return measured_target(rf, frame.depths, frame.centre), {}

        yield read


def _fetch(frames: Sequence[PublishedFrame], scratch: Path) -> None:
    """Download each file into `scratch`, where those that arrive are kept for another try."""
    faults, missing = [], []
    for frame in frames:
        path = scratch / frame.file
        try:
            retrieve(frame.url, path)
            if sha256_of(path) != frame.sha256:
                path.unlink()
                raise UsbenchError(f"The file at {frame.url} is not the published one.")
        except UsbenchError as error:
            faults.append(f"  {error}")
            missing.append(frame)
    if faults:
        lines = [f"{len(faults)} of the {len(frames)} files could not be fetched.", *faults]
        raise SourceError("\n".join([*lines, *_where_to_get(missing)]), "FOLDER")


def _copy(frames: Sequence[PublishedFrame], source: str | Path, scratch: Path) -> None:
    """Put each file into `scratch`, from a folder, a zip file or a zip file's URL."""
    path, faults = Path(source).expanduser(), {}
    if is_url(source):
        path = scratch / "source.zip"
        path.unlink(missing_ok=True)
        retrieve(str(source), path)
    with open_source(path, str(source)) as opened:
        for frame in frames:
            copies = {hashlib.sha256(c).hexdigest(): c for c in opened.contents(frame.file)}
            if frame.sha256 in copies:
                write_bytes(scratch / frame.file, copies[frame.sha256])
            elif copies or not (scratch / frame.file).exists():
                faults[frame] = f"  {frame.file} is {'altered' if copies else 'missing'}"
    if faults:
        lines = [f"{source} differs from the published files:", *faults.values()]
        raise SourceError("\n".join([*lines, *_where_to_get(list(faults))]), "FOLDER")


def _where_to_get(frames: Sequence[PublishedFrame]) -> list[str]:
    return ["Save these in a folder, with a browser", *(f"  {frame.url}" for frame in frames)]
