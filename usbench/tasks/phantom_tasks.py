"""The tasks on simulated phantoms."""

from typing import TYPE_CHECKING

from numpy.typing import NDArray

from usbench.randomness import stream
from usbench.signals import Signal
from usbench.tasks import rf, zoom
from usbench.tasks.projected import CHECKS
from usbench.tasks.simulated import Simulated
from usbench.tasks.targets import Details
from usbench.tasks.task import About, Column, Task
from usbench.ultrasound.tissue import everywhere

if TYPE_CHECKING:
    from usbench.simulation import Scan


def _scan() -> Scan:
    from usbench.simulation import benchmark_scan

    return benchmark_scan()


def _speckle_frame(split: str, number: int) -> tuple[NDArray, Details]:
    from usbench.simulation import benchmark_frame, speckle_phantom

    random = stream("speckle", split, number)
    phantom = speckle_phantom(random, "training" if split == "train" else "evaluation")
    return benchmark_frame(phantom), {"cysts": phantom.cysts}


def _resolution_frame(split: str, number: int) -> tuple[NDArray, Details]:
    from usbench.simulation import benchmark_frame, resolution_phantom

    phantom = resolution_phantom(stream("resolution", split, number))
    return benchmark_frame(phantom), {"points": phantom.points, "pairs": phantom.pairs}


def _speckle_picture(split: str, number: int) -> tuple[NDArray, Details]:
    from usbench.simulation import bmode_picture

    return bmode_picture(_speckle_frame(split, number)[0]), {}


_HELD_OUT = dict.fromkeys(("validation", "test", "lite"), rf.CONDITIONS)
_ACQUISITION = (
    "Simulated from fixed seeds by usbench's implementation of Field II's model: a 192-element "
    "linear array at fc = 5.208 MHz, 128 lines 0.23 mm apart, and 1536 samples at 20.832 MHz."
)
_LICENCE = "MIT, as usbench is. Region outlines are traced from CC0 photographs."
_SIMULATED = (
    "The data is simulated, with no attenuation, aberration, reverberation or motion, so a gain "
    "here may not carry over to a scanner."
)

RF_SPECKLE = Task(
    name="rf-speckle",
    about=About(
        summary="Bandwidth recovery on simulated speckle and cyst phantoms",
        purpose="Recover the wide-band RF frame from a narrow-band, noisy one.",
        provenance=(
            f"{_ACQUISITION} A phantom has 300,000 scatterers, with regions and cysts of other "
            "brightness. Training and evaluation regions are outlined by different photographs."
        ),
        licence=_LICENCE,
        licence_id="mit",
        limits=(_SIMULATED, "One linear filter almost solves `clean`, so it is not ranked."),
        citations=(rf.PAPER,),
    ),
    protocol_version=1,
    fingerprint="4867d33448211bff",
    signal=Signal.RF,
    targets=Simulated(
        prefix="speckle",
        counts={"train": 1800, "validation": 16, "test": 64, "lite": 8},
        shape=rf.FRAME_SHAPE,
        simulate=_speckle_frame,
        checks=CHECKS / "rf-speckle.csv",
        load_scan=_scan,
    ),
    splits={"train": (rf.CLEAN,)} | _HELD_OUT,
    columns={
        "cysts": Column("float64", "x, z, radius and the background's x of each cyst, in metres", 2)
    },
    metrics=rf.SPECKLE_METRICS,
    measure=rf.measure_speckle,
    reference="identity",
    timed_condition="snr30",
    sampler=rf.RfPatches,
)

RF_RESOLUTION = Task(
    name="rf-resolution",
    about=About(
        summary="Bandwidth recovery on simulated point targets; no training split",
        purpose="Test whether a model trained on rf-speckle sharpens points that it never saw.",
        provenance=(
            f"{_ACQUISITION} A phantom has 24 isolated points and 24 axial pairs, 0 to 30 dB above "
            "the speckle level, and no speckle."
        ),
        licence=_LICENCE,
        licence_id="mit",
        limits=(_SIMULATED, "Training on point phantoms counts as `extra` data."),
        citations=(rf.PAPER,),
    ),
    protocol_version=1,
    fingerprint="221ea69e75bafe60",
    signal=Signal.RF,
    targets=Simulated(
        prefix="points",
        counts={"validation": 8, "test": 32, "lite": 8},
        shape=rf.FRAME_SHAPE,
        simulate=_resolution_frame,
        checks=CHECKS / "rf-resolution.csv",
        load_scan=_scan,
    ),
    splits=_HELD_OUT,
    columns={
        "points": Column("float64", "x and z of each point, in metres", 2),
        "pairs": Column("float64", "x, z and axial spacing of each pair, in metres", 2),
    },
    metrics=rf.POINT_METRICS,
    measure=rf.measure_points,
    reference="identity",
    timed_condition="snr30",
)

ZOOM_SIM = zoom.zoom_task(
    name="zoom-sim",
    about=About(
        summary="A demo of zoom on simulated B-mode pictures; needs no download",
        purpose="Try the zoom protocol at once. Report results on zoom-busi, not on this.",
        provenance=(
            f"{_ACQUISITION} A picture is the log envelope of an rf-speckle frame from 5 to 55 mm, "
            "over 60 dB, on square 0.115 mm pixels."
        ),
        licence=_LICENCE,
        licence_id="mit",
        limits=(_SIMULATED, "The pictures have none of a scanner's smoothing or compounding."),
        citations=(zoom.PAPER,),
    ),
    had_protocol_1=True,
    fingerprint="7d7ead82a4b4111d",
    targets=Simulated(
        prefix="picture",
        counts={"train": 256, "validation": 16, "test": 64, "lite": 8},
        shape=(435, 256),
        simulate=_speckle_picture,
        checks=CHECKS / "zoom-sim.csv",
    ),
    mask=everywhere,
)
