"""Printing tables. Every cell is text, never markup."""

import sys
from collections.abc import Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column
from rich.table import Table as RichTable
from rich.text import Text

from usbench.plumbing.table import Table

_WRAP_AT = 36


def print_table(table: Table, piped_width: int = 160) -> None:
    console = Console(width=None if sys.stdout.isatty() else piped_width)
    console.print(Text(table.title, "bold"))
    for part in _fitting_columns(table, console.width) if table.rows else []:
        headers = (Column(Text(table.header[i]), overflow="fold") for i in part)
        drawn = RichTable(*headers, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in table.rows:
            drawn.add_row(*(Text(row[i]) for i in part))
        console.print(drawn)
        console.print()
    if not table.rows:
        console.print()
    for note in table.notes:
        console.print(Text(note + "\n", "italic"))


def _fitting_columns(table: Table, width: int) -> Iterator[Sequence[int]]:
    """Continue a wide table below itself, so that no number is cut short."""
    cells = zip(table.header, *table.rows, strict=True)
    widths = [min(_WRAP_AT, max(map(cell_len, column))) + 3 for column in cells]
    part = list(range(table.keys))
    for index in range(table.keys, len(widths)):
        if len(part) > table.keys and sum(widths[i] for i in (*part, index)) > width:
            yield part
            part = list(range(table.keys))
        part.append(index)
    yield part
