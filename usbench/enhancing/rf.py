"""Widening the band of every frame in a file of RF or IQ."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from usbench.enhancing.widener import Widener
from usbench.formats.rf.recording import open_rf
from usbench.formats.rf.writing import write_rf
from usbench.methods import Model
from usbench.plumbing.progress import progress


@dataclass(frozen=True)
class RfEnhancer:
    model: Model
    factor: float
    reading: dict[str, Any]
    """The user's options for `open_rf`."""

    def __call__(self, source: Path, suffix: str, out: BinaryIO, picture: BinaryIO | None) -> None:
        recording = open_rf(source, **self.reading)
        widener = Widener(self.model, self.factor)
        frames = progress(recording.frames(), f"Enhancing {source.name}", recording.count, "frame")
        write_rf(out, suffix, recording, map(widener, frames))
        report = widener.report(source, recording.fs, recording.fc)
        if picture:
            report.draw(picture)
