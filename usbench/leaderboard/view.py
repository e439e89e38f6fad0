"""What a user asks to see of the boards: some methods, conditions and metrics."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from usbench.leaderboard.board import Board, Standing
from usbench.leaderboard.entries import Entry, result_fault
from usbench.plumbing.errors import UsbenchError, unknown
from usbench.scoring.results import UNNAMED, Result, read_result
from usbench.scoring.statistics import Interval
from usbench.signals import Signal
from usbench.tasks import get_task
from usbench.tasks.task import OVERALL, Metric, Task

OWN_ROW = "the target itself"

Contender = str | Path | Result
"""An entry's name, a result file, a folder of predictions, or a result."""


@dataclass(frozen=True)
class View:
    """A board of the chosen entries. Where no column or metric was chosen, none is listed."""

    board: Board
    names: tuple[str, ...] = ()
    """Of the methods that were chosen, whether or not this board has them."""
    columns: tuple[str, ...] = ()
    metrics: tuple[Metric, ...] = ()

    def standings(self, by: Metric, subset: str = "") -> list[Standing]:
        """Those with a score in a chosen column, best first in the first of these."""
        standings = self.board.standings(subset, by)
        if not self.columns:
            return standings
        shown = [s for s in standings if s.scores.keys() & set(self.columns)]
        first = self.columns[0]
        return sorted(
            shown, key=lambda s: -by.sign * s.scores[first].mean if first in s.scores else math.inf
        )


def usual_metrics(task: Task) -> tuple[Metric, ...]:
    """What the field's tables and figures give: PSNR and SSIM for images, one ratio for RF."""
    return task.metrics[: 1 if task.signal is Signal.RF else 2]


def main_conditions(board: Board) -> list[str]:
    """Those of `overall`. Protocol 1 had too many for a page, so they are those of `lite` too."""
    lite = {condition.name for condition in board.task.splits.get("lite", ())}
    return [name for name in board.columns[OVERALL] if name in lite or not lite]


def own_metric(task: Task, metric: Metric) -> Metric | None:
    """What the target itself scores in `metric`, if the task measures that."""
    return next((own for own in task.metrics if own.name == f"target_{metric.name}"), None)


def own_values(board: Board, metric: Metric, subset: str = "") -> dict[str, Interval]:
    """`own_metric` by column. Every entry holds the same values, and the first's are used."""
    own = own_metric(board.task, metric)
    standings = board.standings(subset, own) if own else []
    return {column: value for s in reversed(standings) for column, value in s.scores.items()}


def choose(
    boards: Sequence[Board],
    methods: Iterable[Contender] = (),
    conditions: Iterable[str] = (),
    metrics: Iterable[str] = (),
) -> list[View]:
    """The boards that have some of each choice. A name that no board has is an error."""
    columns = _known("condition", conditions, (c for board in boards for c in board.columns))
    names = _known("metric", metrics, (m.name for board in boards for m in board.task.metrics))
    found = _find_entries(boards, methods)
    called = tuple(next(iter(entries.values())).result.name for entries in found)
    views = []
    for place, board in enumerate(boards):
        offered = {metric.name: metric for metric in board.task.metrics}
        entries = [each[place] for each in found if place in each]
        view = View(
            replace(board, entries=entries, apart=()) if found else board,
            called,
            tuple(column for column in columns if column in board.columns),
            tuple(offered[name] for name in names if name in offered),
        )
        choices = (found, entries), (columns, view.columns), (names, view.metrics)
        # An earlier protocol's board is of interest only to those who have entries on it.
        wanted = view.board.entries or not board.superseded
        if wanted and all(kept for asked, kept in choices if asked):
            views.append(view)
    if not views:
        raise UsbenchError("No board has those methods, conditions and metrics together.")
    return views


def _find_entries(boards: Sequence[Board], methods: Iterable[Contender]) -> list[dict[int, Entry]]:
    """For each method, its entries by the place of their board. No two methods share a name."""
    given = [methods] if isinstance(methods, Contender) else list(methods)
    found = [_entries_of(method, boards) for method in given]
    names = [next(iter(entries.values())).result.name for entries in found]
    return [
        {
            place: replace(entry, result=structs.replace(entry.result, name=name))
            for place, entry in entries.items()
        }
        for entries, name in zip(found, distinct_names(given, names), strict=True)
    ]


def distinct_names(given: Sequence[object], names: Sequence[str]) -> list[str]:
    """`names`, except that what has none, or shares one, is called as it was typed, or numbered."""
    typed = [
        str(what)
        if isinstance(what, str | Path) and (name == UNNAMED or names.count(name) > 1)
        else name
        for what, name in zip(given, names, strict=True)
    ]
    return [f"{name} ({n})" if typed.count(name) > 1 else name for n, name in enumerate(typed, 1)]


def _known(what: str, names: Iterable[str], offered: Iterable[str]) -> list[str]:
    chosen = list(dict.fromkeys([names] if isinstance(names, str) else names))
    known = dict.fromkeys(offered)
    for name in chosen:
        if name not in known:
            raise unknown(what, name, known)
    return chosen


def _entries_of(method: Contender, boards: Sequence[Board]) -> dict[int, Entry]:
    if isinstance(method, str):
        listed = {place: board.find(method) for place, board in enumerate(boards)}
        if entries := {place: entry for place, entry in listed.items() if entry}:
            return entries
    label = method.name if isinstance(method, Result) else method
    entries, results = {}, _results_of(method, boards)
    for result in results:
        task = get_task(result.task)
        task.conditions(result.split)
        if fault := result_fault(result, task, result.split):
            raise UsbenchError(f"{label}: {fault}.")
        own = result.task, result.split, result.protocol_version
        for place, board in enumerate(boards):
            if (board.task.name, board.split, board.task.protocol_version) == own:
                entries[place] = Entry(result)
    if not entries:
        held = " and ".join(f"{result.task} {result.split}" for result in results)
        raise UsbenchError(f"{label} is for {held}. Choose that task and split.")
    return entries


def _results_of(method: Contender, boards: Sequence[Board]) -> list[Result]:
    if isinstance(method, Result):
        return [method]
    if Path(method).is_dir():
        # Only a folder needs the scorer, which takes longer to import than boards do to print.
        from usbench.scoring.score import score

        return score(method)
    if Path(method).is_file():
        return [read_result(Path(method))]
    names = sorted({entry.result.name for board in boards for entry in board.entries})
    raise unknown("entry, file or folder", str(method), names)
