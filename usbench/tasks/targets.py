"""What a kind of targets, and a condition that degrades them, must provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from usbench.plumbing.errors import UsbenchError
from usbench.randomness import stream
from usbench.ultrasound.geometry import Shape

if TYPE_CHECKING:
    from usbench.simulation import Scan

LITE_SUFFIX = "-lite"

Details = Mapping[str, Any]
"""The values of a row's task-specific columns."""
Pair = tuple[NDArray, NDArray]
"""An input and its target."""


@dataclass(frozen=True)
class Target:
    """What is known of a target without its data."""

    name: str
    group: str
    shape: Shape
    subset: str = ""

    @property
    def origin(self) -> str:
        """Its name in the split that it comes from, which for `lite` is `test`."""
        return self.name.removesuffix(LITE_SUFFIX)


Reader = Callable[[Target], tuple[NDArray, Details]]
"""Gives a whole target and its details. Several threads call it at once."""


class Condition:
    """A degradation. One definition makes both the frozen rows and fresh training pairs."""

    since: ClassVar[int] = 1
    """The protocol version that brought it in."""
    draws: ClassVar[int] = 1
    """How many pairs the fingerprint needs to see every way in which it degrades."""

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def description(self) -> str:
        raise NotImplementedError

    @property
    def ranked(self) -> bool:
        return True

    why_unranked: ClassVar[str] = ""
    """What the site says of it, unless it is `ranked`."""

    @property
    def sweep(self) -> tuple[str, float] | None:
        """An axis and a place on it, if the condition is one of a series that can be plotted."""
        return None

    @property
    def hardness(self) -> tuple[float, ...]:
        """A target's rows go hardest first, so that no earlier input gives a later answer away."""
        return ()

    @property
    def twin(self) -> Condition | None:
        """A condition from whose target this one's rows are made, on any machine, to the bit."""
        return None

    def output_shape(self, shape: Shape) -> Shape:
        """The shape of a row's target, which is the top left of a whole target of `shape`."""
        return shape

    def pair(self, target: NDArray, random: np.random.RandomState) -> Pair:
        """The input, and the part of the target that it shows."""
        raise NotImplementedError

    def details(self, shape: Shape) -> Details:
        return {}


@dataclass(frozen=True)
class RowKey:
    """A row without its data."""

    target: Target
    condition: Condition

    @property
    def id(self) -> str:
        return f"{self.target.name}_{self.condition.name}"

    @property
    def origin_id(self) -> str:
        return f"{self.target.origin}_{self.condition.name}"

    @property
    def shape(self) -> Shape:
        return self.condition.output_shape(self.target.shape)

    @property
    def twin(self) -> RowKey | None:
        """The row that has the same target and details, from which this one can be made."""
        twin = self.condition.twin
        return RowKey(self.target, twin) if twin else None

    def pair(self, target: NDArray) -> Pair:
        """The row's frozen input and target."""
        return self.condition.pair(target, stream("row", self.origin_id))


MadeRow = tuple[RowKey, Pair, Details]


class SourceError(UsbenchError):
    """The targets could not be fetched. `source` names what the user should get and pass."""

    def __init__(self, message: str, source: str) -> None:
        super().__init__(message)
        self.source = source


class Targets(ABC):
    """Where a task's targets come from, and how its rows are known to be the right ones."""

    shareable: bool = False
    """Whether anybody may publish and picture them."""
    generated: bool = False
    """Whether they need no source. They are then made when first needed, and `train` on request."""

    @abstractmethod
    def listing(self, split: str) -> Sequence[Target]: ...

    @abstractmethod
    def digest(self) -> str:
        """Changes whenever any target, group or split does."""

    @abstractmethod
    def open(
        self, wanted: Sequence[Target], source: str | Path | None, scratch: Path
    ) -> AbstractContextManager[Reader]:
        """A reader of the `wanted` targets, or a `UsbenchError` if they can't be had.

        `source` is what the user gave as `--source`. The folder `scratch` outlasts a failed run.
        """

    @abstractmethod
    def fault(self, key: RowKey, pair: Pair, details: Details) -> str | None:
        """How a row that was built here, or fetched, differs from the benchmark's, if it does.

        Rows with a twin are checked against it, and reach neither this nor `split_fault`.
        """

    def split_fault(self, split: str, pairs: Iterable[Pair]) -> str | None:
        """As `fault`, for what only a whole fetched split shows."""
        return None

    def scan(self) -> Scan | None:
        """What simulated these RF frames, which gives their figures millimetres and megahertz."""
        return None
