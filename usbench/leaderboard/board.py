"""A board: the entries of one task and split, ranked by paired differences."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from usbench.leaderboard.entries import Entry, Tier, read_entries
from usbench.leaderboard.shelves import Shelf, shelves
from usbench.scoring.results import Result, Samples
from usbench.scoring.statistics import Interval, influences, interval, intervals
from usbench.tasks import all_tasks, get_task
from usbench.tasks.task import OVERALL, Metric, Task


@dataclass(frozen=True)
class Standing:
    """An entry's scores and ranks in one metric, by column. A column needs all its conditions."""

    entry: Entry
    scores: dict[str, Interval]
    ranks: dict[str, int]


@dataclass(frozen=True)
class Board:
    task: Task
    split: str
    entries: Sequence[Entry]
    apart: Sequence[str] = ()
    """Why each file that is not ranked cannot be."""
    superseded: bool = False
    """Whether `task` is the task under an earlier protocol. Its rows are today's task's to read."""

    @classmethod
    def load(cls, task: Task, split: str, sources: Iterable[Shelf] | None = None) -> Board:
        """The board of today's protocol."""
        return cls.versions(task, split, sources)[0]

    @classmethod
    def versions(
        cls, task: Task, split: str, sources: Iterable[Shelf] | None = None
    ) -> list[Board]:
        """A board for each of the task's protocols, today's first."""
        task.conditions(split)
        entries, apart = read_entries(task, split, sources or shelves())
        return [
            cls(
                version,
                split,
                [e for e in entries if e.result.protocol_version == version.protocol_version],
                apart if version is task else (),
                superseded=version is not task,
            )
            for version in task.versions
        ]

    @property
    def title(self) -> str:
        protocol = f", protocol {self.task.protocol_version}" if self.superseded else ""
        return f"{self.task.name} {self.split}{protocol}"

    @cached_property
    def columns(self) -> dict[str, tuple[str, ...]]:
        """The conditions that each column averages: means first, then single conditions."""
        single = {c.name: (c.name,) for c in self.task.conditions(self.split)}
        return self.task.aggregates(self.split) | single

    @cached_property
    def subsets(self) -> list[str]:
        return sorted({target.subset for target in self.task.targets.listing(self.split)} - {""})

    def find(self, name: str) -> Entry | None:
        return next((entry for entry in self.entries if entry.result.name == name), None)

    def with_candidate(self, result: Result) -> tuple[Board, Entry]:
        candidate = Entry(result)
        return replace(self, entries=[*self.entries, candidate]), candidate

    def verified(self) -> Board:
        """The verified entries, ranked among themselves."""
        return replace(self, entries=[e for e in self.entries if e.tier is Tier.VERIFIED])

    def standings(self, subset: str | None = None, by: Metric | None = None) -> list[Standing]:
        """Best first, over all targets or those of one subset. Partial entries come last.

        They are scored and ranked `by` a metric, in its own direction: by default, the task's
        first. A metric with no direction ranks nothing, and leaves the entries in their order.
        """
        by = by or self.task.rank_by
        standings = [Standing(entry, {}, {}) for entry in self.entries]
        targets = self.task.targets.listing(self.split)
        kept = np.array([not subset or target.subset == subset for target in targets])
        groups = [target.group for target in compress(targets, kept)]
        unranked = {c.name for c in self.task.conditions(self.split) if not c.ranked}
        for column, conditions in self.columns.items():
            present = [s for s in standings if s.entry.result.samples.has(conditions)]
            if not present:
                continue
            values = np.array([s.entry.result.samples.values(conditions, by.name) for s in present])
            values = values[:, kept]
            for standing, score in zip(present, intervals(values, groups), strict=True):
                standing.scores[column] = score
            if by.better and column not in unranked:
                for standing, place in zip(present, ranks(by.sign * values, groups), strict=True):
                    standing.ranks[column] = place
        return sorted(standings, key=lambda s: self._order(s, by)) if by.better else standings

    def _order(self, standing: Standing, by: Metric) -> tuple[bool, float]:
        complete = OVERALL in standing.scores
        shown = standing.scores.get(OVERALL if complete else self.task.timed_condition)
        return not complete, -by.sign * shown.mean if shown else np.inf


def ranks(values: NDArray, groups: Sequence[str]) -> list[int]:
    """Of entries × targets `values`, higher being better: 1 plus those significantly better.

    An erratic entry is significantly worse than few, so none may rank ahead of a better mean.
    """
    means, errors = values.mean(axis=1), influences(values, groups)
    # What all entries share cancels in each pair, and would cost the products their precision.
    errors -= errors.mean(axis=0)
    products = errors @ errors.T
    squares = products.diagonal()
    halves = np.sqrt((squares + squares[:, None] - 2 * products).clip(0))
    leads = means - means[:, None]
    beaten = np.sum(leads > halves, axis=1)
    return (1 + np.max(beaten * (leads >= 0), axis=1)).tolist()


def load_boards(
    tasks: Sequence[str] = (), split: str | None = None, sources: Sequence[Shelf] | None = None
) -> list[Board]:
    """The boards of some tasks, or of all: on one split, or on the held-out ones.

    Each is followed by those of earlier protocols.
    """
    chosen = [get_task(name) for name in tasks or all_tasks()]
    if split and not tasks:
        chosen = [task for task in chosen if split in task.splits] or chosen
    return [
        board
        for task in chosen
        for name in ([split] if split else [s for s in ("test", "lite") if s in task.splits])
        for board in Board.versions(task, name, sources)
    ]


def paired_difference(
    first: Samples, second: Samples, conditions: Sequence[str], metric: str
) -> Interval | None:
    """First minus second, or None unless both have all the conditions."""
    if not (first.has(conditions) and second.has(conditions)):
        return None
    difference = first.values(conditions, metric) - second.values(conditions, metric)
    return interval(difference, first.groups)
