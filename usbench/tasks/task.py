"""What a task is: targets, the conditions that degrade them, and metrics."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from usbench.plumbing.errors import UsbenchError, unknown
from usbench.randomness import stream
from usbench.ultrasound.geometry import Shape

Details = Mapping[str, Any]
"""The values of a row's task-specific columns."""

OVERALL = "overall"
LITE_SUFFIX = "-lite"


class Signal(StrEnum):
    IMAGE = "image"
    """Grey levels from 0 to 255, stored in 8 bits."""
    RF = "rf"
    """Beamformed RF, samples × lines, stored as float32."""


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


class Targets(Protocol):
    def listing(self, split: str) -> Sequence[Target]: ...

    def digest(self) -> str:
        """Changes whenever any target, group or split does."""


class Condition(Protocol):
    """A degradation. One definition makes both the frozen rows and fresh training pairs."""

    @property
    def name(self) -> str: ...

    @property
    def ranked(self) -> bool: ...

    @property
    def description(self) -> str: ...

    def output_shape(self, shape: Shape) -> Shape:
        """The shape of a row's target, given the shape of the whole target."""

    def pair(self, target: NDArray, random: np.random.RandomState) -> tuple[NDArray, NDArray]:
        """The input, and the part of the target that it shows."""

    def details(self, shape: Shape) -> Details: ...


class Sampler(Protocol):
    def __call__(
        self, target: NDArray, random: np.random.RandomState, shared: np.random.RandomState
    ) -> dict[str, Any] | None:
        """One training pair, or None if the target is too small. A batch has one `shared`."""


@dataclass(frozen=True)
class Metric:
    name: str
    description: str
    decimals: int
    unit: str = ""


@dataclass(frozen=True)
class Column:
    dtype: str
    description: str
    nesting: int = 0
    """0 for a value, 1 for a list, 2 for a list of lists."""


@dataclass(frozen=True)
class About:
    """The prose of a task's dataset card."""

    summary: str
    purpose: str
    provenance: str
    licence: str
    limits: tuple[str, ...]
    citations: tuple[str, ...]
    licence_id: str = "unknown"
    """As the Hub names licences."""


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

    def pair(self, target: NDArray) -> tuple[NDArray, NDArray]:
        """The row's frozen input and target."""
        return self.condition.pair(target, stream("row", self.origin_id))


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    about: About
    protocol_version: int
    fingerprint: str
    signal: Signal
    targets: Targets
    splits: Mapping[str, tuple[Condition, ...]]
    columns: Mapping[str, Column]
    metrics: tuple[Metric, ...]
    """The first ranks the boards, and higher is better."""
    measure: Callable[[NDArray, NDArray, Details], Mapping[str, float]]
    """Every metric, from a prediction, its target and the row's details."""
    reference: str
    """The entry that gains are measured against."""
    timed_condition: str
    """The condition whose inference time the boards show."""
    sampler: type[Sampler] | None = None
    """A `Settings` class, whose fields are the options of `training_pairs`."""
    subset_column: str | None = None
    """The column that results are also broken down by."""
    ranges: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Named sets of conditions whose mean the boards also show."""

    @property
    def rank_by(self) -> Metric:
        return self.metrics[0]

    def conditions(self, split: str, names: Iterable[str] = ()) -> tuple[Condition, ...]:
        """The split's conditions, or those of them that are named, in the task's order."""
        if split not in self.splits:
            raise unknown(f"{self.name} split", split, self.splits)
        known = {condition.name: condition for condition in self.splits[split]}
        wanted = [names] if isinstance(names, str) else list(names)
        for name in wanted:
            if name not in known:
                raise unknown(f"{self.name} {split} condition", name, known)
        return tuple(c for name, c in known.items() if not wanted or name in wanted)

    def sampler_for(self, options: Mapping[str, Any]) -> Sampler:
        if self.sampler is None:
            raise UsbenchError(f"{self.name} is for testing only; it has no train split.")
        try:
            return msgspec.convert(options, self.sampler)
        except msgspec.ValidationError as error:
            raise UsbenchError(f"Training pairs of {self.name}: {error}") from error

    def rows(self, split: str, conditions: Iterable[str] = ()) -> list[RowKey]:
        chosen = self.conditions(split, conditions)
        return [RowKey(target, c) for target in self.targets.listing(split) for c in chosen]

    def aggregates(self, split: str) -> dict[str, tuple[str, ...]]:
        """The means over conditions that the split's board shows, `overall` first."""
        ranked = tuple(c.name for c in self.conditions(split) if c.ranked)
        means = {OVERALL: ranked}
        for name, members in self.ranges.items():
            present = tuple(member for member in members if member in ranked)
            if present and present != ranked:
                means[name] = present
        return means
