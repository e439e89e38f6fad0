"""Figures printed in papers, under other protocols. They are shown and never ranked."""

from usbench.leaderboard.shelves import project_shelf
from usbench.plumbing.settings import Settings, read_settings
from usbench.tasks.task import Task


class ReportedRow(Settings, frozen=True):
    name: str
    values: list[str]
    """As printed, with the paper's own digits."""
    parameters: int | None = None


class ReportedTable(Settings, frozen=True):
    task: str
    title: str
    columns: list[str]
    rows: list[ReportedRow]


class _Paper(Settings, frozen=True):
    tables: list[ReportedTable]


def reported_tables(task: Task) -> list[ReportedTable]:
    papers = sorted(project_shelf().folder.glob("reported/*.toml"))
    tables = (table for path in papers for table in read_settings(path, _Paper).tables)
    return [table for table in tables if table.task == task.name]
