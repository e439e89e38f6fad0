"""What a task is: targets, the conditions that degrade them, and metrics."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from usbench.plumbing.errors import UsbenchError, unknown
from usbench.signals import Signal
from usbench.tasks.fingerprint import earned_fingerprint
from usbench.tasks.targets import Condition, Details, RowKey, Targets

OVERALL = "overall"

Ranges = Mapping[str, tuple[str, ...]]
"""Named sets of conditions."""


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
    better: Literal["higher", "lower"] | None = "higher"
    """None if neither is, so that nothing can be ranked by it."""

    @property
    def sign(self) -> int:
        """What makes a better score a larger number."""
        return -1 if self.better == "lower" else 1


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
class EarlierProtocol:
    """How a task was once scored. Its rows were those of the conditions that it then had."""

    version: int
    metrics: tuple[Metric, ...]
    ranges: Ranges


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    about: About
    protocol_version: int
    """The version of its scoring: the metrics, and the means that the boards rank."""
    fingerprint: str
    """The version of its rows."""
    signal: Signal
    targets: Targets
    splits: Mapping[str, tuple[Condition, ...]]
    columns: Mapping[str, Column]
    metrics: tuple[Metric, ...]
    """The first ranks the boards."""
    measure: Callable[[NDArray, NDArray, Details], Mapping[str, float]]
    """Every metric, from a prediction, its target and the row's details."""
    reference: str
    """The entry that gains are measured against."""
    timed_condition: str
    """The condition whose inference time the boards show."""
    sampler: type[Sampler] | None = None
    """A `Settings` class, whose fields are the options of `training_pairs`."""
    sampler_defaults: Mapping[str, Any] = field(default_factory=dict)
    """Options that take the place of the sampler's own defaults."""
    subset_column: str | None = None
    """The column that results are also broken down by."""
    ranges: Ranges = field(default_factory=dict)
    """The conditions whose means the boards show. `overall`, unless named, is all ranked ones."""
    mask: Callable[[NDArray], NDArray[np.bool_]] | None = None
    """Which pixels of a row's target the tissue metrics count."""
    earlier: tuple[EarlierProtocol, ...] = ()
    """Newest first."""

    @cached_property
    def versions(self) -> tuple[Task, ...]:
        """The task under each of its protocols: itself first, and the oldest last."""
        return (self, *map(self._under, self.earlier))

    @property
    def lineage(self) -> str:
        """Its first fingerprint. What was made from some rows outlasts the adding of others."""
        return self.versions[-1].fingerprint

    def under(self, protocol_version: int) -> Task:
        """The task as that protocol had it, or as it is today if it never had that protocol."""
        return next((t for t in self.versions if t.protocol_version == protocol_version), self)

    def _under(self, protocol: EarlierProtocol) -> Task:
        task = replace(
            self,
            protocol_version=protocol.version,
            splits={
                split: tuple(c for c in conditions if c.since <= protocol.version)
                for split, conditions in self.splits.items()
            },
            metrics=protocol.metrics,
            ranges=protocol.ranges,
            earlier=tuple(older for older in self.earlier if older.version < protocol.version),
        )
        return replace(task, fingerprint=earned_fingerprint(task))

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

    def scores(
        self, key: RowKey, prediction: NDArray, target: NDArray, details: Details
    ) -> dict[str, float]:
        """Each metric of a row's prediction, checked to be a number that a result can hold."""
        measured = self.measure(prediction, target, details)
        scores = {m.name: float(measured.get(m.name, math.nan)) for m in self.metrics}
        for name, value in scores.items():
            if not math.isfinite(value):
                raise UsbenchError(
                    f"{self.name} cannot score {key.id}: its {name} is {measured.get(name)}."
                )
        return scores

    def sampler_for(self, options: Mapping[str, Any]) -> Sampler:
        if self.sampler is None:
            raise UsbenchError(f"{self.name} is for testing only; it has no train split.")
        try:
            return msgspec.convert({**self.sampler_defaults, **options}, self.sampler)
        except msgspec.ValidationError as error:
            raise UsbenchError(f"Training pairs of {self.name}: {error}") from error

    def tissue_rule(self) -> Callable[[NDArray], NDArray[np.bool_]]:
        if self.mask is None:
            raise UsbenchError(f"{self.name} has no tissue mask: its metrics count every sample.")
        return self.mask

    def hardest_first(self, split: str, names: Iterable[str] = ()) -> list[Condition]:
        """As `conditions`, in the order in which a target's rows are stored and predicted."""
        return sorted(self.conditions(split, names), key=lambda c: c.hardness, reverse=True)

    def rows(self, split: str, conditions: Iterable[str] = ()) -> list[RowKey]:
        chosen = self.hardest_first(split, conditions)
        return [RowKey(target, c) for target in self.targets.listing(split) for c in chosen]

    def aggregates(self, split: str) -> dict[str, tuple[str, ...]]:
        """The means over conditions that the split's board shows, `overall` first."""
        ranked = tuple(c.name for c in self.conditions(split) if c.ranked)
        means = {OVERALL: ranked}
        for name, members in self.ranges.items():
            present = tuple(member for member in members if member in ranked)
            if present and present != means[OVERALL]:
                means[name] = present
        return means
