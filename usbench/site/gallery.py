"""What the viewer shows: the project's methods on a few rows of tasks that anybody may picture."""

import hashlib
from collections.abc import Callable, Collection
from typing import Any

import imagecodecs
import msgspec
import numpy as np
from numpy.typing import NDArray

from usbench.data.build import require
from usbench.data.rows import Row, read_rows
from usbench.data.store import built_splits
from usbench.figures.scenes import RfScene, decibels, scene_of
from usbench.leaderboard.board import Board
from usbench.leaderboard.shelves import project_shelf
from usbench.methods import method_names
from usbench.plumbing.errors import command_line
from usbench.plumbing.files import cache_folder, write_bytes
from usbench.plumbing.progress import progress
from usbench.scoring.results import Result
from usbench.scoring.runner import Runner
from usbench.tasks import installed_tasks
from usbench.tasks.task import Task
from usbench.ultrasound.envelope import envelope
from usbench.version import __version__

_PROFILE_HALF_LENGTH = 0.8e-3

Save = Callable[[str, bytes], str]
"""Writes a file of the site and gives its name, from a pattern with `{}` for a hash."""


class _Curve(msgspec.Struct):
    title: str
    axis: str
    points: list[tuple[float, float]]


class _View(msgspec.Struct):
    png: bytes
    curves: list[_Curve]


def why_no_pictures(task: Task) -> str | None:
    if not (task.targets.shareable and task.name in installed_tasks()):
        return f"The data of {task.name} is not ours to republish, so no picture of it is shown."
    if "lite" not in task.splits:
        return f"{task.name} has no lite split to picture."
    if not (task.targets.generated or "lite" in built_splits(task)):
        download = command_line("download", task.name)
        return f"{task.name} is pictured on a site that is built after {download}."
    return None


def gallery(task: Task, methods: Collection[str], save: Save) -> list[dict[str, Any]]:
    """Each sample's input, the predictions of `methods` or of all, best first, and its target."""
    require(task, "lite")
    offered = [condition.name for condition in task.conditions("lite")]
    conditions = [name for name in task.signal.showcase if name in offered] or offered[:1]
    pairs = list(zip(task.targets.listing("lite"), conditions, strict=False))
    keys = [key for key in task.rows("lite") if (key.target, key.condition.name) in pairs]
    rows = list(read_rows(task, "lite", keys))
    # A result file names its method, so only installed names are run, never `module:function`.
    results = [
        result
        for standing in Board.load(task, "lite", [project_shelf()]).verified().standings()
        if (result := standing.entry.result).method in method_names()
        and (result.name in methods or not methods)
    ]
    views = {"input": {row.key.id: _view(task, row, row.input()) for row in rows}}
    for result in progress(results, f"Picturing {task.name}", unit="method"):
        scored = [row for row in rows if result.samples.has([row.key.condition.name])]
        views[result.name] = _method_views(task, scored, result)
    views["target"] = {row.key.id: _view(task, row, row.target()) for row in rows}

    def saved(name: str, view: _View) -> dict[str, Any]:
        picture = save("pictures/{}.png", view.png)
        return {"name": name, "picture": picture, "curves": msgspec.to_builtins(view.curves)}

    return [
        {
            "name": key.id,
            "views": [saved(name, each[key.id]) for name, each in views.items() if key.id in each],
        }
        for key in keys
    ]


def _method_views(task: Task, rows: list[Row], result: Result) -> dict[str, _View]:
    """By id. They are kept between builds, since the networks take seconds a row."""
    key = repr((__version__, task.fingerprint, [row.key.id for row in rows])).encode()
    path = cache_folder() / "gallery" / f"{hashlib.sha256(key + result.to_json()).hexdigest()}.json"
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, _View])
    except FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError:
        runner = Runner(str(result.method), task, "lite")
        views = {row.key.id: _view(task, row, runner.predict(row).values) for row in rows}
        write_bytes(path, msgspec.json.encode(views))
        return views


def _view(task: Task, row: Row, array: NDArray) -> _View:
    scene = scene_of(task, row)
    png = bytes(imagecodecs.png_encode(task.signal.picture(array, scene.target)))
    return _View(png, _rf_curves(scene, array, row) if isinstance(scene, RfScene) else [])


def _rf_curves(scene: RfScene, frame: NDArray, row: Row) -> list[_Curve]:
    def curve(title: str, axis: str, x: NDArray, y: NDArray) -> _Curve:
        return _Curve(title, axis, list(zip(x.round(3).tolist(), y.round(1).tolist(), strict=True)))

    curves, grid = [curve("Spectrum", scene.axis_labels[2], *scene.spectrum(frame))], scene.grid
    for title, column in (("A point", "points"), ("A pair of points", "pairs")):
        if places := row.details.get(column):
            x, z, *_ = places[len(places) // 2 + 1]
            near = np.abs(grid.depths - z) <= _PROFILE_HALF_LENGTH
            line = np.abs(grid.lines - x).argmin()
            powers = envelope(np.stack([frame[:, line], scene.target[:, line]], 1))[near].T ** 2
            curves.append(curve(title, "depth (mm)", 1e3 * grid.depths[near], decibels(*powers)))
    return curves
