"""What a user asks to see of the boards: some methods, conditions and metrics."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from usbench.leaderboard.board import Board
from usbench.leaderboard.entries import Entry, result_fault
from usbench.plumbing.errors import UsbenchError, unknown
from usbench.scoring.results import UNNAMED, Result, read_result
from usbench.tasks import get_task
from usbench.tasks.task import Metric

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
        if all(kept for asked, kept in choices if asked):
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
