"""Boards as CSV, LaTeX and Markdown. Names are users' text, and stay text in each."""

import csv
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import astuple

from usbench.leaderboard.board import Board
from usbench.leaderboard.tables import board_tables, papers_tables
from usbench.plumbing.table import Table, markdown_table, markdown_text

if TYPE_CHECKING:
    import pandas as pd

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    # After a row's \\, a bracket or a star would be read as its argument.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "–": "--",
}


class Report(ABC):
    """Figures that can be printed, typeset or handed to pandas."""

    @abstractmethod
    def tables(self) -> list[Table]: ...

    @abstractmethod
    def to_frame(self) -> "pd.DataFrame": ...

    def to_csv(self) -> str:
        """`to_frame()`. A spreadsheet would run a name that starts like a formula, so it gets '."""
        frame = self.to_frame().replace(r"^(\s*[=+@-])", r"'\1", regex=True)
        return frame.to_csv(index=False, lineterminator="\n")

    def to_latex(self) -> str:
        """Needs the booktabs package."""
        return "\n".join(map(_latex_table, self.tables()))

    def to_markdown(self) -> str:
        blocks = []
        for table in self.tables():
            title = f"**{markdown_text(table.title)}**"
            blocks += [title, markdown_table(table.header, table.rows)]
            blocks += map(markdown_text, table.notes)
        return "\n\n".join(blocks) + "\n"


def to_csv(boards: Iterable[Board]) -> str:
    """A line for each entry, subset, column and metric. Only the ranking metric has a rank."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(
        [
            "task",
            "split",
            "subset",
            "method",
            "tier",
            "condition",
            "metric",
            "mean",
            "low",
            "high",
            "rank",
        ]
    )
    for board in boards:
        for subset in ("", *board.subsets):
            for standing in board.standings(subset):
                # A spreadsheet would run a cell that starts like a formula.
                name = re.sub(r"^(?=\s*[=+@-])", "'", standing.entry.result.name)
                entry = board.task.name, board.split, subset, name, standing.entry.tier
                for column, metrics in standing.scores.items():
                    for metric, interval in metrics.items():
                        rank = (
                            standing.ranks.get(column)
                            if metric == board.task.rank_by.name
                            else None
                        )
                        writer.writerow([*entry, column, metric, *astuple(interval), rank])
    return text.getvalue()


def to_latex(boards: Iterable[Board]) -> str:
    """Needs the booktabs package."""
    return "\n".join(_latex_table(table) for board in boards for table in board_tables(board))


def _latex_text(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))


def _latex_table(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(_latex_text, cells)) + r" \\"

    alignment = "l" * table.keys + "r" * (len(table.header) - table.keys)
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_latex_text(table.title)}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        line(table.header),
        r"\midrule",
        *map(line, table.rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def to_markdown(boards: Iterable[Board]) -> str:
    blocks = []
    for board in boards:
        blocks.append(f"## {board.task.name}, {board.split}\n\n{board.task.about.summary}.")
        for table in (*board_tables(board), *papers_tables(board)):
            blocks += [
                f"**{markdown_text(table.title)}**",
                markdown_table(table.header, table.rows),
            ]
            blocks += map(markdown_text, table.notes)
    return "\n\n".join(blocks) + "\n"
