"""`usbench.enhance`: from a file or folder to its enhanced copy."""

import math
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from usbench.enhancing.images import ImageEnhancer
from usbench.enhancing.jobs import Job, names_one_file, plan
from usbench.enhancing.record import Record
from usbench.enhancing.rf import RfEnhancer
from usbench.enhancing.running import Enhancer, run
from usbench.enhancing.widener import DEFAULT_WIDEN, MOST_WIDEN
from usbench.formats.arrays import ArrayError
from usbench.methods import Loaded, Method, Model, get_method, method_names
from usbench.methods.calling import call_model
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import locked
from usbench.plumbing.progress import say
from usbench.signals import Signal
from usbench.ultrasound.geometry import Shape

DEFAULT_METHODS = {Signal.IMAGE: "swift-zoom", Signal.RF: "swift-rf"}


def enhance(
    source: str | Path,
    out: str | Path,
    *,
    scale: float | None = None,
    widen: float | None = None,
    method: str | Method | Model | None = None,
    fs: float | None = None,
    fc: float | None = None,
    variable: str | None = None,
    axes: str | None = None,
    weights: str | Path | None = None,
    device: str | None = None,
    picture: bool = False,
    overwrite: bool = False,
) -> list[Path]:
    """Enlarge images and loops, and widen the band of RF and IQ. Returns the outputs.

    A research tool: a model can invent detail, so never use the result for diagnosis.

    Args:
        source: A file, or a folder of them.
        out: A file, whose extension sets its format, or a folder.
        scale: For images, from 1 to 10; 2 by default.
        widen: For RF, how many times wider its band becomes, from 1 to 3; 1.5 by default.
        method: A method's name, `package.module:function`, or a model.
        fs: For RF, the sampling rate in Hz, in place of the file's own.
        fc: For RF, the centre frequency in Hz; for IQ, its carrier.
        variable: Which of a file's arrays is the RF, as in `scan.data`.
        axes: The order of the RF's axes, as in `lines,samples,frames`.
        weights: A file to load in place of the method's own weights.
        device: Where a network runs, as in `cpu` or `cuda`.
        picture: Whether to save a before-and-after picture beside each output.
        overwrite: Whether to replace outputs that exist. An input is never replaced.
    """
    source, out = Path(source), Path(out)
    reading = {"fs": fs and float(fs), "fc": fc and float(fc), "variable": variable, "axes": axes}
    given: dict[str, Any] = {name: value for name, value in reading.items() if value is not None}
    chosen = None if method is None else get_method(method)
    jobs = _suited(plan(source, out, picture), chosen)
    signals = sorted({job.signal for job in jobs})
    _check_options(source, signals, scale, given)
    widen = _checked_widen(source, signals, widen)
    if scale is None and chosen:
        scale = chosen.scale

    enhancers: dict[Signal, Enhancer] = {}
    models = {}
    settings = {"source": str(source.resolve()), "scale": float(scale or 2), **given}
    for signal in signals:
        found = chosen or get_method(DEFAULT_METHODS[signal])
        loaded = found.ready(weights, device)
        model = _checked(found.name, loaded, signal)
        models[found.name] = loaded.info.weights_sha256
        if signal is Signal.IMAGE:
            label = f"{found.name} {(loaded.info.weights_sha256 or '')[:12]}".strip()
            enhancers[signal] = ImageEnhancer(model, scale or 2, label)
        else:
            enhancers[signal], settings["widen"] = RfEnhancer(model, widen, given), widen

    if names_one_file(source, out):
        run(jobs, enhancers, None, overwrite)
    else:
        # A user's function keeps its name when its code changes.
        own_code = method is not None and method not in method_names()
        settings |= {"methods": models} | ({"own_code": True} if own_code else {})
        with locked(out):
            record = Record(out, settings, resume=not (own_code or overwrite))
            run(jobs, enhancers, record, overwrite)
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
    source: Path, signals: list[Signal], scale: float | None, given: dict[str, Any]
) -> None:
    if scale is not None and not 1 <= scale <= 10:
        raise UsbenchError(f"--scale must be from 1 to 10, not {scale:g}.")
    if scale is not None and Signal.IMAGE not in signals:
        raise UsbenchError(f"--scale is for images, and {source} is RF, which keeps its size.")
    for name, value in given.items():
        if name in ("fs", "fc") and not 0 < value < math.inf:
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
