"""RF methods with no network: the input itself, and the best fixed linear filters."""

import time
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from usbench.data.targets import training_targets
from usbench.methods import Loaded, Method, ModelInfo, Training
from usbench.plumbing.errors import UsbenchError, unknown
from usbench.plumbing.files import sha256_of
from usbench.plumbing.hardware import describe_hardware
from usbench.plumbing.parallel import parallel_map
from usbench.plumbing.progress import progress
from usbench.randomness import stream
from usbench.signals import Signal
from usbench.tasks import get_task
from usbench.tasks.targets import Condition
from usbench.ultrasound.geometry import Shape
from usbench_baselines.tensor_files import check_replaceable, read_tensors, write_tensors
from usbench_baselines.weights import (
    WEIGHTS,
    announce,
    check_method,
    run_folder,
    trained_on,
    weights_path,
)

_FRAMES = 256
"""Each gain is a ratio of sums over the frames, so a few hundred are plenty."""


class _Header(msgspec.Struct, frozen=True):
    method: str
    info: ModelInfo


def _spectrum(frame: NDArray) -> NDArray:
    # Cosines across the lines mirror the frame at its sides, where a DFT would join them.
    return fft.rfft(fft.dct(frame, axis=1, norm="ortho"), axis=0)


def apply_filter(frame: NDArray, gains: NDArray) -> NDArray:
    """`gains` is axial frequencies × lateral frequencies, or × 1 for an axial filter."""
    return fft.idct(fft.irfft(_spectrum(frame) * gains, len(frame), axis=0), axis=1, norm="ortho")


def stretch_filter(gains: NDArray, shape: Shape) -> NDArray:
    """The same filter, for a frame of another size than it was fitted on."""
    samples, lines = shape
    if samples == 2 * (len(gains) - 1) and gains.shape[1] in (1, lines):
        return gains
    axial = fft.rfftfreq(samples) * 2 * (len(gains) - 1)
    lateral = np.arange(lines) / lines * gains.shape[1]
    places = np.meshgrid(axial, lateral, indexing="ij")
    return ndimage.map_coordinates(gains, places, order=1, mode="nearest")


def fit_filter(pairs: Iterable[tuple[NDArray, NDArray]], lateral: bool) -> NDArray:
    """The zero-phase filter of least squared error: cross power over the input's power."""

    def powers(pair: tuple[NDArray, NDArray]) -> NDArray:
        degraded, target = map(_spectrum, pair)
        return (np.stack([target, degraded]) * degraded.conj()).real.astype(np.float64)

    total = np.asarray(sum(parallel_map(powers, pairs)))
    cross, power = total if lateral else total.sum(axis=2, keepdims=True)
    return cross / power


def _of_one_size(frames: list[NDArray]) -> list[NDArray]:
    """Cut so that their spectra can be summed. `stretch_filter` expects an even length."""
    samples, lines = np.min([frame.shape for frame in frames], axis=0)
    return [frame[: samples - samples % 2, :lines] for frame in frames]


def _wiener(name: str, lateral: bool) -> Method:
    def load(weights: Path | None, device: str | None) -> Loaded:
        path = weights_path(name, weights)
        header, filters = read_tensors(path, _Header, "a weights file")
        check_method(path, header.method, name)

        def model(input: NDArray, *, shape: Shape, condition: str) -> NDArray:
            if condition not in filters:
                raise unknown(f"{name} filter in {path} for the condition", condition, filters)
            gains = stretch_filter(filters[condition].astype(np.float32), shape)
            # The gains span 50 dB, so float32's rounding would show, and differ between machines.
            return apply_filter(input.astype(np.float64), gains).astype(np.float32)

        return Loaded(model, msgspec.structs.replace(header.info, weights_sha256=sha256_of(path)))

    def train(request: Training) -> None:
        task = get_task(request.task or "rf-speckle")
        method.check_suits(task)
        path = run_folder(name, task, request) / WEIGHTS
        if request.recipe != Training.recipe or request.start_from:
            raise UsbenchError(
                f"{name} is fitted in closed form, so it has no recipes and no --start-from."
            )
        if path.exists():
            check_replaceable(path)
            if not request.overwrite:
                raise UsbenchError(f"{path} exists. Choose another --out, or pass --overwrite.")
        count = request.steps or min(_FRAMES, len(task.rows("train")))
        frames = _of_one_size(training_targets(task, count).open())

        def fit(condition: Condition) -> NDArray:
            random = stream("wiener", request.seed, condition.name)
            shown = progress(frames, f"Fitting {condition.name}", unit="frame")
            return fit_filter((condition.pair(frame, random) for frame in shown), lateral)

        start = time.monotonic()
        filters = {c.name: fit(c).astype(np.float16) for c in task.conditions("test")}
        info = msgspec.structs.replace(
            trained_on(task),
            parameters=sum(gains.size for gains in filters.values()),
            recipe=f"{len(frames)}-frame",
            training_hours=round((time.monotonic() - start) / 3600, 3),
            training_hardware=describe_hardware(),
        )
        write_tensors(path, _Header(name, info), filters)
        announce(name, task, path)

    method = Method(name, load, Signal.RF, train)
    return method


def identity(input: NDArray, *, shape: Shape, condition: str) -> NDArray:
    return input


IDENTITY = Method.of("identity", identity, Signal.RF, ModelInfo(training_data="none", parameters=0))
WIENER = _wiener("wiener", lateral=False)
WIENER_2D = _wiener("wiener-2d", lateral=True)
