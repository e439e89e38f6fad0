"""Boards and scores as tables."""

from collections.abc import Sequence

from usbench.leaderboard.board import Board, Standing, paired_difference
from usbench.leaderboard.cells import (
    BLANK,
    label,
    show,
    show_number,
    show_size,
    show_time,
    show_training,
)
from usbench.leaderboard.reported import reported_tables
from usbench.leaderboard.view import OWN_ROW, View, own_values
from usbench.plumbing.table import Table
from usbench.scoring.results import Result, Samples
from usbench.scoring.statistics import interval
from usbench.tasks.task import OVERALL, Metric

_ROUNDING_NOTE = (
    "These predictions are rounded to 8-bit grey levels. That costs a good model 0.1 to 0.3 dB "
    "at low scales, so save floats if you have them."
)


def papers_tables(board: Board) -> list[Table]:
    """Papers score whole images and frames, so their figures stand beside `test`."""
    return [
        Table(
            f"Reported under another protocol, and not ranked. {table.title}",
            ["method", "size", *table.columns],
            [[row.name, show_size(row.parameters), *row.values] for row in table.rows],
        )
        for table in reported_tables(board.task)
        if board.split == "test"
    ]


def board_tables(view: View) -> list[Table]:
    """For each metric, the chosen columns or else all of them; then what each entry is."""
    board, task = view.board, view.board.task
    metrics = view.metrics or (task.rank_by,)
    notes = [f"Not ranked: {reason}" for reason in board.apart]
    if not board.entries:
        return [Table(f"{board.title}: no entries yet", [], [], notes=notes)]
    if view.columns:
        return [_ranking(view, metric, view.columns, notes) for metric in metrics]
    tables = []
    for metric in metrics:
        tables.append(_ranking(view, metric, list(task.aggregates(board.split)), notes))
        tables += _breakdowns(board, metric)
    details = Table(
        "size, training and speed",
        ["method", "size", "training", f"time at {task.timed_condition}"],
        [
            [r.name, show_size(r.model.parameters), show_training(r.model), show_time(r, task)]
            for r in (standing.entry.result for standing in view.standings(metrics[0]))
        ],
    )
    return [*tables, details, *([] if view.names else papers_tables(board))]


def _ranking(view: View, metric: Metric, columns: Sequence[str], notes: list[str]) -> Table:
    """The rank is that of the first column."""
    rows = [
        [
            str(standing.ranks.get(columns[0], BLANK)),
            standing.entry.result.name,
            *(show(standing.scores.get(column), metric) for column in columns),
            standing.entry.tier,
        ]
        for standing in view.standings(metric)
    ]
    if own := own_values(view.board, metric):
        rows.append(["", OWN_ROW, *(show(own.get(column), metric) for column in columns), ""])
    direction = ", lower is better" if metric.better == "lower" else ""
    title = f"{view.board.title}: {label(metric)}{direction}, with 95% intervals"
    rank = "rank" if columns[0] == OVERALL else f"rank at {columns[0]}"
    return Table(title, [rank, "method", *columns, "tier"], rows, keys=2, notes=notes)


def _breakdowns(board: Board, metric: Metric) -> list[Table]:
    """By condition, and by subset if the task has any."""
    standings = board.standings(by=metric)
    conditions = [condition.name for condition in board.task.conditions(board.split)]
    rows = [[s.entry.result.name, *(_ranked(s, c, metric) for c in conditions)] for s in standings]
    tables = [Table(f"{label(metric)} and (rank) by condition", ["method", *conditions], rows)]
    of_subset = [{id(s.entry): s for s in board.standings(each, metric)} for each in board.subsets]
    rows = [
        [s.entry.result.name, *(_ranked(of[id(s.entry)], OVERALL, metric) for of in of_subset)]
        for s in standings
        if OVERALL in s.scores
    ]
    if board.subsets and rows:
        title = f"overall {label(metric)} and (rank) by {board.task.subset_column}"
        tables.append(Table(title, ["method", *board.subsets], rows))
    return tables


def _ranked(standing: Standing, column: str, metric: Metric) -> str:
    if column not in standing.scores:
        return BLANK
    rank = f" ({standing.ranks[column]})" if column in standing.ranks else ""
    return show_number(standing.scores[column].mean, metric) + rank


def score_table(result: Result, board: Board) -> Table:
    """A result beside its board: its metrics, gain over the reference, and would-be rank."""
    task, reference = board.task, board.find(board.task.reference)
    joined, candidate = board.with_candidate(result)

    def rows(subset: str | None, columns: Sequence[str]) -> list[list[str]]:
        def select(samples: Samples) -> Samples:
            return samples.select(subset) if subset else samples

        standings = joined.standings(subset)
        own = next(standing for standing in standings if standing.entry is candidate)
        samples, lines = select(result.samples), []
        for column in filter(own.scores.__contains__, columns):
            gain = None
            if reference:
                pair = samples, select(reference.result.samples)
                gain = paired_difference(*pair, board.columns[column], task.rank_by.name)
            rivals = sum(column in standing.ranks for standing in standings)
            first, *others = (
                show(interval(samples.values(board.columns[column], m.name), samples.groups), m)
                for m in task.metrics
            )
            rank = f"{own.ranks[column]} of {rivals}" if column in own.ranks else "unranked"
            lines.append([subset or column, first, show(gain, task.rank_by, "+"), rank, *others])
        return lines

    means = list(task.aggregates(board.split))
    body = rows(None, [*result.conditions, *means[1:], OVERALL])
    for subset in board.subsets:
        body += rows(subset, [OVERALL])
    first, *others = map(label, task.metrics)
    rounded = any("int" in dtype and dtype != "uint16" for dtype in result.prediction_dtypes)
    return Table(
        f"{result.name} on {task.name} {board.split}: {len(result.samples.targets)} targets, "
        "95% intervals",
        ["condition", first, f"gain over {task.reference}", "would rank", *others],
        body,
        notes=[_ROUNDING_NOTE] * rounded,
    )
