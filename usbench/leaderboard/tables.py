"""Boards, scores and comparisons as tables."""

from collections.abc import Sequence

from usbench.leaderboard.board import Board, Standing, paired_difference
from usbench.leaderboard.reported import reported_tables
from usbench.methods import ModelInfo
from usbench.plumbing.table import Table
from usbench.scoring.results import Result, Samples
from usbench.scoring.statistics import Interval
from usbench.tasks.task import OVERALL, Metric, Task

BLANK = "–"
_ROUNDING_NOTE = (
    "These predictions are rounded to 8-bit grey levels. That costs a good model 0.1 to 0.3 dB "
    "at low scales, so save floats if you have them."
)


def label(metric: Metric) -> str:
    return f"{metric.name} ({metric.unit})" if metric.unit else metric.name


def show_number(value: float, metric: Metric, sign: str = "") -> str:
    return f"{value:{sign}z.{metric.decimals}f}"


def show(value: Interval | None, metric: Metric, sign: str = "") -> str:
    if value is None:
        return BLANK
    mean = show_number(value.mean, metric, sign)
    return mean if value.high is None else f"{mean} ±{show_number(value.high - value.mean, metric)}"


def show_size(parameters: int | None) -> str:
    if not parameters:
        return BLANK
    return f"{parameters / 1e6:.3g}M" if parameters >= 1e6 else f"{parameters / 1e3:.3g}K"


def show_training(model: ModelInfo) -> str:
    parts = [
        f"{model.training_data} ({model.training_task})"
        if model.training_task
        else model.training_data,
        model.recipe and f"{model.recipe} recipe",
        model.steps and f"{model.steps:,} steps",
        model.training_scales and "×{:g} to ×{:g}".format(*model.training_scales),
        model.training_hours and f"{model.training_hours:.2g} h",
        model.training_hardware,
    ]
    return ", ".join(str(part) for part in parts if part) or BLANK


def seconds_of(result: Result, task: Task) -> float | None:
    return result.inference.seconds.get(task.timed_condition) if result.inference else None


def show_time(result: Result, task: Task) -> str:
    seconds = seconds_of(result, task)
    return (
        f"{seconds:.2g} s, {result.inference.hardware}" if result.inference and seconds else BLANK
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


def board_tables(board: Board) -> list[Table]:
    """The ranking, then each condition, then each subset."""
    task, metric, standings = board.task, board.task.rank_by, board.standings()
    means = list(task.aggregates(board.split))
    ranking = Table(
        f"{board.title}: {label(metric)}, with 95% intervals",
        ["rank", "method", *means, "tier", "size", "training", f"time at {task.timed_condition}"],
        [
            [
                str(standing.ranks.get(OVERALL, BLANK)),
                standing.entry.result.name,
                *(show(standing.scores.get(c, {}).get(metric.name), metric) for c in means),
                standing.entry.tier,
                show_size(standing.entry.result.model.parameters),
                show_training(standing.entry.result.model),
                show_time(standing.entry.result, task),
            ]
            for standing in standings
        ],
        keys=2,
        notes=[f"Not ranked: {reason}" for reason in board.apart],
    )
    conditions = [condition.name for condition in task.conditions(board.split)]
    tables = [
        ranking,
        Table(
            f"{label(metric)} and (rank) by condition",
            ["method", *conditions],
            [
                [s.entry.result.name, *(_ranked(s, c, metric) for c in conditions)]
                for s in standings
            ],
        ),
    ]
    if board.subsets:
        of_subset = [{id(s.entry): s for s in board.standings(subset)} for subset in board.subsets]
        rows = [
            [s.entry.result.name, *(_ranked(of[id(s.entry)], OVERALL, metric) for of in of_subset)]
            for s in standings
            if OVERALL in s.scores
        ]
        title = f"overall {label(metric)} and (rank) by {task.subset_column}"
        tables.append(Table(title, ["method", *board.subsets], rows))
    return tables


def _ranked(standing: Standing, column: str, metric: Metric) -> str:
    if column not in standing.scores:
        return BLANK
    rank = f" ({standing.ranks[column]})" if column in standing.ranks else ""
    return f"{standing.scores[column][metric.name].mean:.{metric.decimals}f}{rank}"


def score_table(result: Result, board: Board) -> Table:
    """A result beside its board: its metrics, gain over the reference, and would-be rank."""
    task, reference = board.task, board.find(board.task.reference)
    joined, candidate = board.with_candidate(result)

    def rows(subset: str | None, columns: Sequence[str]) -> list[list[str]]:
        def select(samples: Samples) -> Samples:
            return samples.select(subset) if subset else samples

        standings = joined.standings(subset)
        own = next(standing for standing in standings if standing.entry is candidate)
        lines = []
        for column in filter(own.scores.__contains__, columns):
            gain = None
            if reference:
                pair = select(result.samples), select(reference.result.samples)
                gain = paired_difference(*pair, board.columns[column], task.rank_by.name)
            rivals = sum(column in standing.ranks for standing in standings)
            first, *others = (show(own.scores[column][m.name], m) for m in task.metrics)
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
