"""`usbench.enhance`: from a file or folder to its enhanced copy."""

import math
from collections.abc import Callable
from pathlib import Path

from numpy.typing import NDArray

from usbench.enhancing.images import ImageEnhancer
from usbench.enhancing.jobs import Job, names_one_file, plan
from usbench.enhancing.record import Record
from usbench.enhancing.rf import RfEnhancer
from usbench.enhancing.widener import DEFAULT_WIDEN, MOST_WIDEN
from usbench.formats.arrays import ArrayError
from usbench.methods import Loaded, Method, Model, get_method, method_names
from usbench.methods.calling import call_model
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import locked, remove_partial_files
from usbench.plumbing.progress import progress, say
from usbench.tasks.task import Signal
from usbench.ultrasound.geometry import Shape
from usbench.version import __version__

DEFAULT_METHODS = {Signal.IMAGE: "swift-zoom", Signal.RF: "adaptive-wiener"}

Enhancer = Callable[[Path, Path, Path | None], None]


def enhance(
    source: str | Path,
    out: str | Path,
    *,
    scale: float | None = None,
    widen: float | None = None,
    method: str | Method | Model | None = None,
    fs: float | None = None,
    fc: float | None = None,
    weights: str | Path | None = None,
    device: str | None = None,
    picture: bool = False,
    overwrite: bool = False,
) -> list[Path]:
    """Enlarge images by `scale` (2), and make the band of RF wider by `widen` (1.5).

    `source` is a file or a folder, and `out` a file or a folder. `fs` and `fc` are in Hz.
    Returns the outputs.
    A research tool: a model can invent detail, so never use the result for diagnosis.
    """
    source, out = Path(source), Path(out)
    given = {name: value for name, value in (("fs", fs), ("fc", fc)) if value is not None}
    chosen = None if method is None else get_method(method)
    jobs = _suited(plan(source, out, picture), chosen)
    signals = sorted({job.signal for job in jobs})
    _check_options(source, signals, scale, given)
    widen = _checked_widen(source, signals, widen)

    enhancers: dict[Signal, Enhancer] = {}
    models, resumable = {}, True
    for signal in signals:
        found = chosen or get_method(DEFAULT_METHODS[signal])
        loaded = found.ready(weights, device)
        model = _checked(found.name, loaded, signal)
        enhancers[signal] = (
            ImageEnhancer(model, scale or 2)
            if signal is Signal.IMAGE
            else RfEnhancer(model, widen, given)
        )
        models[found.name] = loaded.info.weights_sha256
        # A user's function keeps its name when its code changes.
        resumable &= bool(loaded.info.weights_sha256) or found.name in method_names()
    settings = {"source": str(source.resolve()), "scale": float(scale or 2)}
    settings |= {name: float(value) for name, value in given.items()}
    if Signal.RF in signals:
        settings["widen"] = widen
    header = settings | {"methods": models, "usbench": __version__}

    if names_one_file(source, out):
        _run(jobs, enhancers, None, overwrite)
    else:
        with locked(out):
            for folder in {out, *(job.out.parent for job in jobs)}:
                remove_partial_files(folder)
            _run(jobs, enhancers, Record(out, header, resumable and not overwrite), overwrite)
    return [job.out for job in jobs]


def _suited(jobs: list[Job], method: Method | None) -> list[Job]:
    if method is None or method.signal is None:
        return jobs
    suited = [job for job in jobs if job.signal is method.signal]
    if not suited:
        raise UsbenchError(f"{method.name} is for {method.signal} files, unlike {jobs[0].source}.")
    if len(suited) < len(jobs):
        say(f"Leaving out {len(jobs) - len(suited)} files: {method.name} is for {method.signal}.")
    return suited


def _check_options(
    source: Path, signals: list[Signal], scale: float | None, given: dict[str, float]
) -> None:
    if scale is not None and not 1 <= scale <= 10:
        raise UsbenchError(f"--scale must be from 1 to 10, not {scale:g}.")
    if scale is not None and Signal.IMAGE not in signals:
        raise UsbenchError(f"--scale is for images, and {source} is RF, which keeps its size.")
    for name, value in given.items():
        if not 0 < value < math.inf:
            raise UsbenchError(f"--{name} must be a frequency in Hz, not {value:g}.")
        if Signal.RF not in signals:
            raise UsbenchError(f"--{name} is for RF, and {source} has none.")


def _checked_widen(source: Path, signals: list[Signal], widen: float | None) -> float:
    if widen is None:
        return DEFAULT_WIDEN
    if not 1 <= widen <= MOST_WIDEN:
        raise UsbenchError(f"--widen must be from 1 to {MOST_WIDEN}, not {widen:g}.")
    if Signal.RF not in signals:
        raise UsbenchError(f"--widen is for RF, and {source} has none.")
    return float(widen)


def _checked(name: str, loaded: Loaded, signal: Signal) -> Model:
    def model(input: NDArray, *, shape: Shape, condition: str) -> NDArray:
        try:
            return call_model(loaded, signal, input, shape, condition).values
        except ArrayError as error:
            raise ArrayError(f"{name} gave no usable output", str(error)) from error

    return model


def _run(
    jobs: list[Job], enhancers: dict[Signal, Enhancer], record: Record | None, overwrite: bool
) -> None:
    for path in (path for job in jobs for path in job.outputs):
        if path.exists() and not overwrite and not (record and record.owns(path)):
            raise UsbenchError(f"{path} exists. Choose another --out, or pass --overwrite.")
    faults = []
    for job in progress(jobs, "Enhancing", unit="file"):
        if record:
            if all(record.is_current(job.source, path) for path in job.outputs):
                continue
            for path in job.outputs:
                record.start(job.source, path)
        try:
            enhancers[job.signal](job.source, job.out, job.picture)
        except ArrayError as error:
            faults.append(f"{job.source}: {error}.")
    if faults:
        heading = [f"{len(faults)} of {len(jobs)} files were not enhanced:"] * (len(jobs) > 1)
        raise UsbenchError("\n  ".join([*heading, *faults]))
