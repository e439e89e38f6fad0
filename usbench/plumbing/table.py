"""A table of plain text, which each output format escapes in its own way."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    keys: int = 1
    """How many leading columns say what a row is."""
    notes: list[str] = field(default_factory=list)


def markdown_text(text: str) -> str:
    """Escapes whatever GitHub or the Hub would take for markup or turn into a link."""
    return re.sub(r"[\\`*_\[\]<>|&~$@#]|(?<=www)\.|:(?=\w|/)", lambda found: "\\" + found[0], text)


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join(f"| {' | '.join(map(markdown_text, line))} |" for line in lines)
