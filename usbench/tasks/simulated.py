"""Targets that are simulated from fixed seeds."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import NDArray

from usbench.tasks.projected import Projected
from usbench.tasks.targets import LITE_SUFFIX, Details, Reader, Target, Targets
from usbench.ultrasound.geometry import Shape

if TYPE_CHECKING:
    from usbench.simulation import Scan


@dataclass(frozen=True)
class Seeded(Targets):
    generated = True

    prefix: str
    counts: Mapping[str, int]
    """Targets in each split. `lite` repeats the first of `test`."""
    shape: Shape
    simulate: Callable[[str, int], tuple[NDArray, Details]]
    """A target and its details, from its split and number."""
    load_scan: Callable[[], Scan] | None = field(default=None, kw_only=True)
    """Gives the scan of RF targets. The simulator is imported only when that is asked for."""

    def listing(self, split: str) -> list[Target]:
        origin, suffix = ("test", LITE_SUFFIX) if split == "lite" else (split, "")
        names = (f"{self.prefix}-{origin}-{number:04}" for number in range(self.counts[split]))
        return [Target(name + suffix, name, self.shape) for name in names]

    def make(self, target: Target) -> tuple[NDArray, Details]:
        split, number = target.origin.removeprefix(f"{self.prefix}-").split("-")
        return self.simulate(split, int(number))

    def open(
        self, wanted: Sequence[Target], source: str | Path | None, scratch: Path
    ) -> AbstractContextManager[Reader]:
        return nullcontext(self.make)

    def scan(self) -> Scan | None:
        return self.load_scan() if self.load_scan else None


@dataclass(frozen=True)
class Simulated(Seeded, Projected):
    """The benchmark's own, which are the same for everybody."""

    shareable = True

    checks: Path
