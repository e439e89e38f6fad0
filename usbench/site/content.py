"""What the page is told of each task and board. Its numbers are rounded here, once."""

from collections.abc import Collection
from typing import Any

import msgspec
import numpy as np

from usbench.leaderboard import cells
from usbench.leaderboard.board import Board
from usbench.leaderboard.entries import Entry, Tier
from usbench.leaderboard.tables import papers_tables
from usbench.leaderboard.view import View, main_conditions, own_metric, own_values
from usbench.scoring.statistics import reach
from usbench.site.gallery import Save, gallery, why_no_pictures
from usbench.tasks.task import OVERALL, Metric, Task

_COLUMNS_ON_A_SCREEN = 7
_SPLITS = {
    "test": "the held-out split, whose scores a paper should report.",
    "lite": "a small part of test, on which even a heavy model finishes in minutes.",
    "validation": "the split to tune on, so its scores flatter methods that were.",
}
_SUPERSEDED = (
    "scored under an earlier protocol, so not comparable with today's board. To join that, "
    "predict and submit again."
)


def about_task(task: Task, methods: Collection[str], save: Save) -> dict[str, Any]:
    """With its pictures, of `methods` or of all."""
    about, refusal = task.about, why_no_pictures(task)
    credit = f"{' '.join(about.citations)} " if not task.targets.generated else "Simulated. "
    return {
        **{name: _plain(text) for name, text in vars(about).items() if isinstance(text, str)},
        "limits": list(map(_plain, about.limits)),
        "citations": about.citations,
        "samples": [] if refusal else gallery(task, methods, save),
        "credit": refusal or f"Drag across the picture. {credit}Licence: {about.licence}",
    }


def board_content(view: View, save: Save) -> dict[str, Any]:
    board, task = view.board, view.board.task
    own = {own_metric(task, metric) for metric in task.metrics}
    metrics = view.metrics or [metric for metric in task.metrics if metric not in own]
    main = view.columns or _main_columns(board)
    columns = list(dict.fromkeys([*main, *(view.columns or board.columns)]))
    protocol = task.protocol_version
    return {
        "task": task.name,
        "split": board.split,
        "name": board.split + (f"-protocol-{protocol}" if board.superseded else ""),
        "label": board.title.removeprefix(f"{task.name} "),
        "description": _SUPERSEDED if board.superseded else _SPLITS.get(board.split, ""),
        "metrics": [vars(m) | {"description": _plain(m.description)} for m in metrics],
        "rankedBy": task.rank_by.name,
        "columns": [_column(board, name) | {"main": name in main} for name in columns],
        "reference": task.reference,
        "timedCondition": task.timed_condition,
        "entries": [
            _entry(entry, task, save) | {"index": n} for n, entry in enumerate(board.entries)
        ],
        "subsetName": task.subset_column,
        "subsets": [
            _subset(board, subset)
            | {"tables": {m.name: _table(view, m, subset, columns) for m in metrics}}
            for subset in ("", *board.subsets)
        ],
        "reported": msgspec.to_builtins(papers_tables(board)),
        "apart": list(board.apart),
    }


def _plain(text: str) -> str:
    """Descriptions are written for the dataset cards, which are Markdown."""
    return text.replace("`", "")


def _main_columns(board: Board) -> list[str]:
    """All that fit a screen, or `overall`, its main conditions and any mean over quite others."""
    if len(board.columns) <= _COLUMNS_ON_A_SCREEN:
        return list(board.columns)
    means = board.task.aggregates(board.split)
    others = [name for name, members in means.items() if set(members).isdisjoint(means[OVERALL])]
    return [OVERALL, *main_conditions(board), *others]


def _column(board: Board, name: str) -> dict[str, Any]:
    conditions = board.task.conditions(board.split, board.columns[name])
    column = {"name": name, "conditions": board.columns[name]}
    if name in board.task.aggregates(board.split):
        members = ", ".join(condition.name for condition in conditions)
        return column | {"description": f"The mean over {members}. An entry needs them all."}
    (condition,) = conditions
    description = f"The input is the target {_plain(condition.description)}."
    if not condition.ranked:
        description += f" Not ranked: {condition.why_unranked or 'it is only for reference'}."
    return column | {
        "description": description,
        "unranked": not condition.ranked,
        "sweep": condition.sweep,
    }


def _entry(entry: Entry, task: Task, save: Save) -> dict[str, Any]:
    result, model = entry.result, entry.result.model
    scores = b"document.currentScript.scores = " + msgspec.json.encode(result.samples.scores)
    return {
        "name": result.name,
        "verified": entry.tier is Tier.VERIFIED,
        "parameters": model.parameters,
        "size": cells.show_size(model.parameters),
        "training": cells.show_training(model),
        "hours": model.training_hours,
        "trainingTime": cells.show_hours(model.training_hours),
        "seconds": cells.seconds_of(result, task),
        "time": cells.show_time(result, task),
        "file": save("scores/{}.js", scores),
    }


def _subset(board: Board, subset: str) -> dict[str, Any]:
    """What a paired test needs to know of its targets."""
    listing = enumerate(board.task.targets.listing(board.split))
    groups = {place: target.group for place, target in listing if subset in ("", target.subset)}
    names, numbers = np.unique(list(groups.values()), return_inverse=True)
    return {
        "name": subset,
        "sample": cells.show_sample(len(groups), len(names)),
        "targets": list(groups),
        "groups": numbers.tolist(),
        "reach": reach(len(names)) if len(names) > 1 else None,
    }


def _table(view: View, metric: Metric, subset: str, columns: list[str]) -> dict[str, Any]:
    """Each entry's number and cells, best first. A cell has its mean, the texts of that and of
    half its interval, its rank, and its rank among the verified entries."""
    board = view.board
    numbers = {id(entry): number for number, entry in enumerate(board.entries)}
    verified = {id(s.entry): s.ranks for s in board.verified().standings(subset, metric)}
    standings = []
    for standing in view.standings(metric, subset):
        entry = id(standing.entry)
        row = [
            score
            and (
                float(f"{score.mean:.8g}"),
                cells.show_number(score.mean, metric),
                cells.show_half(score, metric),
                standing.ranks.get(column),
                verified.get(entry, {}).get(column),
            )
            for column in columns
            for score in [standing.scores.get(column)]
        ]
        standings.append((numbers[entry], row))
    own = own_values(board, metric, subset)
    texts = [cells.show_number(own[c].mean, metric) if c in own else None for c in columns]
    return {"standings": standings, "own": texts if own else None}
