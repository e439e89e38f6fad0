"""A board: the entries of one task and split, ranked by paired differences."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from usbench.leaderboard.entries import Entry, Tier, read_entries
from usbench.leaderboard.shelves import Shelf, shelves
from usbench.scoring.results import Result, Samples
from usbench.scoring.statistics import Interval, influences, interval
from usbench.tasks import all_tasks, get_task
from usbench.tasks.task import OVERALL, Task


@dataclass(frozen=True)
class Standing:
    """An entry's scores and ranks, by column. A column needs all of its conditions."""

    entry: Entry
    scores: dict[str, dict[str, Interval]]
    ranks: dict[str, int]


@dataclass(frozen=True)
class Board:
    task: Task
    split: str
    entries: Sequence[Entry]
    apart: Sequence[str] = ()
    """Why each file that is not ranked cannot be."""

    @classmethod
    def load(cls, task: Task, split: str, sources: Iterable[Shelf] | None = None) -> "Board":
        task.conditions(split)
        return cls(task, split, *read_entries(task, split, sources or shelves()))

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

    def with_candidate(self, result: Result) -> tuple["Board", Entry]:
        candidate = Entry(result)
        return replace(self, entries=[*self.entries, candidate]), candidate

    def standings(self, subset: str | None = None) -> list[Standing]:
        """Best first, over all targets or those of one subset. Partial entries come last."""
        samples = [entry.result.samples for entry in self.entries]
        if subset:
            samples = [each.select(subset) for each in samples]
        standings = [Standing(entry, {}, {}) for entry in self.entries]
        unranked = {c.name for c in self.task.conditions(self.split) if not c.ranked}
        for column, conditions in self.columns.items():
            present = [
                (standing, each)
                for standing, each in zip(standings, samples, strict=True)
                if each.has(conditions)
            ]
            for standing, each in present:
                standing.scores[column] = {
                    metric.name: interval(each.values(conditions, metric.name), each.groups)
                    for metric in self.task.metrics
                }
            if present and column not in unranked:
                self._rank(column, present)
        return sorted(standings, key=self._order)

    def _rank(self, column: str, present: Sequence[tuple[Standing, Samples]]) -> None:
        """1 plus the entries that are significantly better; self-reports can't demote verified."""
        metric = self.task.rank_by
        values = [
            metric.sign * each.values(self.columns[column], metric.name) for _, each in present
        ]
        means = np.mean(values, axis=1)
        errors = np.array([influences(each, present[0][1].groups) for each in values])
        verified = np.array([standing.entry.tier is Tier.VERIFIED for standing, _ in present])
        for index, (standing, _) in enumerate(present):
            better = means - means[index] > np.linalg.norm(errors - errors[index], axis=1)
            standing.ranks[column] = 1 + int(
                np.sum(better & verified if verified[index] else better)
            )

    def _order(self, standing: Standing) -> tuple[bool, float]:
        metric = self.task.rank_by.name
        complete = OVERALL in standing.scores
        shown = standing.scores.get(OVERALL if complete else self.task.timed_condition)
        return not complete, -self.task.rank_by.sign * shown[metric].mean if shown else np.inf


def load_boards(
    tasks: Sequence[str] = (), split: str | None = None, sources: Sequence[Shelf] | None = None
) -> list[Board]:
    """The boards of some tasks, or of all: on one split, or on the held-out ones."""
    chosen = [get_task(name) for name in tasks or all_tasks()]
    if split and not tasks:
        chosen = [task for task in chosen if split in task.splits] or chosen
    return [
        Board.load(task, name, sources)
        for task in chosen
        for name in ([split] if split else [s for s in ("test", "lite") if s in task.splits])
    ]


def paired_difference(
    first: Samples, second: Samples, conditions: Sequence[str], metric: str
) -> Interval | None:
    """First minus second, or None unless both have all the conditions."""
    if not (first.has(conditions) and second.has(conditions)):
        return None
    difference = first.values(conditions, metric) - second.values(conditions, metric)
    return interval(difference, first.groups)
