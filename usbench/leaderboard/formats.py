"""The forms that boards and comparisons share. Names are users' text, and stay text in each."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING

from usbench.leaderboard.latex import PREAMBLE, plain_table
from usbench.plumbing.table import Table, markdown_table, markdown_text

if TYPE_CHECKING:
    import pandas as pd


class Report(ABC):
    """Figures that can be printed, typeset or handed to pandas."""

    @abstractmethod
    def tables(self) -> list[Table]: ...

    @abstractmethod
    def to_frame(self) -> pd.DataFrame: ...

    def to_csv(self) -> str:
        """`to_frame()`. A spreadsheet would run a name that starts like a formula, so it gets '."""
        frame = self.to_frame().replace(r"^(\s*[=+@-])", r"'\1", regex=True)
        return frame.to_csv(index=False, lineterminator="\n")

    def to_latex(self) -> str:
        return PREAMBLE + "\n".join(map(plain_table, self.tables()))

    def to_markdown(self) -> str:
        return markdown(self.tables())


def markdown(tables: Iterable[Table]) -> str:
    blocks = []
    for table in tables:
        blocks.append(f"**{markdown_text(table.title)}**")
        if table.rows:
            blocks.append(markdown_table(table.header, table.rows))
        blocks += map(markdown_text, table.notes)
    return "\n\n".join(blocks) + "\n"
