"""A small zoom task in BUSI's file layout and a small RF one, plugged in as a user's would be."""

import os
from dataclasses import replace
from pathlib import Path

from usbench.tasks.clinical_tasks import ZOOM_BUSI
from usbench.tasks.fingerprint import earned_fingerprint
from usbench.tasks.phantom_tasks import RF_RESOLUTION
from usbench.tasks.public_images import PublicImages
from usbench.tasks.zoom import Zoom

_CONDITIONS = (Zoom(1.6), Zoom(2), Zoom(6), Zoom(2, noise=5))
_TASK = replace(
    ZOOM_BUSI,
    name="zoom-tiny",
    targets=PublicImages(
        manifest=Path(os.environ["TINY_MANIFEST"]),
        archive="Tiny.zip",
        urls=tuple(os.environ.get("TINY_URLS", "").split()),
        pages=("https://example.org/tiny",),
    ),
    splits={
        "train": (Zoom(2),),
        "validation": _CONDITIONS,
        "test": _CONDITIONS,
        "lite": (Zoom(2),),
    },
)
ZOOM_TINY = replace(_TASK, fingerprint=earned_fingerprint(_TASK))

# The real rf-resolution rows, but few of them.
_POINTS = replace(
    RF_RESOLUTION,
    name="rf-tiny",
    targets=replace(RF_RESOLUTION.targets, counts={"test": 2, "lite": 1}),
    splits=dict.fromkeys(("test", "lite"), RF_RESOLUTION.splits["test"][2:]),
)
RF_TINY = replace(_POINTS, fingerprint=earned_fingerprint(_POINTS))
