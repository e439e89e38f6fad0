"""What the viewer shows: the project's methods on a few simulated rows, and no clinical image."""

import hashlib
from pathlib import Path
from typing import Any

import imagecodecs
import msgspec
import numpy as np
from numpy.typing import NDArray

from usbench.data.build import require
from usbench.data.rows import Row, read_rows
from usbench.leaderboard.board import Board
from usbench.leaderboard.entries import Tier
from usbench.leaderboard.shelves import project_shelf
from usbench.methods import method_names
from usbench.plumbing.files import cache_folder, write_bytes
from usbench.plumbing.progress import progress
from usbench.scoring.results import Result
from usbench.scoring.runner import Runner
from usbench.signals import Signal
from usbench.tasks.task import Task
from usbench.version import __version__

_PROFILE_HALF_LENGTH = 0.8e-3

Curves = dict[str, list[tuple[float, float]]]


class _View(msgspec.Struct):
    png: bytes
    curves: Curves


def gallery(task: Task, site: Path) -> list[dict[str, Any]]:
    """Writes the pictures under `site`, and describes each sample."""
    if not (task.targets.shareable and task.targets.generated):
        return []
    require(task, "lite")
    pairs = list(zip(task.targets.listing("lite"), task.signal.showcase, strict=False))
    keys = [key for key in task.rows("lite") if (key.target, key.condition.name) in pairs]
    rows = list(read_rows(task, "lite", keys))
    # A result file names its method, so only installed names are run, never `module:function`.
    results = [
        standing.entry.result
        for standing in Board.load(task, "lite", [project_shelf()]).standings()
        if standing.entry.tier is Tier.VERIFIED and standing.entry.result.method in method_names()
    ]
    views = {"input": [_view(task, row, row.input()) for row in rows]}
    for result in progress(results, f"Picturing {task.name}", unit="method"):
        views[result.name] = _method_views(task, rows, result)
    views["target"] = [_view(task, row, row.target()) for row in rows]

    def saved(view: _View) -> dict[str, Any]:
        name = f"pictures/{hashlib.sha256(view.png).hexdigest()[:16]}.png"
        write_bytes(site / name, view.png)
        return {"picture": name, "curves": view.curves}

    return [
        {
            "label": f"{task.name}, {row.key.condition.name}",
            "views": [{"name": name} | saved(each[index]) for name, each in views.items()],
        }
        for index, row in enumerate(rows)
    ]


def _method_views(task: Task, rows: list[Row], result: Result) -> list[_View]:
    """Kept between builds, since the networks take seconds a row."""
    key = repr((__version__, task.fingerprint, [row.key.id for row in rows])).encode()
    path = cache_folder() / "gallery" / f"{hashlib.sha256(key + result.to_json()).hexdigest()}.json"
    try:
        return msgspec.json.decode(path.read_bytes(), type=list[_View])
    except (FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
        runner = Runner(str(result.method), task, "lite", None, None, 0)
        views = [_view(task, row, runner.predict(row).values) for row in rows]
        write_bytes(path, msgspec.json.encode(views))
        return views


def _view(task: Task, row: Row, array: NDArray) -> _View:
    target = row.target()
    png = bytes(imagecodecs.png_encode(task.signal.picture(array, target)))
    return _View(png, _rf_curves(array, target, row) if task.signal is Signal.RF else {})


def _rf_curves(frame: NDArray, target: NDArray, row: Row) -> Curves:
    from scipy.signal import welch

    from usbench.simulation import benchmark_grid, benchmark_scan
    from usbench.ultrasound.envelope import envelope

    def curve(x: NDArray, power: NDArray, reference: NDArray) -> list[tuple[float, float]]:
        decibels = 10 * np.log10(np.maximum(power / reference.max(), 1e-6, dtype=np.float64))
        return list(zip(x.round(3).tolist(), decibels.round(1).tolist(), strict=True))

    frames = np.stack([frame, target])
    frequencies, power = welch(
        frames, benchmark_scan().sampling_rate, nperseg=128, detrend=False, axis=1
    )
    curves = {"Spectrum|frequency (MHz)": curve(frequencies / 1e6, *power.mean(axis=2))}
    grid = benchmark_grid()
    for title, column in (("A point", "points"), ("A pair of points", "pairs")):
        if places := row.details.get(column):
            x, z, *_ = places[len(places) // 2 + 1]
            near = np.abs(grid.depths - z) <= _PROFILE_HALF_LENGTH
            line = np.abs(grid.lines - x).argmin()
            profiles = envelope(frames[:, :, line].T)[near].T ** 2
            curves[f"{title}|depth (mm)"] = curve(1e3 * grid.depths[near], *profiles)
    return curves
