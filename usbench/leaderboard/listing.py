"""The leaderboards as `usbench leaderboard` and `usbench.board` give them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec.structs import astuple

from usbench.leaderboard.board import load_boards
from usbench.leaderboard.formats import Report, markdown
from usbench.leaderboard.latex import PREAMBLE, paper_table
from usbench.leaderboard.tables import board_tables
from usbench.leaderboard.view import Contender, View, choose
from usbench.plumbing.table import Table, markdown_text

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ["task", "split", "subset", "method", "tier", "condition", "metric"]
_COLUMNS += ["mean", "low", "high", "rank", "protocol"]


@dataclass(frozen=True, repr=False)
class Listing(Report):
    views: list[View]

    def __repr__(self) -> str:
        return self.to_markdown()

    def tables(self) -> list[Table]:
        return [table for view in self.views for table in board_tables(view)]

    def to_frame(self) -> pd.DataFrame:
        """A row for each entry, subset, condition and metric. The subset of all targets is ""."""
        import pandas as pd

        rows = [
            (
                *(view.board.task.name, view.board.split, subset),
                *(standing.entry.result.name, str(standing.entry.tier), column, metric.name),
                *(*astuple(value), standing.ranks.get(column), view.board.task.protocol_version),
            )
            for view in self.views
            for subset in ("", *view.board.subsets)
            for metric in view.metrics or view.board.task.metrics
            for standing in view.standings(metric, subset)
            for column, value in standing.scores.items()
            if column in (view.columns or view.board.columns)
        ]
        types = {"low": float, "high": float, "rank": "Int64"}
        return pd.DataFrame(rows, columns=_COLUMNS).astype(types)

    def to_latex(self) -> str:
        """A paper's table for each board that has scores to show."""
        shown = [view for view in self.views if view.standings(view.board.task.rank_by)]
        return PREAMBLE + "\n".join(map(paper_table, shown))

    def to_markdown(self) -> str:
        return "\n".join(
            f"## {markdown_text(view.board.title.replace(' ', ', ', 1))}\n\n"
            f"{view.board.task.about.summary}.\n\n{markdown(board_tables(view))}"
            for view in self.views
        )


def board(
    task: str | Iterable[str] = (),
    split: str | None = None,
    *,
    methods: Iterable[Contender] = (),
    conditions: Iterable[str] = (),
    metrics: Iterable[str] = (),
    verified: bool = False,
) -> Listing:
    """The boards of `task`, or of several or all, on `split` or else on `test` and `lite`.

    `methods` are the rows: entries' names, `Result`s, result files or folders of predictions.
    `conditions` and `metrics` are the columns. `verified` leaves out self-reported entries.
    Ranks are among the rows shown.
    """
    boards = load_boards([task] if isinstance(task, str) else list(task), split)
    boards = [each.verified() if verified else each for each in boards]
    return Listing(choose(boards, methods, conditions, metrics))
