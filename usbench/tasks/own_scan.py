"""The task of `add-task --scan`: rf-speckle's phantoms, conditions and metrics under another probe.

The simulator is imported where it is used: listing the tasks does not need it.
"""

import hashlib
import math
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import msgspec
from numpy.typing import NDArray

from usbench.randomness import stream
from usbench.tasks import rf
from usbench.tasks.phantom_tasks import RF_SPECKLE
from usbench.tasks.simulated import Seeded
from usbench.tasks.targets import Details, Pair, RowKey
from usbench.tasks.task import About, Task
from usbench.ultrasound.geometry import Shape

if TYPE_CHECKING:
    from usbench.simulation import Scan

_SAMPLES_A_CYCLE = 4
"""As in the benchmark's frames, which is what the conditions and the methods expect."""


@dataclass(frozen=True, kw_only=True)
class _ScanFrames(Seeded):
    scan_text: str

    def digest(self) -> str:
        described = [self.scan_text, self.counts, self.shape]
        return hashlib.sha256(msgspec.json.encode(described)).hexdigest()

    def fault(self, key: RowKey, pair: Pair, details: Details) -> str | None:
        return None  # they are only ever simulated here

    def split_fault(self, split: str, pairs: Iterable[Pair]) -> str | None:
        return "a task of your own is simulated here, so leave out --from"


@lru_cache(maxsize=8)
def task_scan(text: str) -> Scan:
    """The scan in the TOML `text`, to the same depth, at the sampling rate of the RF tasks."""
    from usbench.simulation import Scan

    scan = msgspec.convert(tomllib.loads(text), Scan)
    rate = _SAMPLES_A_CYCLE * scan.excitation.frequency
    ratio = rate / scan.sampling_rate
    if math.isclose(ratio, 1):
        return scan
    oversampling = min(max(math.ceil(scan.oversampling / ratio), 8), 64)
    samples = round(scan.samples * ratio)
    return msgspec.structs.replace(
        scan, sampling_rate=rate, samples=samples, oversampling=oversampling
    )


def scan_task(
    name: str, scan_text: str, shape: Shape, counts: Mapping[str, int], fingerprint: str
) -> Task:
    """`shape` is that of `task_scan(scan_text)`'s frames, and `counts` has each split's targets."""
    about = About(
        summary="Bandwidth recovery on phantoms simulated under a probe of your own",
        purpose=RF_SPECKLE.about.purpose,
        provenance="Speckle and cyst phantoms, simulated from a scan file by `usbench add-task`.",
        licence="It is its owner's private data.",
        limits=("The data is simulated, with no aberration, reverberation or motion.",),
        citations=(rf.PAPER,),
    )
    targets = _ScanFrames(
        prefix=name,
        counts=counts,
        shape=shape,
        simulate=partial(_frame, scan_text),
        load_scan=partial(task_scan, scan_text),
        scan_text=scan_text,
    )
    samples, lines = map(min, shape, rf.FRAME_SHAPE, strict=True)
    return replace(
        rf.task_on_frames(name, about, targets, counts, fingerprint),
        columns=RF_SPECKLE.columns,
        metrics=rf.SPECKLE_METRICS,
        measure=partial(_measure, scan_text),
        sampler_defaults={"samples": samples, "lines": lines, "widest": lines},
    )


def _frame(scan_text: str, split: str, number: int) -> tuple[NDArray, Details]:
    from usbench.simulation import simulate_fast, speckle_phantom, with_depth_gain

    scan, random = task_scan(scan_text), stream("own scan", split, number)
    phantom = speckle_phantom(random, "training" if split == "train" else "evaluation", scan)
    return with_depth_gain(scan, simulate_fast(scan, phantom.scatterers)), {"cysts": phantom.cysts}


def _measure(
    scan_text: str, prediction: NDArray, target: NDArray, details: Details
) -> dict[str, float]:
    return rf.measure_speckle(prediction, target, details, task_scan(scan_text).grid)
