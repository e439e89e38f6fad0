"""Writing the site: one page with its own style, script and data, and a folder of pictures."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from usbench.leaderboard.board import Board, Standing
from usbench.leaderboard.tables import (
    papers_tables,
    seconds_of,
    show_size,
    show_time,
    show_training,
)
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import write_bytes
from usbench.scoring.statistics import Interval
from usbench.site.gallery import gallery

_TEMPLATES = Path(__file__).with_name("templates")
_MARK = b'<meta name="generator" content="usbench">'


def build_site(boards: Sequence[Board], folder: Path, overwrite: bool = False) -> Path:
    index = folder / "index.html"
    if index.exists() and not overwrite and _MARK not in index.read_bytes():
        raise UsbenchError(f"{index} is not usbench's. Choose another folder, or pass --overwrite.")
    tasks = list(dict.fromkeys(board.task for board in boards))
    data = {
        "boards": list(map(_board, boards)),
        "gallery": [sample for task in tasks for sample in gallery(task, folder)],
    }
    page = (_TEMPLATES / "index.html").read_text("utf-8")
    for name in ("style.css", "dom.js", "plot.js", "board.js", "viewer.js"):
        page = page.replace(f"/* {name} */", (_TEMPLATES / name).read_text("utf-8"))
    # With no `<` in it, no name can end the script element that holds the data.
    embedded = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    write_bytes(index, page.replace("/* data */", embedded).encode())
    return index


def _board(board: Board) -> dict[str, Any]:
    task = board.task
    entries = {id(entry): index for index, entry in enumerate(board.entries)}
    return {
        "task": task.name,
        "split": board.split,
        "summary": f"{task.about.summary}. {task.about.purpose}",
        "targets": len(task.targets.listing(board.split)),
        "metrics": msgspec.to_builtins(task.metrics),
        "columns": list(board.columns),
        "sweep": [
            {"column": c.name, "axis": c.sweep[0], "x": c.sweep[1]}
            for c in task.conditions(board.split)
            if c.sweep
        ],
        "reference": task.reference,
        "timedCondition": task.timed_condition,
        "subsetName": task.subset_column,
        "entries": [
            {
                "name": entry.result.name,
                "tier": entry.tier,
                "parameters": entry.result.model.parameters,
                "size": show_size(entry.result.model.parameters),
                "training": show_training(entry.result.model),
                "hours": entry.result.model.training_hours,
                "seconds": seconds_of(entry.result, task),
                "time": show_time(entry.result, task),
            }
            for entry in board.entries
        ],
        "standings": {
            subset: [_standing(s, entries[id(s.entry)]) for s in board.standings(subset)]
            for subset in ("", *board.subsets)
        },
        "reported": msgspec.to_builtins(papers_tables(board)),
        "apart": list(board.apart),
    }


def _standing(standing: Standing, entry: int) -> dict[str, Any]:
    def compact(interval: Interval) -> list[float | None]:
        half = None if interval.high is None else float(f"{interval.high - interval.mean:.4g}")
        return [float(f"{interval.mean:.8g}"), half]

    scores = {column: list(map(compact, each.values())) for column, each in standing.scores.items()}
    return {"entry": entry, "ranks": standing.ranks, "scores": scores}
