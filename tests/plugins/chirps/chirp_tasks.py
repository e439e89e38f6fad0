"""A kind of targets that usbench does not know, with frames of two sizes, in one file."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from usbench.signals import Signal
from usbench.tasks.fingerprint import earned_fingerprint
from usbench.tasks.targets import Condition, Target, Targets
from usbench.tasks.task import About, Metric, Task


def chirp(shape):
    samples, lines = np.indices(shape)
    return np.sin(samples**2 / 90 + lines).astype(np.float32)


class Chirps(Targets):
    def listing(self, split):
        # The same number of samples, so that a wrong shape would load without an error.
        return [Target("wide", "wide", (32, 16)), Target("deep", "deep", (64, 8))]

    def digest(self):
        return "chirps"

    def open(self, wanted, source, scratch):
        return nullcontext(lambda target: (chirp(target.shape), {}))

    def fault(self, key, pair, details):
        same = np.allclose(pair, key.pair(chirp(key.shape)), atol=1e-5)
        return None if same else f"{key.id} is not a chirp"


class Halved(Condition):
    name = "halved"
    description = "at half its height"

    def pair(self, target, random):
        return target / 2, target


_TASK = Task(
    name="rf-chirps",
    about=About("Chirps", "Restore them.", "Computed.", "None is stated.", (), ()),
    protocol_version=1,
    fingerprint="",
    signal=Signal.RF,
    targets=Chirps(),
    splits={"test": (Halved(),)},
    columns={},
    metrics=(Metric("worst", "the largest error", 3, better="lower"),),
    measure=lambda prediction, target, details: {"worst": np.abs(prediction - target).max()},
    reference="identity",
    timed_condition="halved",
)
RF_CHIRPS = replace(_TASK, fingerprint=earned_fingerprint(_TASK))
