"""Choosing the rows that a figure shows, and gathering what each method makes of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from usbench.data.build import require
from usbench.data.rows import Row, read_rows
from usbench.figures.contenders import Contender, Folder, Running, is_folder
from usbench.figures.crops import given_crop, tissue_crop
from usbench.figures.drawing import CREATOR, Panel, Strip, draw
from usbench.figures.scenes import scene_of
from usbench.leaderboard.cells import label, show_number
from usbench.leaderboard.view import distinct_names, usual_metrics
from usbench.plumbing.errors import UsbenchError, some, unknown
from usbench.plumbing.files import atomic_write
from usbench.scoring.folder import split_of
from usbench.tasks import get_task
from usbench.tasks.targets import RowKey
from usbench.tasks.task import Metric, Task

MAX_ROWS, MAX_METHODS = 12, 10


@dataclass(frozen=True)
class Shown:
    """A row of a figure, with what it takes to draw it again."""

    id: str
    crop: tuple[float, float, float, float]
    scores: dict[str, dict[str, float]]
    """Method → metric → the score of the whole row."""


def figure(
    task: str | Task,
    methods: Sequence[Contender],
    condition: str,
    out: str | Path,
    *,
    split: str | None = None,
    ids: Iterable[str] = (),
    best: int = 0,
    worst: int = 0,
    crop: Sequence[float] | None = None,
    errors: bool = False,
    metrics: Iterable[str] = (),
    labels: Sequence[str] = (),
    device: str | None = None,
    overwrite: bool = False,
) -> list[Shown]:
    """Draw what `methods` make of some rows under `condition`, as the PNG or PDF file `out`.

    A method is a model, an installed name or a folder of predictions; `labels` rename them in
    order. The rows are `ids`, and the `best` and `worst` few by the first method's lead over the
    second in the first of `metrics`; with none of these, the split's first. `split` is that of
    the ids or of a folder, or else `test`. `crop` is the left, top, width and height to enlarge,
    in pixels or, for RF, in the units of the axes. `errors` adds error maps. A file that usbench
    did not draw is replaced only with `overwrite`.
    """
    task, out = get_task(task), Path(out)
    methods, labels, ids = _listed(methods), _listed(labels), [i.lower() for i in _listed(ids)]
    _check_request(len(methods), len(labels), len(ids), best, worst)
    _check_destination(out, overwrite)
    shown_metrics = _metrics(task, _listed(metrics))
    folders = {n: Folder(Path(str(m)), task) for n, m in enumerate(methods) if is_folder(m)}
    # An id may be given without its condition.
    named = [*ids, *(f"{name}_{condition}".lower() for name in ids)]
    split = split or split_of(task, named or [i for f in folders.values() for i in f.files])
    keys = task.rows(split, [condition])
    chosen = {_key_of(name, keys, f"{task.name} {split}"): "" for name in ids}
    require(task, split)
    sources = [
        folders.get(n) or Running(method, task, split, device) for n, method in enumerate(methods)
    ]
    names = [*labels, *(source.name for source in sources[len(labels) :])]
    names = distinct_names([*labels, *methods[len(labels) :]], names)
    if best or worst:
        chosen |= _extremes(sources, split, keys, shown_metrics[0], best, worst)
    held = (key for key in keys if all(key.id.lower() in f.files for f in folders.values()))
    chosen = chosen or {next(held, keys[0]): ""}

    rows = {row.key: row for row in read_rows(task, split, list(chosen))}
    by_name = dict(zip(names, sources, strict=True))
    drawn = [
        _strip(task, rows[key], why, by_name, shown_metrics, crop) for key, why in chosen.items()
    ]
    scored = " / ".join(map(label, shown_metrics))
    footer = f"{task.name} {split}, {condition}. Scores are {scored}, not of the crop alone."
    with atomic_write(out) as file:
        draw([strip for strip, _ in drawn], errors, footer, file, out.suffix[1:].lower())
    return [shown for _, shown in drawn]


def _listed(given: Any) -> list[Any]:
    """One name, path or model stands for a list of it."""
    several = isinstance(given, Iterable) and not (isinstance(given, str) or callable(given))
    return list(given) if several else [given]


def _check_request(methods: int, labels: int, ids: int, best: int, worst: int) -> None:
    if not 1 <= methods <= MAX_METHODS:
        raise UsbenchError(f"A figure shows 1 to {MAX_METHODS} methods, not {methods}.")
    if labels > methods:
        raise UsbenchError(f"There are {labels} labels for {methods} methods.")
    if min(best, worst) < 0 or ids + best + worst > MAX_ROWS:
        raise UsbenchError(f"A figure shows up to {MAX_ROWS} rows, by id, best and worst together.")
    if (best or worst) and methods < 2:
        raise UsbenchError("The best and worst rows are by A's lead over B, so give two methods.")


def _check_destination(out: Path, overwrite: bool) -> None:
    if out.suffix.lower() not in (".png", ".pdf") or out.is_dir():
        raise UsbenchError(f"{out} must be a .png or .pdf file.")
    if out.exists() and not overwrite and CREATOR.encode() not in out.read_bytes():
        raise UsbenchError(f"{out} is not a figure of usbench's. Pass --overwrite to replace it.")


def _metrics(task: Task, names: Sequence[str]) -> Sequence[Metric]:
    known = {metric.name: metric for metric in task.metrics if metric.better}
    for name in names:
        if name not in known:
            raise unknown("metric", name, known)
    return [known[name] for name in names] or usual_metrics(task)


def _key_of(name: str, keys: Sequence[RowKey], place: str) -> RowKey:
    for key in keys:
        if name in (key.id.lower(), key.target.name.lower()):
            return key
    raise UsbenchError(f"{place} has no id {name}. It has {some((key.id for key in keys), 4)}.")


def _extremes(
    sources: Sequence[Running | Folder],
    split: str,
    keys: Sequence[RowKey],
    metric: Metric,
    best: int,
    worst: int,
) -> dict[RowKey, str]:
    """The rows, each with a note that says that it was picked."""
    if best + worst > len(keys):
        raise UsbenchError(f"The {split} split has only {len(keys)} rows of each condition.")
    condition = keys[0].condition.name
    first, second = (
        source.result(split, condition).samples.values([condition], metric.name)
        for source in sources[:2]
    )
    order = np.argsort(metric.sign * (second - first), kind="stable")
    return {
        keys[index]: f", {end} {place} of {len(keys)}"
        for end, picked in (("best", order[:best]), ("worst", order[::-1][:worst]))
        for place, index in enumerate(picked, 1)
    }


def _strip(
    task: Task,
    row: Row,
    note: str,
    sources: dict[str, Running | Folder],
    metrics: Sequence[Metric],
    box: Sequence[float] | None,
) -> tuple[Strip, Shown]:
    scene = scene_of(task, row)
    crop = given_crop(scene, box, row.key.id) if box else tissue_crop(scene)
    predictions = {name: source.predict(row) for name, source in sources.items()}
    scores = {
        name: task.scores(row.key, prediction, row.target(), row.details)
        for name, prediction in predictions.items()
    }
    merits = {name: metrics[0].sign * each[metrics[0].name] for name, each in scores.items()}
    panels = [
        Panel(
            name,
            prediction,
            " / ".join(show_number(scores[name][metric.name], metric) for metric in metrics),
            best=len(merits) > 1 and merits[name] == max(merits.values()),
        )
        for name, prediction in predictions.items()
    ]
    strip = Strip(row.key.id + note, scene, crop, row.input(), panels)
    return strip, Shown(row.key.id, crop.box, scores)
